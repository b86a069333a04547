#include "cli/sweep_report.h"

#include "cli/cli.h"
#include "cli/judged_runs.h"

int sf_sweep_report(const sf_run_options *options, const sf_run_ids *runs) {
    sf_error error;
    sf_judged_runs all = {&options->objectives};
    sf_database *database = sf_database_open(options->database, SF_DATABASE_READ, &error);
    bool ok = database && sf_summaries_add(&all.runs, database, runs->items, runs->count, &error) &&
              sf_judge_runs(&all, database, &error) &&
              sf_judged_runs_print(stdout, &all, options->json, false, &error);
    int status = !ok                           ? sf_cli_fail(&error)
                 : all.passes < all.runs.count ? SF_EXIT_SLO
                                               : SF_EXIT_DONE;
    sf_judged_runs_free(&all);
    sf_database_close(database);
    return status;
}

#include "cli/sweep_report.h"

#include "cli/cli.h"
#include "cli/judged_runs.h"

#include <stdlib.h>

static bool judge(sf_judged_runs *all, sf_database *database, const sf_grid *grid,
                  const sf_swept *swept, sf_error *error) {
    sf_allowance *allowances = calloc(all->runs.count + 1, sizeof *allowances);
    if (!allowances) return sf_no_memory(error);
    for (size_t i = 0; all->objectives->count > 0 && i < all->runs.count; i++)
        allowances[i] = grid->cells[swept->cells[i]].allowance;
    bool ok = sf_judge_runs(all, database, allowances, error);
    free(allowances);
    return ok;
}

int sf_sweep_report(const sf_run_options *options, const sf_grid *grid, const sf_swept *swept) {
    sf_error error;
    sf_judged_runs all = {&options->grid.objectives};
    sf_database *database = sf_database_open(options->database, SF_DATABASE_READ, &error);
    bool ok = database &&
              sf_summaries_add(&all.runs, database, swept->runs.items, swept->runs.count, &error) &&
              judge(&all, database, grid, swept, &error) &&
              sf_judged_runs_print(stdout, &all, options->json, false, &error);
    int status = !ok                           ? sf_cli_fail(&error)
                 : all.passes < all.runs.count ? SF_EXIT_SLO
                                               : SF_EXIT_DONE;
    sf_judged_runs_free(&all);
    sf_database_close(database);
    return status;
}

// sofrito record
#include "testbed/run/record.h"

#include "analysis/report/report.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/run_options.h"

#include <stdlib.h>

enum { STEP_COSTS = SF_CLI_OWN_KEYS };

typedef struct request {
    sf_run_options options;
    const char *step_costs;
} request;

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &asked->options;
    else if (key == STEP_COSTS)
        asked->step_costs = argument;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = (const struct argp_option[]){{"step-costs", STEP_COSTS, "FILE", 0,
                                             "Also write a token model's step costs as CSV"},
                                            {0}},
    .parser = parse,
    .doc = "Run each model of a workload alone on the GPU, and store its kernels and their blocks. "
           "A workload can then give the database as a model's `profile`, and as a token model's "
           "`step_costs`. "
           "Here the defaults are --backend gpu --policy fifo --log blocks.\v"
           "Examples:\n"
           "  sofrito record mine.ini --db mine.db\n"
           "  python3 -m sofrito record light --db light.db\n"
           "  python3 -m sofrito record chat --db chat.db --step-costs chat.csv",
    .children = (const struct argp_child[]){{&sf_run_argp}, {0}},
};

static bool print_runs(const sf_recording *recording, bool json, sf_error *error) {
    size_t count = recording->run_count;
    sf_database *database = sf_database_open(recording->database, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_summary *summaries = calloc(count, sizeof *summaries);
    bool ok = summaries || sf_no_memory(error);
    for (size_t i = 0; ok && i < count; i++)
        ok = sf_summarize(database, recording->runs[i], &summaries[i], error);
    ok = ok && (json ? sf_report_json_array(stdout, summaries, count, &(sf_report_layout){0}, error)
                     : sf_report_table(stdout, summaries, count, error));
    for (size_t i = 0; summaries && i < count; i++) sf_summary_free(&summaries[i]);
    free(summaries);
    sf_database_close(database);
    return ok;
}

int sf_cli_record(int argc, char **argv) {
    request asked = {sf_run_options_begin(SF_LOG_BLOCKS)};
    asked.options.grid.run.backend = SF_BACKEND_GPU;
    asked.options.grid.run.policy = "fifo";
    argp_parse(&command, argc, argv, 0, NULL, &asked);
    sf_run_options options = asked.options;

    sf_error error;
    sf_recording recording = {options.database, options.experiment, asked.step_costs,
                              sf_console_begin, &sf_console_warnings};
    bool ok = sf_record(&options.grid.run, &recording, &error);
    sf_console_end();
    int status =
        ok && print_runs(&recording, options.json, &error) ? SF_EXIT_DONE : sf_cli_fail(&error);
    if (status == SF_EXIT_DONE) {
        fflush(stdout);
        fprintf(stderr, "To simulate these models, give each `profile = %s` in the workload.\n",
                options.database);
        if (recording.token_models > 0)
            fprintf(stderr, "Give a token model `step_costs = %s` too.\n",
                    asked.step_costs ? asked.step_costs : options.database);
    }
    free(recording.runs);
    sf_run_options_free(&options);
    return status;
}

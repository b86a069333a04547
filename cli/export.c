#include "analysis/export.h"
#include "base/output.h"
#include "cli/cli.h"
#include "cli/selection.h"

#include <stdlib.h>

typedef struct request {
    const char *path, *output;
    sf_selection selection;
    sf_time_range window;
} request;

static const struct argp_option options[] = {
    {"output", 'o', "FILE.json", 0, "The timeline"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &asked->selection;
        state->child_inputs[1] = &asked->window;
        break;
    case 'o': asked->output = argument; break;
    case ARGP_KEY_ARG:
        if (asked->path) argp_error(state, "give one database");
        asked->path = argument;
        break;
    case ARGP_KEY_END:
        if (!asked->path) asked->path = SF_USUAL_DATABASE;
        if (!asked->output) argp_error(state, "name the timeline with -o, such as -o run.json");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    options, parse, "[DB] -o FILE.json",
    "Write one run as a timeline for Perfetto (ui.perfetto.dev), with tracks for its jobs, streams "
    "and SMs, as far as it logged them. DB is " SF_USUAL_DATABASE " unless you name another."
    "\vExample:\n  sofrito export --run 1 --until 50ms -o run.json",
    sf_cli_selection_and_window_flags};

static bool choose_run(sf_database *database, const sf_selection *selection, sf_stored_run *run,
                       sf_error *error) {
    sf_run_ids ids = {0};
    bool ok = sf_runs_select(database, selection, &ids, &sf_cli_notes, error);
    if (ok && ids.count > 1)
        ok = sf_bad_input(error,
                          "a timeline holds one run, and %zu are selected, from %lld to %lld; "
                          "choose one with --run or --where",
                          ids.count, (long long)ids.items[0], (long long)ids.items[ids.count - 1]);
    ok = ok && sf_stored_run_read(database, ids.items[0], run, error);
    free(ids.items);
    return ok;
}

static bool export(const request *asked, sf_database *database, const sf_stored_run *run,
                   sf_error *error) {
    static const char *const lacking[] = {
        [SF_LOG_JOBS] = "; streams need a run with --log slices, and SMs one with --log blocks",
        [SF_LOG_SLICES] = "; kernels need a run with --log kernels, and SMs one with --log blocks",
        [SF_LOG_KERNELS] = "; SMs need a run with --log blocks",
        [SF_LOG_BLOCKS] = "",
    };
    sf_output output;
    if (!sf_output_open(asked->output, &output, error) ||
        !sf_output_close(&output, sf_export(output.file, database, run, &asked->window, error),
                         error))
        return false;
    sf_warn(&sf_cli_notes, "wrote run %lld to %s%s", (long long)run->id, asked->output,
            lacking[run->scope.level]);
    return true;
}

int sf_command_export(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    sf_error error;
    sf_stored_run run = {0};
    sf_database *database = sf_database_open(asked.path, SF_DATABASE_READ, &error);
    bool ok = database && choose_run(database, &asked.selection, &run, &error) &&
              export(&asked, database, &run, &error);
    sf_stored_run_free(&run);
    sf_database_close(database);
    sf_cli_selection_free(&asked.selection);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

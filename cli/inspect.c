// sofrito inspect: what a trace, profile or arrival file holds.
#include "cli/inspect.h"

#include "base/shipped.h"
#include "cli/cli.h"
#include "cli/trace_options.h"
#include "database/recorded.h"

#include <stdlib.h>
#include <string.h>

enum { JSON_KEY = 0x100 };

typedef struct arguments {
    const char *path;
    bool as_json;
    sf_settings keys;
} arguments;

static error_t parse(int key, char *value, struct argp_state *state) {
    arguments *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = state->child_inputs[1] = &given->keys; return 0;
    case JSON_KEY: given->as_json = true; return 0;
    case ARGP_KEY_ARG:
        if (given->path) argp_error(state, "takes one file at a time");
        given->path = strcmp(value, "-") == 0 ? "/dev/stdin" : value;
        return 0;
    case ARGP_KEY_NO_ARGS: argp_error(state, "needs a file"); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

int sf_command_inspect(int argc, char **argv) {
    const struct argp parser = {
        (const struct argp_option[]){{"json", JSON_KEY, .doc = "print one JSON document"}, {0}},
        parse, "FILE",
        "Shows the format and totals of a GPU trace, a profile or an arrival trace. For a GPU "
        "trace it adds the streams, ranges and top kernels, and the job that `sofrito import` "
        "would take with the same options.\v"
        "Examples:\n"
        "  sofrito inspect trace.json.gz\n"
        "  sofrito inspect log.csv --time-column started --time-unit ms --window 1h..2h",
        (const struct argp_child[]){
            {sf_cli_profile_flags(), .header = "Choosing a job in a GPU trace:", .group = 1},
            {sf_cli_arrival_flags(), .header = "Reading an arrival trace:", .group = 2},
            {0}}};
    arguments given = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &given);

    sf_error error;
    char *path = sf_shipped_find("profiles", given.path, ".csv", &error);
    sf_trace_query query = {path, SF_TRACE_TIMELINE | SF_TRACE_PROFILE | SF_TRACE_ARRIVALS,
                            &given.keys, .warnings = &sf_cli_warnings,
                            .read_recorded = sf_recorded_profile_read};
    sf_trace trace = {0};
    bool ok = path && sf_trace_read(&query, &trace, &error) &&
              (trace.kind == SF_TRACE_ARRIVALS ? sf_inspect_requests
                                               : sf_inspect_stages)(&trace, given.as_json, &error);
    sf_trace_free(&trace);
    free(path);
    sf_settings_free(&given.keys);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

// sofrito import: one job of a trace, as a native profile.
#include "cli/cli.h"

#include "base/shipped.h"
#include "base/units.h"
#include "cli/trace_options.h"
#include "database/recorded.h"
#include "traces/profile_csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct arguments {
    const char *path, *output;
    sf_settings keys;
} arguments;

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static error_t parse(int key, char *value, struct argp_state *state) {
    arguments *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &given->keys; return 0;
    case 'o': given->output = strcmp(value, "-") == 0 ? "/dev/stdout" : value; return 0;
    case ARGP_KEY_ARG:
        if (given->path) argp_error(state, "takes one file at a time");
        given->path = strcmp(value, "-") == 0 ? "/dev/stdin" : value;
        return 0;
    case ARGP_KEY_END:
        if (!given->path || !given->output)
            argp_error(state, "needs a trace, and -o with the profile to write");
        else if (same_file(given->path, given->output))
            argp_error(state, "-o names the trace itself, which would be lost");
        return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static void print_totals(const char *path, const sf_profile_totals *totals) {
    // The profile itself may be going to standard output.
    fprintf(same_file(path, "/dev/stdout") ? stderr : stdout,
            "%s: %" PRId64 " stages (%" PRId64 " kernels), %s on the GPU\n"
            "To use it, put `profile = %s` in a [model] of a workload.\n",
            path, totals->stages, totals->kernels, sf_rough_duration(totals->duration_ns).text,
            path);
}

int sf_command_import(int argc, char **argv) {
    const struct argp parser = {
        (const struct argp_option[]){{"output", 'o', "PROFILE.csv", .doc = "the file to write"},
                                     {0}},
        parse, "FILE -o PROFILE.csv",
        "Writes one job's stages from a GPU trace as a small profile that you can edit. Unless you "
        "choose, it takes one typical iteration of the busiest GPU; `sofrito inspect` shows what "
        "there is.\v"
        "Examples:\n"
        "  sofrito import trace.json.gz -o resnet50.csv\n"
        "  sofrito import report.sqlite --annotation 'decode*' --gpu 1 -o decode.csv",
        (const struct argp_child[]){{sf_cli_profile_flags(), .header = "Choosing the job:"}, {0}}};
    arguments given = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &given);

    sf_error error;
    char *path = sf_shipped_find("profiles", given.path, ".csv", &error);
    sf_trace_query query = {path, SF_TRACE_TIMELINE | SF_TRACE_PROFILE, &given.keys,
                            .warnings = &sf_cli_warnings,
                            .read_recorded = sf_recorded_profile_read};
    sf_trace trace = {0};
    sf_profile_totals totals;
    bool ok = path && sf_trace_read(&query, &trace, &error) &&
              sf_profile_csv_write(&trace, given.output, &totals, &error);
    sf_trace_free(&trace);
    free(path);
    sf_settings_free(&given.keys);
    if (ok) print_totals(given.output, &totals);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

#include "analysis/compare.h"
#include "cli/cli.h"
#include "cli/selection.h"

#include <string.h>

enum { KEY_JSON = 256, KEY_BY_MODEL, MAX_DATABASES = 2 };

typedef struct request {
    const char *paths[MAX_DATABASES];
    size_t count;
    sf_selection selection;
    bool json, by_model;
} request;

static const struct argp_option options[] = {
    {"json", KEY_JSON, 0, 0, "Print one JSON document"},
    {"by-model", KEY_BY_MODEL, 0, 0, "Give each model of each pair a row"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &asked->selection; break;
    case KEY_JSON: asked->json = true; break;
    case KEY_BY_MODEL: asked->by_model = true; break;
    case ARGP_KEY_ARG:
        if (state->arg_num >= MAX_DATABASES)
            argp_error(state, "give one or two databases; `sofrito merge` joins more");
        else if (asked->count == 0 || strcmp(asked->paths[0], argument) != 0)
            asked->paths[asked->count++] = argument;
        break;
    case ARGP_KEY_NO_ARGS: asked->paths[asked->count++] = SF_USUAL_DATABASE; break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    options, parse, "[DB [DB]]",
    "Pair simulated and live runs of the same workload, policy and seed, and print the simulator's "
    "error. Every experiment counts, unless flags choose runs; a chosen run's partner may be any "
    "run. DB is " SF_USUAL_DATABASE " unless you name another."
    "\vExample:\n  sofrito run light\n  sofrito run light --backend gpu\n  sofrito compare",
    sf_cli_selection_flags};

static bool compare(const request *asked, sf_database *const *databases, sf_error *error) {
    sf_comparison comparison;
    bool ok =
        sf_compare(databases, asked->count, &asked->selection, &comparison, &sf_cli_notes, error) &&
        (asked->json ? sf_comparison_json(stdout, &comparison, error)
                     : sf_comparison_table(stdout, &comparison, asked->by_model, error));
    sf_comparison_free(&comparison);
    return ok;
}

int sf_command_compare(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    asked.selection.all = !asked.selection.experiment;
    sf_error error;
    sf_database *databases[MAX_DATABASES] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < asked.count; i++) {
        databases[i] = sf_database_open(asked.paths[i], SF_DATABASE_READ, &error);
        ok = databases[i];
    }
    ok = ok && compare(&asked, databases, &error);
    for (size_t i = 0; i < asked.count; i++) sf_database_close(databases[i]);
    sf_cli_selection_free(&asked.selection);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

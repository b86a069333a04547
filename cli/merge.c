#include "cli/cli.h"
#include "database/database.h"

enum { KEY_PARTIAL = 256 };

typedef struct request {
    char **paths; // the target, then the sources
    int count;
    bool partial;
} request;

static const struct argp_option options[] = {
    {"partial", KEY_PARTIAL, 0, 0, "Copy partial runs too; they stay partial"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    (void)argument;
    request *asked = state->input;
    switch (key) {
    case KEY_PARTIAL: asked->partial = true; break;
    case ARGP_KEY_ARGS:
        asked->paths = state->argv + state->next;
        asked->count = state->argc - state->next;
        break;
    case ARGP_KEY_END:
        if (asked->count < 2) argp_error(state, "name the database to add to, then those to copy");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    options, parse, "OUT.db IN.db...",
    "Copy the finished runs of some databases into one. Runs that it already has are left out, so "
    "merging is safe to repeat. Experiments of one name become one, as do the shards of one sweep."
    "\vExample:\n  sofrito merge all.db shard1.db shard2.db"};

// A mistyped name should not leave half a merge behind.
static bool check_sources(const request *asked, sf_error *error) {
    for (int i = 1; i < asked->count; i++) {
        sf_database *source = sf_database_open(asked->paths[i], SF_DATABASE_READ, error);
        if (!source) return false;
        sf_database_close(source);
    }
    return true;
}

static bool merge(const request *asked, sf_database *target, sf_error *error) {
    for (int i = 1; i < asked->count; i++) {
        const char *source = asked->paths[i];
        sf_copy_result result;
        if (!sf_database_copy(target, source, asked->partial, &result, error)) return false;
        printf("%s: %lld copied, %lld already there\n", source, (long long)result.copied,
               (long long)result.present);
        if (result.partial)
            sf_warn(&sf_cli_warnings, "%s: %lld partial left out; --partial copies them", source,
                    (long long)result.partial);
    }
    return true;
}

int sf_command_merge(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    sf_error error;
    if (!check_sources(&asked, &error)) return sf_cli_fail(&error);
    sf_database *target = sf_database_open(asked.paths[0], SF_DATABASE_WRITE, &error);
    bool ok = target && merge(&asked, target, &error);
    sf_database_close(target);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

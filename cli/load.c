// sofrito load
#include "serve/shm/load.h"

#include "cli/cli.h"
#include "cli/console.h"
#include "cli/run_options.h"
#include "client/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SERVER = SF_CLI_OWN_KEYS, SET, QUEUE, DATABASE, EXPERIMENT, JSON };

typedef struct load_options {
    sf_load_config load;
    sf_settings keys;
    bool json;
} load_options;

static error_t parse_option(int key, char *text, struct argp_state *state) {
    load_options *options = state->input;
    sf_load_config *load = &options->load;
    sf_error error;
    switch (key) {
    case SERVER: load->server = text; break;
    case SET:
        sf_cli_require(sf_settings_parse(&options->keys, text, &error), state, "--set", &error);
        break;
    case QUEUE:
        load->queue_size = (int32_t)sf_cli_count(state, "--queue", text, SF_MOST_SLOTS);
        break;
    case DATABASE: load->destination.database = text; break;
    case EXPERIMENT: load->destination.experiment = text; break;
    case JSON: options->json = true; break;
    case ARGP_KEY_ARG:
        if (load->workload) argp_error(state, "\"%s\" is one argument too many", text);
        load->workload = text;
        break;
    case ARGP_KEY_END:
        if (!load->workload)
            argp_error(state, "name a workload: a file, or an example such as light");
        if (!load->server) argp_error(state, "name a --server, as `sofrito serve --name` did");
        if (load->destination.experiment && !load->destination.database)
            argp_error(state, "--experiment needs a --db");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option flags[] = {
    {"server", SERVER, "NAME", .doc = "the server's name; USER/NAME for another user's"},
    {"set", SET, "KEY=VALUE", .doc = "override a key of the workload; repeats, and the last wins"},
    {"queue", QUEUE, "N",
     .doc = "the most jobs at the server; later ones wait in the client (1024)"},
    {"db", DATABASE, "FILE", .doc = "keep the jobs, as the client saw them, in this run database"},
    {"experiment", EXPERIMENT, "NAME", .doc = "in place of the next number"},
    {"json", JSON, .doc = "print JSON in place of a table"},
    {0},
};

static const struct argp command = {
    flags,
    parse_option,
    "WORKLOAD",
    "Play a workload's arrivals against `sofrito serve`, as one client, and print the latencies "
    "that the client saw.\v"
    "Example:\n"
    "  sofrito load light --server demo --set rate=1000",
};

// The statistics come from a run database, so there is one even if none is to be kept.
static char *make_scratch_database(sf_error *error) {
    const char *folder = getenv("TMPDIR");
    char *path = sf_format("%s/sofrito-load-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = path ? mkstemp(path) : -1;
    if (file >= 0) {
        close(file);
        return path;
    }
    sf_fail(error, "cannot make a scratch file: %s; set TMPDIR, or name a --db", strerror(errno));
    free(path);
    return NULL;
}

static int load(const load_options *options) {
    const sf_destination *to = &options->load.destination;
    sf_error error;
    int64_t id;
    bool finished = sf_load(&options->load, sf_console_begin(), &id, &sf_cli_warnings, &error);
    sf_console_end();
    if (finished && sf_print_run(to->database, id, options->json, &error)) return SF_EXIT_DONE;
    int status = sf_cli_fail(&error);
    if (id && !finished && !to->scratch) sf_print_partial(to->database, id);
    return status;
}

int sf_cli_load(int argc, char **argv) {
    load_options options = {.load = {.keys = &options.keys, .queue_size = SF_MOST_SLOTS}};
    argp_parse(&command, argc, argv, 0, NULL, &options);
    sf_destination *to = &options.load.destination;
    sf_error error;
    char *scratch = NULL;
    if ((to->scratch = !to->database)) to->database = scratch = make_scratch_database(&error);
    int status = to->database ? load(&options) : sf_cli_fail(&error);
    if (scratch) unlink(scratch);
    free(scratch);
    sf_settings_free(&options.keys);
    return status;
}

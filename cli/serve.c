// sofrito serve
#include "base/shell.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/run_options.h"
#include "serve/server.h"

#include <inttypes.h>
#include <signal.h>

enum {
    NAME = SF_CLI_OWN_KEYS,
    GROUP,
    CLIENTS,
    QUEUE,
    CLIENT_MEMORY,
    LOG_SIZE,
    HTTP,
    HTTP_BODY,
    HTTP_CONNECTIONS,
    HTTP_IDLE
};

typedef struct serve_options {
    sf_run_options run;
    sf_server_config server;
} serve_options;

static int64_t parse_size(const struct argp_state *state, const char *flag, const char *text,
                          int64_t least) {
    int64_t bytes = 0;
    sf_error error;
    sf_cli_require(sf_parse_bytes(text, &bytes, &error), state, flag, &error);
    if (bytes != 0 && bytes < least)
        argp_error(state, "%s: %s is too small; the least is %s", flag, text,
                   sf_rough_bytes((double)least).text);
    return bytes;
}

static int64_t parse_idle_time(const struct argp_state *state, const char *text) {
    int64_t ns = 0;
    sf_error error;
    sf_cli_require(sf_parse_duration(text, &ns, &error), state, "--http-idle", &error);
    if (ns < SF_SECOND || ns > 86400 * SF_SECOND)
        argp_error(state, "--http-idle: %s is not from 1s to 1d", text);
    return ns;
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
    serve_options *options = state->input;
    sf_server_config *server = &options->server;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &options->run; break;
    case NAME: server->name = text; break;
    case GROUP: server->group = text; break;
    case CLIENTS:
        server->most_clients = (int32_t)sf_cli_count(state, "--clients", text, 10000);
        break;
    case QUEUE: server->queue_size = (int32_t)sf_cli_count(state, "--queue", text, 10000000); break;
    case CLIENT_MEMORY: server->client_bytes = parse_size(state, "--client-memory", text, 0); break;
    case LOG_SIZE: server->log_bytes = parse_size(state, "--log-size", text, 100000); break;
    case HTTP: server->http.address = text; break;
    case HTTP_BODY:
        server->http.body_bytes = parse_size(state, "--http-body", text, 0);
        if (server->http.body_bytes == 0) argp_error(state, "--http-body: give a size above 0");
        break;
    case HTTP_CONNECTIONS:
        server->http.most_connections =
            (int32_t)sf_cli_count(state, "--http-connections", text, 10000);
        break;
    case HTTP_IDLE: server->http.idle_ns = parse_idle_time(state, text); break;
    case ARGP_KEY_END:
        if (!server->name && !server->http.address)
            argp_error(state,
                       "give the server a --name for its clients to use, or a port with --http");
        if (!server->name && server->group)
            argp_error(state,
                       "--group is for the clients of a --name; any user can connect over HTTP");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option flags[] = {
    {.doc = "The server:", .group = 3},
    {"name", NAME, "NAME", .doc = "what shared-memory clients connect to"},
    {"group", GROUP, "GROUP", .doc = "let its members connect too, and not only this user"},
    {"clients", CLIENTS, "N", .doc = "the most clients at once (256)"},
    {"queue", QUEUE, "N", .doc = "the most jobs waiting or running; more are rejected (4096)"},
    {"client-memory", CLIENT_MEMORY, "SIZE", .doc = "the most for one client's buffers (256MB)"},
    {"log-size", LOG_SIZE, "SIZE",
     .doc = "past this the run's oldest jobs are deleted; 0 keeps them all (1GB)"},
    {.doc = "HTTP:", .group = 4},
    {"http", HTTP, "[ADDRESS:]PORT",
     .doc = "serve the Open Inference Protocol (KServe v2) and /metrics, on 127.0.0.1 unless an "
            "address is given; port 0 takes a free one"},
    {"http-body", HTTP_BODY, "SIZE", .doc = "the largest body of a request (64MB)"},
    {"http-connections", HTTP_CONNECTIONS, "N", .doc = "the most connections at once (1024)"},
    {"http-idle", HTTP_IDLE, "TIME", .doc = "close a connection that is silent this long (60s)"},
    {0},
};

static const struct argp command = {
    flags,
    parse_option,
    .doc = "Hold a workload's models, and schedule the jobs that other processes hand over through "
           "shared memory or HTTP, as one run. The simulator keeps pace with the wall clock. "
           "SIGTERM or Ctrl-C finishes the jobs in flight and prints the run.\v"
           "Examples:\n"
           "  sofrito serve light --name demo\n"
           "  sofrito serve light --http 8000\n"
           "  python3 -m sofrito serve mix.ini --name models --backend gpu --group ml",
    .children = (const struct argp_child[]){{&sf_run_argp}, {0}},
};

static void say_ready(const sf_server_config *config, const char *url, int64_t id) {
    fputs("Serving ", stderr);
    if (config->name) fprintf(stderr, "\"%s\"%s", config->name, url ? " and " : "");
    fprintf(stderr, "%s as run %" PRId64 " of %s. Ctrl-C stops it.\n", url ? url : "", id,
            config->database);
    if (!config->name) {
        fprintf(stderr, "Next: curl -X POST %s/v2/repository/index\n", url);
        return;
    }
    fputs("Next: sofrito load ", stderr);
    sf_shell_print(stderr, config->request->workload);
    fputs(" --server ", stderr);
    sf_shell_print(stderr, config->name);
    fputc('\n', stderr);
}

static bool serve(const sf_server_config *config, int64_t *id, sf_error *error) {
    sf_server *server = sf_server_open(config, &sf_cli_warnings, error);
    if (!server) return false;
    *id = sf_server_run_id(server);
    const atomic_bool *stop = &sf_console_begin()->stop;
    // Ctrl-C also ends a `tee` that takes the warnings, and the run must still be finished.
    sighandler_t earlier = signal(SIGPIPE, SIG_IGN);
    say_ready(config, sf_server_url(server), *id);
    bool ok = sf_server_serve(server, stop, error);
    signal(SIGPIPE, earlier);
    sf_console_end();
    return ok;
}

int sf_cli_serve(int argc, char **argv) {
    serve_options options = {sf_run_options_begin(SF_LOG_SLICES), sf_server_defaults()};
    argp_parse(&command, argc, argv, 0, NULL, &options);
    const char *database = options.server.database = options.run.database;
    options.server.request = &options.run.grid.run;
    options.server.experiment = options.run.experiment;
    sf_error error;
    int64_t id = 0;
    bool finished = serve(&options.server, &id, &error);
    int status = finished && sf_print_run(database, id, options.run.json, &error)
                     ? SF_EXIT_DONE
                     : sf_cli_fail(&error);
    if (status == SF_EXIT_DONE) sf_suggest_next("plot cdf", database, "-o cdf.png");
    if (id && !finished) sf_print_partial(database, id);
    sf_run_options_free(&options.run);
    return status;
}

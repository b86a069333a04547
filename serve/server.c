#include "serve/server.h"

#include "serve/engine.h"
#include "serve/shm/intake.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { OWN_FILES = 256 }; // room for the log's and the CUDA driver's

struct sf_server {
    sf_engine engine;
    sf_signature *signatures; // by model
    int32_t queue_size;
    sf_front_end *front_ends[2];
    int32_t front_end_count;
    sf_http *http; // or NULL

    bool has_name; // and so these three
    sf_listener listener;
    sf_catalogue catalogue;
    sf_intake intake;
};

sf_server_config sf_server_defaults(void) {
    return (sf_server_config){
        .log_bytes = INT64_C(1000000000),
        .most_clients = 256,
        .queue_size = 4096,
        .client_bytes = INT64_C(256000000),
        .http = {.most_connections = 1024,
                 .body_bytes = INT64_C(64000000),
                 .idle_ns = 60 * SF_SECOND},
    };
}

static bool describe_models(sf_server *server, const sf_warnings *warnings, sf_error *error) {
    const sf_workload *workload = &server->engine.setup.workload;
    server->signatures = calloc((size_t)workload->model_count, sizeof *server->signatures);
    if (!server->signatures) return sf_no_memory(error);
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!sf_signature_of(&workload->models[i], server->engine.runtime, &server->signatures[i],
                             warnings, error))
            return false;
    return true;
}

// Without a file for its socket, a client could be neither accepted nor told why not.
static bool allow_files(const sf_server_config *config, sf_error *error) {
    struct rlimit files;
    rlim_t needed = OWN_FILES + (rlim_t)(config->name ? config->most_clients : 0) +
                    (rlim_t)(config->http.address ? sf_http_files(&config->http) : 0);
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= needed) return true;
    files.rlim_cur = needed;
    return setrlimit(RLIMIT_NOFILE, &files) == 0 ||
           sf_bad_input(error,
                        "the clients need %ju open files, and `ulimit -Hn` allows %ju; lower "
                        "%s, or raise that limit",
                        (uintmax_t)needed, (uintmax_t)files.rlim_max,
                        config->http.address ? "--http-connections" : "--clients");
}

static bool take_addresses(sf_server *server, const sf_server_config *config,
                           const sf_warnings *warnings, sf_error *error) {
    if (!allow_files(config, error)) return false;
    server->has_name = config->name;
    if (config->name && !sf_listener_open(&server->listener, config->name, config->group,
                                          config->most_clients, error))
        return false;
    return !config->http.address || (server->http = sf_http_open(&config->http, warnings, error));
}

// HTTP comes last: once it has started, it may have requests that only a run can answer.
static bool start_front_ends(sf_server *server, const sf_server_config *config, sf_error *error) {
    sf_engine *engine = &server->engine;
    if (config->name) {
        sf_catalogue_set_execution(&server->catalogue,
                                   sf_runtime_backend(engine->runtime)->execution);
        if (!sf_intake_init(&server->intake, &server->listener, &server->catalogue,
                            engine->run.dispatcher, config->queue_size, error))
            return false;
        server->front_ends[server->front_end_count++] = &server->intake.front_end;
    }
    sf_http_models models = {engine, server->signatures, config->client_bytes, config->queue_size};
    return !server->http || (server->front_ends[server->front_end_count++] =
                                 sf_http_start(server->http, &models, error));
}

// The addresses are taken first, since models may take minutes to prepare.
static bool set_up(sf_server *server, const sf_server_config *config, const sf_warnings *warnings,
                   sf_error *error) {
    sf_engine *engine = &server->engine;
    sf_destination destination = {config->database, config->experiment, config->log_bytes};
    server->queue_size = config->queue_size;
    return take_addresses(server, config, warnings, error) &&
           sf_engine_load(engine, config->request, warnings, error) &&
           describe_models(server, warnings, error) &&
           (!config->name || sf_catalogue_make(&server->catalogue, &engine->setup,
                                               server->signatures, config->client_bytes, error)) &&
           sf_engine_open(engine, destination, warnings, error) &&
           (start_front_ends(server, config, error) || sf_engine_close(engine, false, error));
}

// The connections go before the backend that pinned their memory.
static void free_server(sf_server *server) {
    sf_http_close(server->http);
    if (server->has_name) sf_listener_close(&server->listener);
    sf_intake_free(&server->intake);
    sf_catalogue_free(&server->catalogue);
    for (int32_t i = 0; server->signatures && i < server->engine.setup.workload.model_count; i++)
        sf_signature_free(&server->signatures[i]);
    free(server->signatures);
    sf_engine_free(&server->engine);
    free(server);
}

sf_server *sf_server_open(const sf_server_config *config, const sf_warnings *warnings,
                          sf_error *error) {
    sf_server *server = calloc(1, sizeof *server);
    if (!server) {
        sf_no_memory(error);
        return NULL;
    }
    if (set_up(server, config, warnings, error)) return server;
    free_server(server);
    return NULL;
}

int64_t sf_server_run_id(const sf_server *server) {
    return sf_run_log_id(server->engine.run.log);
}

const char *sf_server_url(const sf_server *server) {
    return server->http ? sf_http_url(server->http) : NULL;
}

bool sf_server_serve(sf_server *server, const atomic_bool *stop, sf_error *error) {
    sf_engine *engine = &server->engine;
    sf_engine_config config = {server->front_ends, server->front_end_count, server->queue_size,
                               stop};
    bool ok = sf_engine_run(engine, &config, &engine->run.warnings, error);
    // Its threads use the dispatcher.
    sf_http_close(server->http);
    server->http = NULL;
    sf_intake_warn(&server->intake, &engine->run.warnings);
    ok = sf_engine_close(engine, ok, error);
    free_server(server);
    return ok;
}

#include "serve/server.h"

#include "base/array.h"
#include "serve/engine.h"
#include "serve/shm/intake.h"

#include <stdlib.h>

struct sf_server {
    sf_engine engine;
    sf_signature *signatures; // by model
    int32_t queue_size;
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

// The name is taken first, since models may take minutes to prepare.
static bool set_up(sf_server *server, const sf_server_config *config, const sf_warnings *warnings,
                   sf_error *error) {
    sf_engine *engine = &server->engine;
    sf_destination destination = {config->database, config->experiment, config->log_bytes};
    if (!sf_listener_open(&server->listener, config->name, config->group, config->most_clients,
                          error) ||
        !sf_engine_load(engine, config->request, warnings, error) ||
        !describe_models(server, warnings, error) ||
        !sf_catalogue_make(&server->catalogue, &engine->setup, server->signatures,
                           config->client_bytes, error) ||
        !sf_engine_open(engine, destination, warnings, error))
        return false;
    sf_catalogue_set_execution(&server->catalogue, sf_runtime_backend(engine->runtime)->execution);
    server->queue_size = config->queue_size;
    return sf_intake_init(&server->intake, &server->listener, &server->catalogue,
                          engine->run.dispatcher, config->queue_size, error) ||
           sf_engine_close(engine, false, error);
}

// The connections go before the backend that pinned their memory.
static void free_server(sf_server *server) {
    sf_listener_close(&server->listener);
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

bool sf_server_serve(sf_server *server, const atomic_bool *stop, sf_error *error) {
    sf_engine *engine = &server->engine;
    sf_front_end *front_ends[] = {&server->intake.front_end};
    sf_engine_config config = {front_ends, SF_COUNT(front_ends), server->queue_size, stop};
    bool ok = sf_engine_run(engine, &config, &engine->run.warnings, error);
    sf_intake_warn(&server->intake, &engine->run.warnings);
    ok = sf_engine_close(engine, ok, error);
    free_server(server);
    return ok;
}

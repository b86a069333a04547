#include "serve/server.h"

#include "serve/shm/loop.h"
#include "testbed/sweep/sweep.h"

#include <stdlib.h>

struct sf_server {
    sf_listener listener;
    sf_run_request request; // borrows its settings
    sf_inputs inputs;
    sf_setup setup;
    sf_runtime *runtime;
    sf_catalogue catalogue;
    char *experiment;
    sf_run run;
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

static bool load_models(sf_server *server, const sf_server_config *config,
                        const sf_warnings *warnings, sf_error *error) {
    sf_setup *setup = &server->setup;
    server->request = *config->request;
    server->request.outside_jobs = true;
    server->inputs = sf_setup_inputs(&server->request);
    return sf_setup_load(&server->request, &server->inputs, setup, warnings, error) &&
           (server->runtime = sf_runtime_open(setup, warnings, error)) &&
           sf_runtime_load(server->runtime, setup, error) &&
           sf_catalogue_make(&server->catalogue, setup, server->runtime, config->client_bytes,
                             error);
}

static bool open_run(sf_server *server, const sf_server_config *config, const sf_warnings *warnings,
                     sf_error *error) {
    server->experiment = sf_begin_experiment_at(config->database, config->experiment, 0, error);
    sf_destination destination = {config->database, server->experiment, config->log_bytes,
                                  .threaded = true};
    sf_setup_disown_arrivals(&server->setup);
    sf_run *run = &server->run;
    if (!server->experiment ||
        !sf_run_open(run, &server->setup, server->runtime, destination, warnings, error))
        return false;
    sf_catalogue_set_execution(&server->catalogue, sf_runtime_backend(server->runtime)->execution);
    return sf_intake_init(&server->intake, &server->listener, run->dispatcher, config->queue_size,
                          error) ||
           sf_run_close(run, false, error);
}

// The connections go before the backend that pinned their memory.
static void free_server(sf_server *server) {
    sf_listener_close(&server->listener);
    sf_intake_free(&server->intake);
    sf_catalogue_free(&server->catalogue);
    if (server->runtime) sf_runtime_close(server->runtime);
    sf_setup_free(&server->setup);
    sf_inputs_free(&server->inputs);
    free(server->experiment);
    free(server);
}

sf_server *sf_server_open(const sf_server_config *config, const sf_warnings *warnings,
                          sf_error *error) {
    sf_server *server = calloc(1, sizeof *server);
    if (!server) {
        sf_no_memory(error);
        return NULL;
    }
    if (sf_listener_open(&server->listener, config->name, config->group, config->most_clients,
                         error) &&
        load_models(server, config, warnings, error) && open_run(server, config, warnings, error))
        return server;
    free_server(server);
    return NULL;
}

int64_t sf_server_run_id(const sf_server *server) {
    return sf_run_log_id(server->run.log);
}

bool sf_server_serve(sf_server *server, const atomic_bool *stop, sf_error *error) {
    sf_run *run = &server->run;
    bool ok = sf_listener_start(&server->listener, &server->catalogue, error) &&
              sf_serve_until_stopped(&server->intake, sf_runtime_backend(server->runtime),
                                     sf_run_log_sink(run->log), stop, &run->warnings, error);
    ok = sf_run_close(run, ok, error);
    free_server(server);
    return ok;
}

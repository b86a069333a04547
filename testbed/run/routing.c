#include "testbed/run/routing.h"

#include "testbed/run/gpus.h"

#include <stdlib.h>

static bool simulate(sf_routing *routing, sf_error *error) {
    sf_runtime *runtime = sf_runtime_open(&routing->setup, NULL, error);
    if (!runtime) return false;
    sf_run_gpus gpus = {0};
    sf_arrivals *arrivals = sf_arrivals_open(&routing->setup.workload, error);
    bool ok = arrivals && sf_run_gpus_open(&gpus, &routing->setup, runtime, error) &&
              sf_run_gpus_play(&gpus, arrivals, &routing->share, (sf_event_sink){sf_discard_event},
                               NULL, NULL, error);
    sf_run_gpus_close(&gpus);
    sf_arrivals_close(arrivals);
    sf_runtime_close(runtime);
    return ok;
}

// Real models take part by their recorded profiles, which a live setup has not read.
static bool load_whole_fleet(sf_routing *routing, const sf_setup *setup, sf_error *error) {
    sf_run_request *request = &routing->request;
    if (!sf_run_request_copy(request, setup->request, error)) return false;
    request->backend = SF_BACKEND_SIM;
    request->scope.level = SF_LOG_JOBS;
    routing->inputs = sf_setup_inputs(request);
    return sf_keys_put(&request->keys, "gpu_index", "", error) &&
           sf_setup_load(request, &routing->inputs, &routing->setup, NULL, error);
}

sf_routing *sf_routing_find(const sf_setup *setup, sf_error *error) {
    sf_routing *routing = calloc(1, sizeof *routing);
    if (!routing) {
        sf_no_memory(error);
        return NULL;
    }
    routing->share.gpu_index = (int32_t)setup->workload.gpu_index;
    if (load_whole_fleet(routing, setup, error) && simulate(routing, error)) return routing;
    sf_fail_at(error, "simulating the fleet, to find the jobs of GPU %d", routing->share.gpu_index);
    sf_routing_free(routing);
    return NULL;
}

void sf_routing_free(sf_routing *routing) {
    if (!routing) return;
    sf_share_free(&routing->share);
    sf_setup_free(&routing->setup);
    sf_inputs_free(&routing->inputs);
    sf_run_request_free(&routing->request);
    free(routing);
}

#include "testbed/run/gpus.h"

#include <math.h>
#include <stdlib.h>

typedef struct sf_gpu_parts {
    sf_backend *backend;
    sf_model *models; // shallow copies of those that it holds
    int32_t *own_models, *workload_models;
} gpu_parts;

// Gives how many the GPU holds. Their shares become those to expect among its own jobs.
static int32_t copy_models(const sf_workload *workload, int32_t gpu_index, gpu_parts *parts) {
    int32_t count = 0;
    double before = 0, after = 0;
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model model = workload->models[i];
        before += model.share;
        parts->own_models[i] = SF_ABSENT;
        if (!sf_gpu_set_has(&model.on, gpu_index)) continue;
        model.share /= sf_gpu_set_count(&model.on);
        after += model.share;
        parts->own_models[i] = count;
        parts->workload_models[count] = i;
        parts->models[count++] = model;
    }
    for (int32_t i = 0; after > 0 && i < count; i++) parts->models[i].share *= before / after;
    return count;
}

static bool open_gpu(sf_run_gpus *gpus, int32_t index, sf_runtime *runtime, sf_error *error) {
    const sf_setup *setup = gpus->setup;
    const sf_workload *workload = &setup->workload;
    size_t all = (size_t)workload->model_count;
    gpu_parts *parts = &gpus->parts[gpus->fleet.count];
    sf_fleet_gpu *gpu = &gpus->fleet.gpus[gpus->fleet.count++];
    *parts = (gpu_parts){NULL, calloc(all, sizeof *parts->models), calloc(all, sizeof(int32_t)),
                         calloc(all, sizeof(int32_t))};
    if (!parts->models || !parts->own_models || !parts->workload_models) return sf_no_memory(error);
    parts->backend = parts == gpus->parts
                         ? sf_runtime_backend(runtime)
                         : sf_simulator_open(setup, index, parts[-1].backend, error);
    if (!parts->backend) return false;
    sf_dispatcher_config config = {
        .models = parts->models,
        .model_count = copy_models(workload, index, parts),
        .device = &setup->device,
        .spec = setup->spec,
        .backend = parts->backend,
        .scope = setup->request->scope,
        .partitions = workload->partitions,
        .partition_count = workload->partition_count,
    };
    *gpu = (sf_fleet_gpu){sf_dispatcher_open(&config, error), index};
    if (config.model_count < workload->model_count) {
        gpu->own_models = parts->own_models;
        gpu->workload_models = parts->workload_models;
    }
    return gpu->dispatcher;
}

bool sf_run_gpus_open(sf_run_gpus *gpus, const sf_setup *setup, sf_runtime *runtime,
                      sf_error *error) {
    size_t most = (size_t)setup->workload.gpus;
    *gpus =
        (sf_run_gpus){setup, {calloc(most, sizeof(sf_fleet_gpu))}, calloc(most, sizeof(gpu_parts))};
    if (!gpus->fleet.gpus || !gpus->parts) return sf_no_memory(error);
    sf_gpu_set used = sf_workload_gpus(&setup->workload);
    for (int32_t i = 0; i < setup->workload.gpus; i++)
        if (sf_gpu_set_has(&used, i) && !open_gpu(gpus, i, runtime, error)) return false;
    return true;
}

static bool has_closed_loop(const sf_workload *workload) {
    bool closed = workload->arrivals.kind == SF_CLOSED;
    for (int32_t i = 0; i < workload->model_count; i++)
        closed |= workload->models[i].arrivals && workload->models[i].arrivals->kind == SF_CLOSED;
    return closed;
}

bool sf_run_gpus_play(sf_run_gpus *gpus, sf_arrivals *arrivals, sf_share *share, sf_event_sink sink,
                      sf_play_control *control, const sf_warnings *warnings, sf_error *error) {
    const sf_workload *workload = &gpus->setup->workload;
    sf_traffic traffic = {arrivals, NULL, share, has_closed_loop(workload)};
    bool routed = arrivals && workload->gpus > 1;
    if (routed && !(traffic.router = sf_router_open(workload, &gpus->fleet, error))) return false;
    bool ok = sf_play_fleet(&gpus->fleet, &traffic, sink, control, warnings, error);
    sf_router_close(traffic.router);
    return ok;
}

int64_t sf_run_gpus_host_busy_ns(const sf_run_gpus *gpus) {
    int64_t total_ns = 0;
    for (int32_t i = 0; i < gpus->fleet.count; i++)
        total_ns += gpus->parts[i].backend->host_busy_ns;
    return total_ns;
}

double sf_run_gpus_part_far_outside(const sf_run_gpus *gpus, int32_t model) {
    double most = 0;
    for (int32_t i = 0; i < gpus->fleet.count; i++) {
        int32_t own = gpus->parts[i].own_models[model];
        if (own != SF_ABSENT)
            most = fmax(most, sf_dispatcher_part_far_outside(gpus->fleet.gpus[i].dispatcher, own));
    }
    return most;
}

void sf_run_gpus_close(sf_run_gpus *gpus) {
    for (int32_t i = 0; i < gpus->fleet.count; i++) {
        gpu_parts *parts = &gpus->parts[i];
        sf_dispatcher_close(gpus->fleet.gpus[i].dispatcher);
        if (i > 0 && parts->backend) parts->backend->ops->close(parts->backend);
        free(parts->models);
        free(parts->own_models);
        free(parts->workload_models);
    }
    free(gpus->fleet.gpus);
    free(gpus->parts);
}

#include "testbed/run/runtime.h"

#include "base/array.h"
#include "base/hash.h"
#include "gpu_backend/gpu.h"
#include "sim/sim.h"

#include <stdlib.h>

typedef struct real_model {
    uint64_t source; // a hash of its name, code and profile
    sf_gpu_capture capture;
    sf_gpu_plugin *plugin; // or NULL
} real_model;

struct sf_runtime {
    sf_device device;
    sf_backend *backend;
    const sf_run_request *request; // while a setup loads
    sf_inputs inputs;              // its supplier captures
    real_model *reals;
    size_t real_count, real_capacity;
};

static uint64_t source_of(const sf_model *model, int32_t profile) {
    uint64_t source = sf_hash_text(sf_hash_text(SF_HASH_START, model->name), model->plugin);
    source = sf_hash_text(source, model->profile_names[profile]);
    for (int32_t i = 0; i < model->profile_count; i++)
        source = sf_hash_integer(source, sf_batch_size(model, i));
    source = sf_hash_integer(source, sf_batch_size(model, profile));
    return sf_hash_text(sf_hash_text(source, model->torch), model->input);
}

// The place among `reals` of a capture with enough replicas, or their count.
static size_t find(const sf_runtime *runtime, const sf_model *model, int32_t profile) {
    uint64_t source = source_of(model, profile);
    size_t i = 0;
    while (i < runtime->real_count && (runtime->reals[i].source != source ||
                                       runtime->reals[i].capture.replica_count < model->replicas))
        i++;
    return i;
}

static bool capture_new(sf_runtime *runtime, const sf_model *model, int32_t profile,
                        real_model *real, sf_error *error) {
    const sf_capturer *capturer = &runtime->request->capturer;
    if (!model->plugin)
        return capturer->capture(capturer->context, model, profile, &real->capture, error);
    // One plug-in holds every batch size. The first profile is asked for first, and owns it.
    bool shared = model->batch_sizes && profile > 0;
    const sf_gpu_plugin_config config = {model->plugin, model->name, (int32_t)model->replicas,
                                         model->batch_sizes, model->profile_count};
    if (!shared && !(real->plugin = sf_gpu_plugin_open(&config, error))) return false;
    const real_model *first = shared ? &runtime->reals[find(runtime, model, 0)] : real;
    real->capture = *sf_gpu_plugin_capture(first->plugin, shared ? profile : 0);
    return true;
}

static bool capture(sf_runtime *runtime, const sf_model *model, int32_t profile,
                    sf_gpu_capture *out, sf_error *error) {
    real_model real = {source_of(model, profile)};
    size_t i = find(runtime, model, profile);
    if (i == runtime->real_count) {
        if (!SF_RESERVE(runtime->reals, runtime->real_capacity, i + 1)) return sf_no_memory(error);
        if (!capture_new(runtime, model, profile, &real, error)) return false;
        runtime->reals[runtime->real_count++] = real;
    }
    *out = runtime->reals[i].capture;
    out->model = model->name;
    out->profile_index = profile;
    return true;
}

static bool supply_profile(void *context, const sf_model *model, int32_t index, sf_profile *profile,
                           sf_error *error) {
    sf_runtime *runtime = context;
    sf_gpu_capture graphs;
    if (!capture(runtime, model, index, &graphs, error) ||
        !sf_gpu_profile(runtime->backend, graphs.replicas[0].graph, profile, error))
        return false;
    profile->weights_bytes = graphs.weights_bytes;
    profile->replica_bytes = graphs.replica_bytes;
    return true;
}

static bool runs_for_real(void *runtime, const sf_model *model) {
    return sf_runs_for_real(((sf_runtime *)runtime)->request, model);
}

static sf_backend *open_backend(const sf_setup *setup, const sf_device *device,
                                const sf_warnings *warnings, sf_error *error) {
    int32_t connections = (int32_t)setup->machine.connections;
    const sf_settings *options = &setup->backend_options;
    if (setup->request->backend == SF_BACKEND_GPU)
        return sf_gpu_open(&(sf_gpu_config){device, connections, options}, warnings, error);
    return sf_sim_open(&(sf_sim_config){device, connections, options, setup->workload.seed}, error);
}

sf_runtime *sf_runtime_open(const sf_setup *setup, const sf_warnings *warnings, sf_error *error) {
    sf_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        sf_no_memory(error);
        return NULL;
    }
    runtime->inputs =
        (sf_inputs){{supply_profile, runtime, runs_for_real}, setup->request->outside_jobs};
    if (sf_device_load(setup->machine.device, &runtime->device, error))
        runtime->backend = open_backend(setup, &runtime->device, warnings, error);
    if (runtime->backend) return runtime;
    sf_runtime_close(runtime);
    return NULL;
}

static bool has_real_models(const sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (workload->models[i].supplied) return true;
    return false;
}

static bool load_real_models(sf_runtime *runtime, sf_setup *setup, sf_error *error) {
    runtime->request = setup->request;
    sf_setup_free(setup);
    if (!sf_setup_load(runtime->request, &runtime->inputs, setup, NULL, error)) return false;
    for (int32_t i = 0; i < setup->workload.model_count; i++) {
        const sf_model *model = &setup->workload.models[i];
        sf_gpu_capture graphs;
        for (int32_t profile = 0; model->supplied && profile < model->profile_count; profile++)
            if (!capture(runtime, model, profile, &graphs, error) ||
                !sf_gpu_supply(runtime->backend, &graphs, error))
                return sf_fail_at(error, "model \"%.200s\"", model->name);
    }
    return true;
}

bool sf_runtime_load(sf_runtime *runtime, sf_setup *setup, sf_error *error) {
    if (has_real_models(&setup->workload) && !load_real_models(runtime, setup, error)) return false;
    if (setup->device.hash != runtime->device.hash)
        return sf_fail(error, "%s changed while it was in use; run the command again",
                       setup->machine.device);
    setup->identity = sf_hash_text(setup->identity, runtime->backend->gpu);
    return true;
}

const sf_gpu_replica *sf_runtime_replica(const sf_runtime *runtime, const sf_model *model,
                                         int32_t profile) {
    for (size_t i = 0; i < runtime->real_count; i++)
        if (runtime->reals[i].source == source_of(model, profile))
            return runtime->reals[i].capture.replicas;
    return NULL;
}

sf_backend *sf_runtime_backend(const sf_runtime *runtime) {
    return runtime->backend;
}

void sf_runtime_close(sf_runtime *runtime) {
    if (runtime->backend) runtime->backend->ops->close(runtime->backend);
    for (size_t i = 0; i < runtime->real_count; i++)
        if (runtime->reals[i].plugin) sf_gpu_plugin_close(runtime->reals[i].plugin);
    free(runtime->reals);
    sf_inputs_free(&runtime->inputs);
    sf_device_free(&runtime->device);
    free(runtime);
}

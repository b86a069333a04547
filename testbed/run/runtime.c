#include "testbed/run/runtime.h"

#include "base/array.h"
#include "base/hash.h"
#include "testbed/run/identity.h"

#include <stdlib.h>

typedef struct real_model {
    uint64_t source; // a hash of its name, code and profile
    sf_gpu_capture capture;
    sf_profile profile;
    sf_gpu_plugin *plugin; // or NULL
} real_model;

struct sf_runtime {
    sf_device device; // its strings are the inputs'
    sf_backend *backend;
    real_model *reals;
    size_t real_count, real_capacity;
};

static uint64_t source_of(const sf_model *model, int32_t profile) {
    uint64_t source = sf_hash_text(sf_hash_text(SF_HASH_START, model->name), model->plugin);
    source = sf_hash_text(source, model->profile_names[profile]);
    for (int32_t i = 0; i < model->profile_count; i++)
        source = sf_hash_integer(source, sf_batch_size(model, i));
    source = sf_hash_integer(source, sf_batch_size(model, profile));
    if (model->tokens)
        source = sf_hash_bytes(source, &model->tokens->request, sizeof model->tokens->request);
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

static bool capture_graphs(sf_runtime *runtime, const sf_capturer *capturer, const sf_model *model,
                           int32_t profile, real_model *real, sf_error *error) {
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

// Captures and times one of a model's profiles, unless an earlier setup has.
static const real_model *capture(sf_runtime *runtime, const sf_capturer *capturer,
                                 const sf_model *model, int32_t profile, sf_error *error) {
    size_t place = find(runtime, model, profile);
    if (place == runtime->real_count) {
        real_model fresh = {source_of(model, profile)};
        if (!(SF_RESERVE(runtime->reals, runtime->real_capacity, place + 1) ||
              sf_no_memory(error)) ||
            !capture_graphs(runtime, capturer, model, profile, &fresh, error))
            return NULL;
        runtime->reals[runtime->real_count++] = fresh;
    }
    real_model *real = &runtime->reals[place];
    if (real->profile.stage_count > 0) return real;
    if (!sf_gpu_profile(runtime->backend, real->capture.replicas[0].graph, &real->profile, error)) {
        sf_profile_free(&real->profile);
        return NULL;
    }
    real->profile.weights_bytes = real->capture.weights_bytes;
    real->profile.replica_bytes = real->capture.replica_bytes;
    return real;
}

static bool supply_model(sf_runtime *runtime, const sf_setup *setup, sf_model *model,
                         sf_error *error) {
    const sf_token_engine *engine = NULL;
    for (int32_t i = 0; i < model->profile_count; i++) {
        const real_model *real = capture(runtime, &setup->request->capturer, model, i, error);
        if (!real) return sf_workload_blame_code(&setup->workload, model, error);
        sf_model_supply(model, i, &real->profile);
        sf_gpu_capture graphs = real->capture;
        engine = graphs.engine;
        graphs.model = model->name;
        graphs.profile_index = i;
        if (!sf_gpu_supply(runtime->backend, &graphs, error))
            return sf_fail_at(error, "model \"%.200s\"", model->name);
    }
    return !model->tokens || sf_workload_take_engine(&setup->workload, model, engine, error);
}

// Each GPU has jitter of its own.
sf_backend *sf_simulator_open(const sf_setup *setup, int32_t gpu_index, sf_backend *sibling,
                              sf_error *error) {
    int64_t seed = setup->workload.seed;
    if (gpu_index > 0)
        seed = (int64_t)sf_hash_integer(sf_hash_integer(SF_HASH_START, seed), gpu_index);
    return sf_sim_open(&(sf_sim_config){&setup->device, (int32_t)setup->machine.connections,
                                        .seed = seed, .choices = &setup->sim, .sibling = sibling},
                       error);
}

static sf_backend *open_backend(const sf_setup *setup, const sf_device *device,
                                const sf_warnings *warnings, sf_error *error) {
    if (setup->request->backend == SF_BACKEND_GPU)
        return sf_gpu_open(
            &(sf_gpu_config){device, (int32_t)setup->machine.connections, .choices = &setup->gpu},
            warnings, error);
    sf_gpu_set used = sf_workload_gpus(&setup->workload);
    int32_t first = 0;
    while (first + 1 < setup->workload.gpus && !sf_gpu_set_has(&used, first)) first++;
    return sf_simulator_open(setup, first, NULL, error);
}

sf_runtime *sf_runtime_open(const sf_setup *setup, const sf_warnings *warnings, sf_error *error) {
    sf_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        sf_no_memory(error);
        return NULL;
    }
    runtime->device = setup->device;
    runtime->backend = open_backend(setup, &runtime->device, warnings, error);
    if (runtime->backend) return runtime;
    sf_runtime_close(runtime);
    return NULL;
}

bool sf_runtime_load(sf_runtime *runtime, sf_setup *setup, sf_error *error) {
    sf_workload *workload = &setup->workload;
    bool captured = false;
    // Token models come last, since a KV pool may take the memory that the others leave.
    for (int last = 0; last < 2; last++)
        for (int32_t i = 0; i < workload->model_count; i++) {
            sf_model *model = &workload->models[i];
            if (!model->supplied || (model->tokens != NULL) != last) continue;
            if (!supply_model(runtime, setup, model, error)) return false;
            captured = true;
        }
    if (captured && !(sf_workload_adapt(workload, &setup->device, NULL, error) &&
                      sf_workload_check(workload, &setup->device, error)))
        return false;
    if (!sf_identify(setup, error)) return false;
    setup->identity = sf_hash_text(setup->identity, runtime->backend->gpu);
    return true;
}

const sf_gpu_capture *sf_runtime_capture(const sf_runtime *runtime, const sf_model *model,
                                         int32_t profile) {
    for (size_t i = 0; i < runtime->real_count; i++)
        if (runtime->reals[i].source == source_of(model, profile))
            return &runtime->reals[i].capture;
    return NULL;
}

sf_backend *sf_runtime_backend(const sf_runtime *runtime) {
    return runtime->backend;
}

void sf_runtime_close(sf_runtime *runtime) {
    if (runtime->backend) runtime->backend->ops->close(runtime->backend);
    for (size_t i = 0; i < runtime->real_count; i++) {
        if (runtime->reals[i].plugin) sf_gpu_plugin_close(runtime->reals[i].plugin);
        sf_profile_free(&runtime->reals[i].profile);
    }
    free(runtime->reals);
    free(runtime);
}

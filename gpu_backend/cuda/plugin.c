// Loads a user's CUDA code, and captures each of its replicas at each batch size.
#include "base/text.h"
#include "gpu_backend/captured.h"
#include "gpu_backend/cuda/driver.h"

#include <dlfcn.h>
#include <sofrito/plugin.h>
#include <stdlib.h>
#include <string.h>

typedef struct instance {
    sf_plugin_replica replica;
    sf_gpu_buffer inputs[SF_PLUGIN_MAX_BUFFERS], outputs[SF_PLUGIN_MAX_BUFFERS];
} instance;

struct sf_gpu_plugin {
    sf_plugin code;
    CUstream stream;
    char *model;
    instance *instances;
    int32_t instance_count;   // those whose setup was called
    sf_gpu_replica *replicas; // by profile, then replica
    size_t graph_count;
    sf_gpu_capture *captures; // by profile
};

// It is never unloaded: the CUDA runtime inside it has exit handlers.
static bool load(const char *path, sf_plugin *code, sf_error *error) {
    char *file = sf_format("%s%s", strchr(path, '/') ? "" : "./", path);
    if (!file) return sf_no_memory(error);
    void *library = dlopen(file, RTLD_NOW);
    free(file);
    if (!library)
        return sf_bad_input(
            error, "cannot load it (%s); build it with nvcc -shared -Xcompiler -fPIC", dlerror());
    const sf_plugin *found = dlsym(library, "sofrito_plugin");
    if (found && found->version > SF_PLUGIN_VERSION)
        return sf_bad_input(error, "it was built for a newer Sofrito; build it again with this "
                                   "one's <sofrito/plugin.h>");
    if (found)
        memcpy(code, found, found->version < 2 ? offsetof(sf_plugin, setup_batch) : sizeof *code);
    return (code->setup_batch ? code->enqueue_batch != NULL : code->setup && code->enqueue) ||
           sf_bad_input(error, "it is no plug-in; end its source with SF_PLUGIN(setup, enqueue, "
                               "teardown) from <sofrito/plugin.h>");
}

static int32_t list_buffers(const sf_plugin_buffer *given, sf_gpu_buffer *buffers) {
    int32_t count = 0;
    for (; count < SF_PLUGIN_MAX_BUFFERS && given[count].address; count++)
        buffers[count] = (sf_gpu_buffer){given[count].address, (int64_t)given[count].bytes};
    return count;
}

// Sets up one more replica, and describes its buffers.
static bool set_up(sf_gpu_plugin *plugin, int32_t max_batch, sf_gpu_replica *buffers,
                   sf_error *error) {
    int32_t index = plugin->instance_count++;
    instance *one = &plugin->instances[index];
    const char *failure = plugin->code.setup_batch
                              ? plugin->code.setup_batch(&one->replica, max_batch)
                              : plugin->code.setup(&one->replica);
    if (failure && index > 0)
        return sf_fail(error, "setup failed for replica %d: %s; only %d fit, so set replicas = %d",
                       index + 1, failure, index, index);
    if (failure && max_batch > 1)
        return sf_fail(error, "setup failed for batches of %d: %s; try a lower max_batch",
                       max_batch, failure);
    if (failure) return sf_fail(error, "setup failed: %s", failure);
    *buffers = (sf_gpu_replica){
        .inputs = one->inputs,
        .outputs = one->outputs,
        .input_count = list_buffers(one->replica.inputs, one->inputs),
        .output_count = list_buffers(one->replica.outputs, one->outputs),
    };
    return sf_cuda_synchronize(error);
}

// On the replica that was set up last.
static const char *enqueue(sf_gpu_plugin *plugin, int32_t jobs) {
    sf_plugin_replica *replica = &plugin->instances[plugin->instance_count - 1].replica;
    return plugin->code.setup_batch ? plugin->code.enqueue_batch(replica, jobs, plugin->stream)
                                    : plugin->code.enqueue(replica, plugin->stream);
}

// Libraries load code and pick algorithms at their first call, which a capture forbids.
static bool warm_up(sf_gpu_plugin *plugin, int32_t jobs, sf_error *error) {
    const char *failure = enqueue(plugin, jobs);
    if (failure) return sf_fail(error, "enqueue failed: %s", failure);
    return sf_cuda_synchronize(error) || sf_fail_at(error, "its job failed on the GPU");
}

static bool capture(sf_gpu_plugin *plugin, int32_t jobs, sf_gpu_replica *replica, sf_error *error) {
    if (!SF_CU(error, cuStreamBeginCapture, plugin->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    const char *failure = enqueue(plugin, jobs);
    CUgraph graph = NULL;
    bool ended = SF_CU(error, cuStreamEndCapture, plugin->stream, &graph);
    replica->graph = graph;
    if (ended && !failure) return true;
    return sf_bad_input(error,
                        "its job cannot be captured: %s; enqueue must use the stream that it is "
                        "given, and neither allocate nor synchronise",
                        failure ? failure : error->message);
}

static bool add_replica(sf_gpu_plugin *plugin, const sf_gpu_plugin_config *config,
                        sf_error *error) {
    int32_t index = plugin->instance_count, last = config->profile_count - 1;
    sf_gpu_replica buffers;
    if (!set_up(plugin, config->batch_sizes[last], &buffers, error)) return false;
    for (int32_t profile = last; profile >= 0; profile--) {
        int32_t jobs = config->batch_sizes[profile];
        sf_gpu_replica *replica = &plugin->replicas[(ptrdiff_t)profile * config->replicas + index];
        *replica = buffers;
        if (!warm_up(plugin, jobs, error) || !capture(plugin, jobs, replica, error))
            return jobs > 1 && sf_fail_at(error, "a batch of %d", jobs);
    }
    return true;
}

static bool allocate(sf_gpu_plugin *plugin, const sf_gpu_plugin_config *config) {
    size_t profiles = (size_t)config->profile_count, replicas = (size_t)config->replicas;
    plugin->model = strdup(config->model);
    plugin->instances = calloc(replicas, sizeof *plugin->instances);
    plugin->replicas = calloc(profiles * replicas, sizeof *plugin->replicas);
    plugin->captures = calloc(profiles, sizeof *plugin->captures);
    if (!plugin->model || !plugin->instances || !plugin->replicas || !plugin->captures)
        return false;
    plugin->graph_count = profiles * replicas;
    for (size_t i = 0; i < profiles; i++)
        plugin->captures[i] = (sf_gpu_capture){plugin->model, (int32_t)i,
                                               &plugin->replicas[i * replicas], config->replicas};
    return true;
}

static bool fill(sf_gpu_plugin *plugin, sf_gpu_plugin_config config, sf_error *error) {
    static const int32_t one_job = 1;
    if (!config.batch_sizes) {
        config.batch_sizes = &one_job;
        config.profile_count = 1;
    }
    if (!allocate(plugin, &config)) return sf_no_memory(error);
    if (!sf_cuda_start(0, error) || !load(config.path, &plugin->code, error) ||
        !SF_CU(error, cuStreamCreateWithPriority, &plugin->stream, CU_STREAM_NON_BLOCKING, 0))
        return false;
    if (config.batch_sizes[config.profile_count - 1] > 1 && !plugin->code.setup_batch)
        return sf_bad_input(error, "it takes one job at a time; remove max_batch, or build it with "
                                   "SF_BATCHED_PLUGIN from <sofrito/plugin.h>");
    while (plugin->instance_count < config.replicas)
        if (!add_replica(plugin, &config, error)) return false;
    return true;
}

sf_gpu_plugin *sf_gpu_plugin_open(const sf_gpu_plugin_config *config, sf_error *error) {
    sf_gpu_plugin *plugin = calloc(1, sizeof *plugin);
    if (plugin ? fill(plugin, *config, error) : sf_no_memory(error)) return plugin;
    sf_error_prefix(error, "model \"%s\": %s", config->model, config->path);
    sf_gpu_plugin_close(plugin);
    return NULL;
}

const sf_gpu_capture *sf_gpu_plugin_capture(const sf_gpu_plugin *plugin, int32_t profile) {
    return &plugin->captures[profile];
}

void sf_gpu_plugin_close(sf_gpu_plugin *plugin) {
    if (!plugin) return;
    for (size_t i = 0; !sf_cuda.stuck && i < plugin->graph_count; i++)
        if (plugin->replicas[i].graph) sf_cuda.cuGraphDestroy(plugin->replicas[i].graph);
    for (int32_t i = 0; !sf_cuda.stuck && plugin->code.teardown && i < plugin->instance_count; i++)
        plugin->code.teardown(&plugin->instances[i].replica);
    if (plugin->stream) sf_cuda.cuStreamDestroy(plugin->stream);
    free(plugin->instances);
    free(plugin->replicas);
    free(plugin->captures);
    free(plugin->model);
    free(plugin);
}

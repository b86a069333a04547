#include "gpu_backend/cuda/green.h"

#include "base/array.h"

#include <stdlib.h>

// The GPU's SMs as the driver divides them: the smallest groups that it can make, all of one size,
// and a remainder that can only be given whole.
typedef struct division {
    CUdevResource *groups, *chosen, remainder;
    unsigned count, taken;
} division;

static bool divide(division *d, sf_error *error) {
    CUdevResource all;
    if (!SF_CU(error, cuDeviceGetDevResource, sf_cuda.device, &all, CU_DEV_RESOURCE_TYPE_SM))
        return false;
    d->count = all.sm.smCount;
    d->groups = calloc(d->count + 1, sizeof *d->groups);
    d->chosen = calloc(d->count + 1, sizeof *d->chosen);
    if (!d->groups || !d->chosen) return sf_no_memory(error);
    return SF_CU(error, cuDevSmResourceSplitByCount, d->groups, &d->count, &all, &d->remainder, 0,
                 1);
}

// The remainder goes to a partition that the groups that are left cannot make up exactly.
static unsigned choose(division *d, int32_t wanted, int32_t *sms) {
    unsigned count = 0, unit = d->groups[0].sm.smCount, need = (unsigned)wanted;
    bool exact = unit > 0 && need % unit == 0 && need / unit <= d->count - d->taken;
    if (!exact && d->remainder.sm.smCount > 0) {
        d->chosen[count++] = d->remainder;
        *sms = (int32_t)d->remainder.sm.smCount;
        d->remainder = (CUdevResource){0};
    }
    for (; *sms < wanted && d->taken < d->count; *sms += (int32_t)unit)
        d->chosen[count++] = d->groups[d->taken++];
    return count;
}

static bool create(sf_green *green, division *d, const sf_partition *partition, sf_error *error) {
    unsigned count = choose(d, partition->sms, &green->sms);
    if (green->sms < partition->sms)
        return sf_bad_input(error,
                            "it needs %d SMs, but this GPU has only %d left, as its driver hands "
                            "them out in %u groups of %u and one remainder; ask for fewer, or "
                            "choose a --device that matches the GPU",
                            partition->sms, green->sms, d->count, d->groups[0].sm.smCount);
    CUdevResourceDesc description;
    return SF_CU(error, cuDevResourceGenerateDesc, &description, d->chosen, count) &&
           SF_CU(error, cuGreenCtxCreate, &green->handle, description, sf_cuda.device,
                 CU_GREEN_CTX_DEFAULT_STREAM) &&
           SF_CU(error, cuCtxFromGreenCtx, &green->context, green->handle) &&
           sf_green_create_stream(green, 0, &green->stream, error);
}

bool sf_greens_open(sf_greens *greens, const sf_partition *partitions, int32_t count,
                    sf_error *error) {
    if (count == 0) return true;
    if (!sf_cuda.has_green_contexts)
        return sf_bad_input(error,
                            "partition \"%s\": this CUDA driver has no green contexts; use "
                            "--backend sim, or install NVIDIA driver 555 or later",
                            partitions[0].name);
    greens->items = calloc((size_t)count, sizeof *greens->items);
    if (!greens->items) return sf_no_memory(error);
    greens->count = count;
    division d = {0};
    bool opened = divide(&d, error);
    for (int32_t i = 0; opened && i < count; i++)
        opened = create(&greens->items[i], &d, &partitions[i], error) ||
                 sf_fail_at(error, "partition \"%s\"", partitions[i].name);
    free(d.groups);
    free(d.chosen);
    return opened;
}

bool sf_green_create_stream(const sf_green *green, int priority, CUstream *stream,
                            sf_error *error) {
    if (!green)
        return SF_CU(error, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, priority);
    return SF_CU(error, cuGreenCtxStreamCreate, stream, green->handle, CU_STREAM_NON_BLOCKING,
                 priority);
}

static const CUlaunchAttributeValue *attribute(const sf_node *node, CUlaunchAttributeID id) {
    for (unsigned i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].id == id) return &node->attributes[i].value;
    return NULL;
}

static bool check_cooperative(const sf_green *green, const sf_node *node, sf_error *error) {
    if (!attribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)) return true;
    int blocks_per_sm;
    if (!SF_CU(error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
               node->kernel.func, sf_node_threads(node), node->kernel.sharedMemBytes))
        return false;
    int64_t room = (int64_t)blocks_per_sm * green->sms;
    return sf_node_blocks(node) <= room ||
           sf_bad_input(error,
                        "it is cooperative, so its %lld blocks must run at once, but %d SMs hold "
                        "%lld; give the model more SMs, or no partition",
                        (long long)sf_node_blocks(node), green->sms, (long long)room);
}

static bool check_clusters(const sf_green *green, const sf_node *node, sf_error *error) {
    const CUlaunchAttributeValue *value = attribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    if (!value) return true;
    CUlaunchConfig config = sf_node_launch_config(node, green->stream);
    int clusters = 0;
    CUresult result = sf_cuda.cuOccupancyMaxActiveClusters(&clusters, node->kernel.func, &config);
    if (result != CUDA_ERROR_INVALID_CLUSTER_SIZE &&
        !sf_cuda_check(result, "cuOccupancyMaxActiveClusters", error))
        return false;
    return clusters > 0 ||
           sf_bad_input(error,
                        "a partition of %d SMs has no room for its cluster of %u blocks; give the "
                        "model no partition",
                        green->sms,
                        value->clusterDim.x * value->clusterDim.y * value->clusterDim.z);
}

bool sf_green_check_graph(const sf_green *green, const sf_graph *graph, sf_error *error) {
    for (int32_t i = 0; green && i < graph->node_count; i++) {
        const sf_node *node = &graph->nodes[i];
        if (check_cooperative(green, node, error) && check_clusters(green, node, error)) continue;
        char *name = sf_node_name(node, &(sf_error){0});
        sf_error_prefix(error, "stage %d, kernel %.200s", i, name ? name : "?");
        free(name);
        return false;
    }
    return true;
}

void sf_greens_close(sf_greens *greens) {
    for (int32_t i = 0; i < greens->count && !sf_cuda.stuck; i++) {
        if (greens->items[i].stream) sf_cuda.cuStreamDestroy(greens->items[i].stream);
        if (greens->items[i].handle) sf_cuda.cuGreenCtxDestroy(greens->items[i].handle);
    }
    free(greens->items);
    *greens = (sf_greens){0};
}

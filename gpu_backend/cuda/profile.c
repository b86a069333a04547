#include "gpu_backend/cuda/profile.h"

#include "gpu_backend/cuda/kept.h"
#include "gpu_backend/cuda/timing.h"

#include <stdlib.h>
#include <string.h>

static bool describe_kernel(const sf_node *node, sf_stage *stage, sf_error *error) {
    const CUDA_KERNEL_NODE_PARAMS *kernel = &node->kernel;
    int static_bytes;
    if (!SF_CU(error, cuFuncGetAttribute, &stage->registers, CU_FUNC_ATTRIBUTE_NUM_REGS,
               kernel->func) ||
        !SF_CU(error, cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
               kernel->func))
        return false;
    stage->blocks = sf_node_blocks(node);
    stage->threads = sf_node_threads(node);
    stage->shared_bytes = static_bytes + (int32_t)kernel->sharedMemBytes;
    return true;
}

static bool is_on_host(CUmemorytype type, CUdeviceptr address) {
    if (type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_ARRAY)
        return type == CU_MEMORYTYPE_HOST;
    // The driver knows nothing of pageable memory.
    return sf_cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
               CUDA_SUCCESS ||
           type == CU_MEMORYTYPE_HOST;
}

static void describe_copy(const CUDA_MEMCPY3D *copy, sf_stage *stage) {
    stage->bytes = (int64_t)(copy->WidthInBytes * copy->Height * copy->Depth);
    stage->direction = is_on_host(copy->srcMemoryType, copy->srcDevice)   ? SF_HOST_TO_DEVICE
                       : is_on_host(copy->dstMemoryType, copy->dstDevice) ? SF_DEVICE_TO_HOST
                                                                          : SF_DEVICE_TO_DEVICE;
}

static bool add_stage(sf_profile *profile, const sf_node *node, const sf_node_times *times,
                      sf_error *error) {
    sf_stage stage = {.kind = node->kind, .duration_ns = times->alone_ns};
    if (times->confined.count > 0) stage.confined = &times->confined;
    if (node->kind == SF_KERNEL && !describe_kernel(node, &stage, error)) return false;
    if (node->kind == SF_COPY) describe_copy(&node->copy, &stage);
    if (node->kind == SF_MEMSET)
        stage.bytes = (int64_t)(node->fill.width * node->fill.elementSize * node->fill.height);
    char *name = sf_node_name(node, error);
    stage.name = name;
    bool added = name && sf_profile_add(profile, &stage, error);
    free(name);
    return added;
}

static bool add_stages(sf_profile *profile, sf_graph *graph, const sf_cuda_card *card,
                       bool confined, sf_error *error) {
    sf_node_times *times = calloc((size_t)graph->node_count, sizeof *times);
    if (!times) return sf_no_memory(error);
    bool added = sf_time_nodes(graph, card, confined, times, error);
    for (int32_t i = 0; added && i < graph->node_count; i++)
        added = add_stage(profile, &graph->nodes[i], &times[i], error);
    free(times);
    return added;
}

static bool measure(CUgraph graph, bool confined, sf_profile *profile, sf_error *error) {
    sf_graph nodes = {0};
    sf_cuda_card card;
    bool made = sf_cuda_start(0, error) && sf_cuda_card_read(&card, error) &&
                sf_graph_read(graph, &nodes, error) &&
                add_stages(profile, &nodes, &card, confined, error) &&
                ((profile->recorded_on = strdup(card.name)) || sf_no_memory(error));
    if (!made) sf_profile_free(profile);
    sf_graph_free(&nodes);
    return made;
}

static bool copy_profile(sf_profile *to, const sf_profile *from, sf_error *error) {
    bool copied = (to->recorded_on = strdup(from->recorded_on)) || sf_no_memory(error);
    for (int32_t i = 0; copied && i < from->stage_count; i++)
        copied = sf_profile_add(to, &from->stages[i], error);
    if (!copied) sf_profile_free(to);
    return copied;
}

bool sf_graph_profile(CUgraph graph, bool confined, sf_profile *profile, sf_error *error) {
    sf_kept *kept = sf_kept_find(graph);
    if (!kept) return measure(graph, confined, profile, error);
    if (kept->confined != confined) sf_profile_free(&kept->profile);
    kept->confined = confined;
    return (kept->profile.stage_count > 0 || measure(graph, confined, &kept->profile, error)) &&
           copy_profile(profile, &kept->profile, error);
}

// A captured graph's profile: shapes from its nodes, durations from CUPTI.
#include "base/array.h"
#include "gpu_backend/captured.h"
#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/tracer.h"

#include <stdlib.h>
#include <string.h>

// The first passes warm the caches and raise the clocks.
enum { WARM_PASSES = 4, TIMED_PASSES = 7 };

static bool run_passes(const sf_graph *graph, sf_error *error) {
    sf_gpu_slice whole = {0};
    bool ran =
        sf_gpu_slice_build(&whole, graph, (sf_cut){0, graph->node_count}, SF_ONE_COPY, error);
    for (int pass = 0; ran && pass < WARM_PASSES; pass++)
        ran = sf_gpu_slice_launch(&whole, (sf_target){0}, error);
    for (int pass = 0; ran && pass < TIMED_PASSES; pass++)
        ran = sf_tracer_launch(&whole, (sf_target){0}, (uint64_t)pass, error);
    ran = ran && sf_cuda_synchronize(error);
    sf_gpu_slice_free(&whole);
    return ran;
}

// As a chain, so that no node's time includes another's.
static bool time_nodes(sf_graph *graph, sf_spans *spans, sf_error *error) {
    if (!sf_graph_chain(graph, error) || !sf_cuda_synchronize(error) || !sf_tracer_start(error))
        return false;
    bool ran = run_passes(graph, error);
    if (!sf_tracer_stop(spans, ran ? error : &(sf_error){0}) || !ran) return false;
    return spans->count == (size_t)graph->node_count * TIMED_PASSES ||
           sf_fail(error, "CUPTI timed %zu of %zu stages; is another profiler attached?",
                   spans->count, (size_t)graph->node_count * TIMED_PASSES);
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median_ns(const sf_spans *spans, int32_t node) {
    int64_t times[TIMED_PASSES];
    for (size_t pass = 0; pass < TIMED_PASSES; pass++) {
        const sf_span *span = &spans->items[pass * (spans->count / TIMED_PASSES) + (size_t)node];
        times[pass] = span->end_ns - span->start_ns;
    }
    qsort(times, TIMED_PASSES, sizeof *times, compare_times);
    return times[TIMED_PASSES / 2];
}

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

static bool add_stage(sf_profile *profile, const sf_node *node, int64_t duration_ns,
                      sf_error *error) {
    sf_stage stage = {.kind = node->kind, .duration_ns = duration_ns};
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

bool sf_gpu_profile(void *graph, sf_profile *profile, sf_error *error) {
    sf_graph nodes = {0};
    sf_spans spans = {0};
    sf_cuda_card card;
    bool made = sf_cuda_start(0, error) && sf_cuda_card_read(&card, error) &&
                sf_graph_read(graph, &nodes, error) && time_nodes(&nodes, &spans, error);
    for (int32_t i = 0; made && i < nodes.node_count; i++)
        made = add_stage(profile, &nodes.nodes[i], median_ns(&spans, i), error);
    made = made && ((profile->recorded_on = strdup(card.name)) || sf_no_memory(error));
    if (!made) sf_profile_free(profile);
    free(spans.items);
    sf_graph_free(&nodes);
    return made;
}

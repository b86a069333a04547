#include "gpu_backend/cuda/stand_in.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

typedef struct sf_stand_in_call {
    CUfunction function;
    sf_stand_in_args args;
    void *parameters[1];
} call;

// Some traces give no size.
static size_t stage_bytes(const sf_stage *stage) {
    return (size_t)sf_max(stage->bytes, 1);
}

void sf_copy_pool_include(sf_copy_pool *pool, const sf_profile *profile) {
    for (int32_t i = 0; i < profile->stage_count; i++) {
        const sf_stage *stage = &profile->stages[i];
        if (stage->kind == SF_KERNEL) continue;
        size_t bytes = stage_bytes(stage);
        bool crosses = stage->kind == SF_COPY && stage->direction != SF_DEVICE_TO_DEVICE;
        if (bytes > pool->device_bytes) pool->device_bytes = bytes;
        if (crosses && bytes > pool->host_bytes) pool->host_bytes = bytes;
    }
}

bool sf_copy_pool_open(sf_copy_pool *pool, sf_error *error) {
    if (pool->device_bytes == 0) return true;
    return (sf_cuda_allocate(&pool->source, pool->device_bytes, error) &&
            sf_cuda_allocate(&pool->target, pool->device_bytes, error) &&
            (pool->host_bytes == 0 || (pool->host = sf_cuda_pin(pool->host_bytes, error)))) ||
           sf_fail_at(error, "for the profiles' largest copy");
}

void sf_copy_pool_close(sf_copy_pool *pool) {
    sf_cuda_free(pool->source);
    sf_cuda_free(pool->target);
    sf_cuda_unpin(pool->host);
    *pool = (sf_copy_pool){0};
}

static size_t trace_bytes(const sf_stage *stage) {
    return stage->block_trace_ns ? (size_t)stage->blocks * sizeof *stage->block_trace_ns : 0;
}

static bool upload_traces(sf_stand_in *stand_in, sf_error *error) {
    const sf_profile *profile = stand_in->profile;
    size_t bytes = 0;
    for (int32_t i = 0; i < profile->stage_count; i++) bytes += trace_bytes(&profile->stages[i]);
    if (bytes > 0 && !sf_cuda_allocate(&stand_in->block_traces, bytes, error)) return false;
    CUdeviceptr next = stand_in->block_traces;
    for (int32_t i = 0; i < profile->stage_count; i++) {
        const sf_stage *stage = &profile->stages[i];
        if (!stage->block_trace_ns) continue;
        if (!SF_CU(error, cuMemcpy, next, sf_cuda_address(stage->block_trace_ns),
                   trace_bytes(stage)))
            return false;
        stand_in->calls[i].args.block_trace = next;
        next += trace_bytes(stage);
    }
    return true;
}

// Fills in the first replica's calls.
static bool plan_calls(sf_stand_in *stand_in, const sf_stand_in_kit *kit, sf_error *error) {
    int64_t stamps = 0;
    for (int32_t i = 0; i < stand_in->profile->stage_count; i++) {
        const sf_stage *stage = &stand_in->profile->stages[i];
        int64_t alone_ns = sf_stage_alone_ns(kit->device, stage);
        stand_in->whole_ns += alone_ns + stand_in->gap_ns;
        if (stage->kind != SF_KERNEL) continue;
        call *one = &stand_in->calls[i];
        if (!sf_kernels_stand_in(kit->kernels, stage, &one->function, error))
            return sf_fail_at(error, "stage %d", i);
        one->args.block_ns = (uint64_t)sf_stand_in_spin_ns(kit->device, stage);
        one->args.stretch = stand_in->stretch;
        stand_in->spinning_ns += stage->block_trace_ns ? alone_ns
                                                       : (int64_t)one->args.block_ns *
                                                             sf_kernel_waves(kit->device, stage);
        one->args.first_stamp = (uint64_t)stamps;
        one->args.stamp_each_block = kit->log_level == SF_LOG_BLOCKS;
        stamps += sf_stage_stamps(stage, kit->log_level);
    }
    return upload_traces(stand_in, error);
}

bool sf_stand_in_open(sf_stand_in *stand_in, const sf_stand_in_kit *kit, const sf_program *program,
                      sf_error *error) {
    size_t stages = (size_t)program->profile->stage_count, replicas = (size_t)program->replicas;
    stand_in->profile = program->profile;
    stand_in->calls = calloc(stages * replicas, sizeof *stand_in->calls);
    if (!stand_in->calls) return sf_no_memory(error);
    bool stamps = kit->log_level >= SF_LOG_KERNELS;
    stand_in->gap_ns = kit->device->graph_gap_ns;
    if ((program->stretched && !sf_cuda_allocate(&stand_in->stretch, sizeof(uint32_t), error)) ||
        !plan_calls(stand_in, kit, error) ||
        (stamps && !sf_cuda_allocate(&stand_in->cursors, replicas * sizeof(CUdeviceptr), error)))
        return false;
    for (size_t i = 0; i < stages * replicas; i++) {
        call *one = &stand_in->calls[i];
        *one = stand_in->calls[i % stages];
        one->args.cursor = stamps ? sf_stand_in_cursor(stand_in, (int32_t)(i / stages)) : 0;
        one->parameters[0] = &one->args;
    }
    return true;
}

static CUDA_KERNEL_NODE_PARAMS kernel_for(const sf_stage *stage, call *one) {
    return (CUDA_KERNEL_NODE_PARAMS){
        .func = one->function,
        .gridDimX = (unsigned)stage->blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = (unsigned)stage->threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = (unsigned)stage->shared_bytes,
        .kernelParams = one->parameters,
    };
}

static CUDA_MEMCPY3D copy_for(const sf_stage *stage, const sf_copy_pool *pool) {
    bool up = stage->direction == SF_HOST_TO_DEVICE, down = stage->direction == SF_DEVICE_TO_HOST;
    return (CUDA_MEMCPY3D){
        .srcMemoryType = up ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = up ? pool->host : NULL,
        .srcDevice = up ? 0 : pool->source,
        .dstMemoryType = down ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = down ? pool->host : NULL,
        .dstDevice = down ? 0 : pool->target,
        .WidthInBytes = stage_bytes(stage),
        .Height = 1,
        .Depth = 1,
    };
}

bool sf_stand_in_graph(const sf_stand_in *stand_in, const sf_stand_in_kit *kit, int32_t replica,
                       sf_graph *graph, sf_error *error) {
    int32_t count = stand_in->profile->stage_count;
    graph->nodes = calloc((size_t)count, sizeof *graph->nodes);
    if (!graph->nodes) return sf_no_memory(error);
    graph->node_count = count;
    call *calls = &stand_in->calls[(size_t)replica * (size_t)count];
    for (int32_t i = 0; i < count; i++) {
        const sf_stage *stage = &stand_in->profile->stages[i];
        sf_node *node = &graph->nodes[i];
        node->kind = stage->kind;
        if (stage->kind == SF_KERNEL) node->kernel = kernel_for(stage, &calls[i]);
        if (stage->kind == SF_COPY) node->copy = copy_for(stage, kit->pool);
        if (stage->kind == SF_MEMSET)
            node->fill = (CUDA_MEMSET_NODE_PARAMS){.dst = kit->pool->target,
                                                   .elementSize = 1,
                                                   .width = stage_bytes(stage),
                                                   .height = 1};
    }
    return sf_graph_chain(graph, error);
}

// Only the blocks' spinning can be stretched, so it makes up for the rest.
bool sf_stand_in_stretch(const sf_stand_in *stand_in, sf_cut cut, int64_t cut_ns,
                         int64_t duration_ns, CUstream stream, sf_error *error) {
    double ratio = (double)duration_ns / (double)sf_max(cut_ns + cut.stages * stand_in->gap_ns, 1);
    double factor =
        1 + (ratio - 1) * (double)stand_in->whole_ns / (double)sf_max(stand_in->spinning_ns, 1);
    uint32_t word = (uint32_t)fmin(fmax(factor, 0) * SF_UNSTRETCHED + 0.5, UINT32_MAX);
    return SF_CU(error, cuStreamWriteValue32, stream, stand_in->stretch, word, 0);
}

sf_own_signal *sf_stand_in_signal(const sf_stand_in *stand_in, int32_t replica, int32_t stage) {
    return &stand_in->calls[(ptrdiff_t)replica * stand_in->profile->stage_count + stage]
                .args.signal;
}

void sf_stand_in_free(sf_stand_in *stand_in) {
    free(stand_in->calls);
    sf_cuda_free(stand_in->block_traces);
    sf_cuda_free(stand_in->cursors);
    sf_cuda_free(stand_in->stretch);
    *stand_in = (sf_stand_in){0};
}

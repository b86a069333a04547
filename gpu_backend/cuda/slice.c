#include "gpu_backend/cuda/slice.h"

#include "base/array.h"

#include <stdlib.h>

static bool add_node(CUgraph part, const sf_node *node, CUgraphNode *handle, sf_error *error) {
    if (node->kind == SF_COPY)
        return SF_CU(error, cuGraphAddMemcpyNode, handle, part, NULL, 0, &node->copy,
                     sf_cuda.context);
    if (node->kind == SF_MEMSET)
        return SF_CU(error, cuGraphAddMemsetNode, handle, part, NULL, 0, &node->fill,
                     sf_cuda.context);
    if (!SF_CU(error, cuGraphAddKernelNode, handle, part, NULL, 0, &node->kernel)) return false;
    for (unsigned i = 0; i < node->attribute_count; i++)
        if (!SF_CU(error, cuGraphKernelNodeSetAttribute, *handle, node->attributes[i].id,
                   &node->attributes[i].value))
            return false;
    return true;
}

static bool add_nodes(CUgraph part, const sf_graph *graph, sf_cut cut, CUgraphNode *handles,
                      sf_error *error) {
    for (int32_t i = 0; i < cut.stages; i++) {
        const sf_node *node = &graph->nodes[cut.first_stage + i];
        if (!add_node(part, node, &handles[i], error))
            return sf_fail_at(error, "stage %d", cut.first_stage + i);
        for (size_t e = 0; e < node->edge_count; e++) {
            const sf_edge *edge = &graph->edges[node->first_edge + e];
            if (edge->from >= cut.first_stage &&
                !SF_CU(error, cuGraphAddDependencies_v2, part,
                       &handles[edge->from - cut.first_stage], &handles[i], &edge->data, 1))
                return false;
        }
    }
    return true;
}

// Without the flag USE_NODE_PRIORITY, a graph takes its stream's priority.
static bool instantiate(sf_gpu_slice *slice, CUgraph part, const sf_uploads *uploads,
                        sf_error *error) {
    for (int32_t i = 0; i < uploads->count; i++) {
        if (!SF_CU(error, cuGraphInstantiateWithFlags, &slice->copies[i], part, 0)) return false;
        slice->copy_count++;
        if (!SF_CU(error, cuGraphUpload, slice->copies[i], uploads->streams[i])) return false;
    }
    return true;
}

bool sf_gpu_slice_build(sf_gpu_slice *slice, const sf_graph *graph, sf_cut cut,
                        const sf_uploads *uploads, sf_error *error) {
    const sf_node *first = &graph->nodes[cut.first_stage];
    if (cut.stages == 1 && first->kind == SF_KERNEL) {
        slice->kernel = first;
        return true;
    }
    CUgraphNode *handles = calloc((size_t)cut.stages, sizeof *handles);
    if (!handles) return sf_no_memory(error);
    CUgraph part = NULL;
    bool built = SF_CU(error, cuGraphCreate, &part, 0) &&
                 add_nodes(part, graph, cut, handles, error) &&
                 instantiate(slice, part, uploads, error);
    if (part) sf_cuda.cuGraphDestroy(part);
    free(handles);
    return built;
}

bool sf_gpu_slice_launch(const sf_gpu_slice *slice, sf_target target, sf_error *error) {
    if (!slice->kernel)
        return SF_CU(error, cuGraphLaunch,
                     slice->copies[sf_min(target.priority, slice->copy_count - 1)], target.handle);
    const CUDA_KERNEL_NODE_PARAMS *kernel = &slice->kernel->kernel;
    CUlaunchConfig config = {
        .gridDimX = kernel->gridDimX,
        .gridDimY = kernel->gridDimY,
        .gridDimZ = kernel->gridDimZ,
        .blockDimX = kernel->blockDimX,
        .blockDimY = kernel->blockDimY,
        .blockDimZ = kernel->blockDimZ,
        .sharedMemBytes = kernel->sharedMemBytes,
        .hStream = target.handle,
        .attrs = slice->kernel->attributes,
        .numAttrs = slice->kernel->attribute_count,
    };
    return SF_CU(error, cuLaunchKernelEx, &config, kernel->func, kernel->kernelParams,
                 kernel->extra);
}

void sf_gpu_slice_free(sf_gpu_slice *slice) {
    for (int32_t i = 0; i < slice->copy_count && !sf_cuda.stuck; i++)
        sf_cuda.cuGraphExecDestroy(slice->copies[i]);
    *slice = (sf_gpu_slice){0};
}

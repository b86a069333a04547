#include "gpu_backend/cuda/slice.h"

#include "base/array.h"

#include <stdlib.h>

static bool launch_kernel(const sf_node *node, CUstream stream, sf_error *error) {
    CUlaunchConfig config = sf_node_launch_config(node, stream);
    return SF_CU(error, cuLaunchKernelEx, &config, node->kernel.func, node->kernel.kernelParams,
                 node->kernel.extra);
}

static bool add_kernel(CUgraph part, const sf_node *node, CUgraphNode *handle, sf_error *error) {
    if (!SF_CU(error, cuGraphAddKernelNode, handle, part, NULL, 0, &node->kernel)) return false;
    for (unsigned i = 0; i < node->attribute_count; i++)
        if (!SF_CU(error, cuGraphKernelNodeSetAttribute, *handle, node->attributes[i].id,
                   &node->attributes[i].value))
            return false;
    return true;
}

// A node can name a green context only with a CUkernel, which code loaded as a module lacks. Any
// kernel that is captured from that context's stream keeps to it.
static bool capture_kernel(CUgraph part, const sf_node *node, CUstream stream, CUgraphNode *handle,
                           sf_error *error) {
    if (!SF_CU(error, cuStreamBeginCaptureToGraph, stream, part, NULL, NULL, 0,
               CU_STREAM_CAPTURE_MODE_RELAXED))
        return false;
    CUstreamCaptureStatus status;
    const CUgraphNode *last;
    const CUgraphEdgeData *edges;
    size_t count;
    bool added =
        launch_kernel(node, stream, error) &&
        SF_CU(error, cuStreamGetCaptureInfo_v3, stream, &status, NULL, NULL, &last, &edges, &count);
    if (added) *handle = last[0];
    return SF_CU(added ? error : &(sf_error){0}, cuStreamEndCapture, stream, &part) && added;
}

static bool add_node(CUgraph part, const sf_node *node, const sf_green *green, CUgraphNode *handle,
                     sf_error *error) {
    CUcontext context = green ? green->context : sf_cuda.context;
    if (node->kind == SF_COPY)
        return SF_CU(error, cuGraphAddMemcpyNode, handle, part, NULL, 0, &node->copy, context);
    if (node->kind == SF_MEMSET)
        return SF_CU(error, cuGraphAddMemsetNode, handle, part, NULL, 0, &node->fill, context);
    if (green) return capture_kernel(part, node, green->stream, handle, error);
    return add_kernel(part, node, handle, error);
}

static bool add_nodes(CUgraph part, const sf_graph *graph, sf_cut cut, const sf_green *green,
                      CUgraphNode *handles, sf_error *error) {
    for (int32_t i = 0; i < cut.stages; i++) {
        const sf_node *node = &graph->nodes[cut.first_stage + i];
        if (!add_node(part, node, green, &handles[i], error))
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
static bool instantiate(sf_gpu_slice *slice, CUgraph part, const sf_placement *placement,
                        sf_error *error) {
    for (int32_t i = 0; i < placement->count; i++) {
        if (!SF_CU(error, cuGraphInstantiateWithFlags, &slice->copies[i], part, 0)) return false;
        slice->copy_count++;
        if (!SF_CU(error, cuGraphUpload, slice->copies[i], placement->streams[i])) return false;
    }
    return true;
}

bool sf_gpu_slice_build(sf_gpu_slice *slice, const sf_graph *graph, sf_cut cut,
                        const sf_placement *placement, sf_error *error) {
    const sf_node *first = &graph->nodes[cut.first_stage];
    if (cut.stages == 1 && first->kind == SF_KERNEL) {
        slice->kernel = first;
        return true;
    }
    CUgraphNode *handles = calloc((size_t)cut.stages, sizeof *handles);
    if (!handles) return sf_no_memory(error);
    CUgraph part = NULL;
    bool built = SF_CU(error, cuGraphCreate, &part, 0) &&
                 add_nodes(part, graph, cut, placement->green, handles, error) &&
                 instantiate(slice, part, placement, error);
    if (part) sf_cuda.cuGraphDestroy(part);
    free(handles);
    return built;
}

bool sf_gpu_slice_launch(const sf_gpu_slice *slice, sf_target target, sf_error *error) {
    if (slice->kernel) return launch_kernel(slice->kernel, target.handle, error);
    return SF_CU(error, cuGraphLaunch,
                 slice->copies[sf_min(target.priority, slice->copy_count - 1)], target.handle);
}

void sf_gpu_slice_free(sf_gpu_slice *slice) {
    for (int32_t i = 0; i < slice->copy_count && !sf_cuda.stuck; i++)
        sf_cuda.cuGraphExecDestroy(slice->copies[i]);
    *slice = (sf_gpu_slice){0};
}

void sf_sliced_graph_free(sf_sliced_graph *sliced) {
    for (int32_t i = 0; i < sliced->slice_count; i++) sf_gpu_slice_free(&sliced->slices[i]);
    free(sliced->slices);
    sf_graph_free(&sliced->graph);
    *sliced = (sf_sliced_graph){0};
}

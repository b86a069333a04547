// One step's work as the driver takes it, in a topological order: node i is the profile's stage i.
// Stand-ins, PyTorch models and plug-ins all take this form before they are sliced.
#ifndef SF_GPU_BACKEND_CUDA_GRAPH_H
#define SF_GPU_BACKEND_CUDA_GRAPH_H

#include "base/stage.h"
#include "gpu_backend/cuda/driver.h"

typedef struct sf_edge {
    int32_t from;         // an earlier node
    CUgraphEdgeData data; // zero, unless the dependency is programmatic
} sf_edge;

typedef struct sf_node {
    sf_stage_kind kind;
    union {
        CUDA_KERNEL_NODE_PARAMS kernel; // its arguments belong to the graph's source
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
    };
    CUlaunchAttribute *attributes; // of a kernel, such as its cluster size
    unsigned attribute_count;
    size_t first_edge, edge_count; // what it waits for, among the graph's edges
} sf_node;

// Start from {0}, and free it after a failure too.
typedef struct sf_graph {
    sf_node *nodes;
    int32_t node_count;
    sf_edge *edges;
    size_t edge_count, edge_capacity;
} sf_graph;

// Reads a captured graph, which must outlive the result. The error names a node that cannot be
// sliced.
bool sf_graph_read(CUgraph source, sf_graph *graph, sf_error *error);

// Makes each node wait for the whole of the one before it, and for no other.
bool sf_graph_chain(sf_graph *graph, sf_error *error);

static inline int64_t sf_node_blocks(const sf_node *node) {
    if (node->kind != SF_KERNEL) return 0;
    return (int64_t)node->kernel.gridDimX * node->kernel.gridDimY * node->kernel.gridDimZ;
}

static inline int32_t sf_node_threads(const sf_node *kernel) {
    return (int32_t)(kernel->kernel.blockDimX * kernel->kernel.blockDimY *
                     kernel->kernel.blockDimZ);
}

// For a plain launch of a kernel.
CUlaunchConfig sf_node_launch_config(const sf_node *kernel, CUstream stream);

// As profilers show it. The caller frees it. NULL on a failure.
char *sf_node_name(const sf_node *node, sf_error *error);

void sf_graph_free(sf_graph *graph);

#endif

#include "gpu_backend/cuda/graph.h"

#include "base/array.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

bool sf_graph_chain(sf_graph *graph, sf_error *error) {
    if (!SF_RESERVE(graph->edges, graph->edge_capacity, graph->node_count))
        return sf_no_memory(error);
    graph->edge_count = 0;
    for (int32_t i = 0; i < graph->node_count; i++) {
        graph->nodes[i].first_edge = graph->edge_count;
        graph->nodes[i].edge_count = i > 0;
        if (i > 0) graph->edges[graph->edge_count++] = (sf_edge){.from = i - 1};
    }
    return true;
}

CUlaunchConfig sf_node_launch_config(const sf_node *kernel, CUstream stream) {
    const CUDA_KERNEL_NODE_PARAMS *shape = &kernel->kernel;
    return (CUlaunchConfig){
        .gridDimX = shape->gridDimX,
        .gridDimY = shape->gridDimY,
        .gridDimZ = shape->gridDimZ,
        .blockDimX = shape->blockDimX,
        .blockDimY = shape->blockDimY,
        .blockDimZ = shape->blockDimZ,
        .sharedMemBytes = shape->sharedMemBytes,
        .hStream = stream,
        .attrs = kernel->attributes,
        .numAttrs = kernel->attribute_count,
    };
}

// NULL if the name is shown as it is.
static char *demangle(const char *name) {
    void *library = strncmp(name, "_Z", 2) == 0 ? dlopen("libstdc++.so.6", RTLD_NOW) : NULL;
    if (!library) return NULL;
    char *(*function)(const char *, char *, size_t *, int *) = dlsym(library, "__cxa_demangle");
    return function ? function(name, NULL, NULL, &(int){0}) : NULL;
}

char *sf_node_name(const sf_node *node, sf_error *error) {
    const char *name = node->kind == SF_COPY ? "memcpy" : "memset";
    if (node->kind == SF_KERNEL && !SF_CU(error, cuFuncGetName, &name, node->kernel.func))
        return NULL;
    char *shown = demangle(name);
    if (!shown && !(shown = strdup(name))) sf_no_memory(error);
    return shown;
}

void sf_graph_free(sf_graph *graph) {
    for (int32_t i = 0; i < graph->node_count; i++) free(graph->nodes[i].attributes);
    free(graph->nodes);
    free(graph->edges);
    *graph = (sf_graph){0};
}

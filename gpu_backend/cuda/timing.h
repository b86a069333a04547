// Times each node of a graph through CUPTI: on the whole GPU, on parts of it, and beside a copy.
#ifndef SF_GPU_BACKEND_CUDA_TIMING_H
#define SF_GPU_BACKEND_CUDA_TIMING_H

#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/graph.h"

typedef struct sf_node_times {
    int64_t alone_ns;
    sf_confined_times confined;
} sf_node_times;

// Fills `times`, which is zeroed and by node. It chains the graph, so that no node's time includes
// another's. A confined time is left out where this GPU or this graph does not allow it.
bool sf_time_nodes(sf_graph *graph, const sf_cuda_card *card, bool confined, sf_node_times *times,
                   sf_error *error);

#endif

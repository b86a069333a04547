// What has been made from the graphs that last as long as the process. Timing and slicing them
// takes seconds, which a series of short runs would otherwise pay for each.
#ifndef SF_GPU_BACKEND_CUDA_KEPT_H
#define SF_GPU_BACKEND_CUDA_KEPT_H

#include "gpu_backend/cuda/slice.h"

typedef struct sf_kept {
    CUgraph graph;
    sf_profile profile;     // empty until it has been timed
    bool confined;          // whether that was on parts of the GPU too
    sf_sliced_graph sliced; // by the last run, if that has ended
} sf_kept;

// NULL unless the graph was given to sf_gpu_keep. It is valid until the next call of that.
sf_kept *sf_kept_find(CUgraph graph);

// Frees the slices that no run has taken back.
void sf_kept_free_slices(void);

#endif

// Consecutive nodes of a graph, ready to launch. They run at the priority of the stream that they
// are launched on.
#ifndef SF_GPU_BACKEND_CUDA_SLICE_H
#define SF_GPU_BACKEND_CUDA_SLICE_H

#include "gpu_backend/cuda/green.h"
#include "policies/core/backend.h"

enum { SF_MOST_COPIES = 6 };

// A stream, with its priority from 0 up and its partition.
typedef struct sf_target {
    CUstream handle;
    int32_t priority, partition;
} sf_target;

// The driver rewrites every node of a graph that it launches at another priority than last time,
// which takes the host far longer than the launch. So a slice can keep a copy for each priority.
// Start from {0}, and free it after a failure too.
typedef struct sf_gpu_slice {
    const sf_node *kernel; // a lone one, launched plainly; or NULL
    CUgraphExec copies[SF_MOST_COPIES];
    int32_t copy_count;
} sf_gpu_slice;

// Where a slice is to run. A graph keeps to the SMs that it was built for, on any stream.
typedef struct sf_placement {
    const sf_green *green; // or NULL for the whole GPU
    // A stream there of each priority that is to have a copy, from the lowest. They upload it.
    CUstream streams[SF_MOST_COPIES];
    int32_t count;
} sf_placement;

// One copy for the whole GPU, uploaded on the default stream.
#define SF_ONE_COPY (&(const sf_placement){.count = 1})

// Keeps the edges inside the cut. Those into it are met by running a job's slices in order.
// The graph outlives the slice.
bool sf_gpu_slice_build(sf_gpu_slice *slice, const sf_graph *graph, sf_cut cut,
                        const sf_placement *placement, sf_error *error);

bool sf_gpu_slice_launch(const sf_gpu_slice *slice, sf_target target, sf_error *error);

void sf_gpu_slice_free(sf_gpu_slice *slice);

// One replica's graph, and every slice of it. Start from {0}, and free it after a failure too.
typedef struct sf_sliced_graph {
    sf_graph graph;
    sf_gpu_slice *slices;
    int32_t slice_count;
    uint64_t cutting; // a hash of how it was sliced, or 0 if it can serve no other run
} sf_sliced_graph;

void sf_sliced_graph_free(sf_sliced_graph *sliced);

#endif

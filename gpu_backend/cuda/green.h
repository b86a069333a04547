// Partitions on the GPU. Each is a green context: a view of the primary one that has only some of
// its SMs, and shares its memory and its code.
#ifndef SF_GPU_BACKEND_CUDA_GREEN_H
#define SF_GPU_BACKEND_CUDA_GREEN_H

#include "devices/partition.h"
#include "gpu_backend/cuda/graph.h"

typedef struct sf_green {
    CUgreenCtx handle;
    CUcontext context;
    CUstream stream; // for setting work up
    int32_t sms;
} sf_green;

// Start from {0}, and close it after a failure too.
typedef struct sf_greens {
    sf_green *items;
    int32_t count;
} sf_greens;

// The driver chooses which SMs each partition gets. No partitions need nothing of the driver.
bool sf_greens_open(sf_greens *greens, const sf_partition *partitions, int32_t count,
                    sf_error *error);

// NULL for SF_NO_PARTITION. The functions below take that for the whole GPU.
static inline const sf_green *sf_greens_at(const sf_greens *greens, int32_t partition) {
    return partition == SF_NO_PARTITION ? NULL : &greens->items[partition - 1];
}

// `priority` is CUDA's. Destroy the stream before the green context.
bool sf_green_create_stream(const sf_green *green, int priority, CUstream *stream, sf_error *error);

// The error names a kernel whose blocks must run together, and do not fit.
bool sf_green_check_graph(const sf_green *green, const sf_graph *graph, sf_error *error);

void sf_greens_close(sf_greens *greens);

#endif

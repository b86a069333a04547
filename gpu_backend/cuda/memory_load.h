// Keeps the GPU's memory busy from one partition, with a copy that is far larger than the caches.
#ifndef SF_GPU_BACKEND_CUDA_MEMORY_LOAD_H
#define SF_GPU_BACKEND_CUDA_MEMORY_LOAD_H

#include "gpu_backend/cuda/green.h"
#include "gpu_backend/cuda/kernels.h"

// Start from {0}, and stop it after a failure too.
typedef struct sf_memory_load {
    sf_kernels kernels;
    CUdeviceptr buffers, stop;
    volatile uint32_t *started; // pinned
} sf_memory_load;

// Returns once the copy is under way. It ends by itself after `longest_ns`.
bool sf_memory_load_start(sf_memory_load *load, const sf_cuda_card *card, const sf_green *green,
                          int64_t longest_ns, sf_error *error);

void sf_memory_load_stop(sf_memory_load *load);

#endif

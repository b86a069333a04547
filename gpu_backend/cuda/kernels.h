// The backend's own kernels, loaded from the copy in the library.
#ifndef SF_GPU_BACKEND_CUDA_KERNELS_H
#define SF_GPU_BACKEND_CUDA_KERNELS_H

#include "base/stage.h"
#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/driver.h"
#include "gpu_backend/cuda/kernel_args.h"

// Start from {0}.
typedef struct sf_kernels {
    const sf_cuda_card *card;
    CUmodule module;
    CUfunction stand_ins[SF_MOST_REGISTERS / SF_REGISTER_STEP + 1];
    CUfunction beacon, copy_rows, memory_load;
    volatile uint64_t *beacon_ns; // pinned
} sf_kernels;

// The card outlives the kernels. Close them after a failure too.
bool sf_kernels_open(sf_kernels *kernels, const sf_cuda_card *card, sf_error *error);

// The stand-in that takes as much of an SM as `kernel`, if it is launched with the same threads and
// shared memory. If the card cannot hold a block of it, the error says why.
bool sf_kernels_stand_in(const sf_kernels *kernels, const sf_stage *kernel, CUfunction *function,
                         sf_error *error);

// sf_clock_ns less the GPU's global timer, too large by about a microsecond. The GPU must be idle.
bool sf_kernels_clock_offset(const sf_kernels *kernels, int64_t *offset_ns, sf_error *error);

// Makes the first `count` copies at once, between addresses that the GPU can reach.
bool sf_kernels_copy(const sf_kernels *kernels, const sf_row_copies *copies, int32_t count,
                     CUstream stream, sf_error *error);

void sf_kernels_close(sf_kernels *kernels);

#endif

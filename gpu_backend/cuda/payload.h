// Moves the data of a batch's jobs to and from their rows of its replica, or that of a token
// model's step. Each does nothing for a stand-in, for a job with no payload, and for a slice that
// is not the batch's first or last.
#ifndef SF_GPU_BACKEND_CUDA_PAYLOAD_H
#define SF_GPU_BACKEND_CUDA_PAYLOAD_H

#include "gpu_backend/cuda/programs.h"

bool sf_payloads_copy_in(const sf_kernels *kernels, const sf_built_program *built,
                         const sf_launch *launch, CUstream stream, sf_error *error);

bool sf_payloads_copy_out(const sf_kernels *kernels, const sf_built_program *built,
                          const sf_launch *launch, CUstream stream, sf_error *error);

static inline bool sf_has_payloads(const sf_launch *launch) {
    for (int32_t row = 0; row < launch->rows; row++)
        if (launch->payloads[row]) return true;
    return launch->step_io;
}

#endif

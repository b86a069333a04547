// GPU memory for kernels to stamp their blocks' times into. It is read only when it is full and
// when the run ends, so that a launch costs no more than setting a pointer.
#ifndef SF_GPU_BACKEND_CUDA_STAMPS_H
#define SF_GPU_BACKEND_CUDA_STAMPS_H

#include "database/events.h"
#include "gpu_backend/cuda/kernels.h"

// One kernel's share of the stamps.
typedef struct sf_stamped {
    int64_t job, step;
    int32_t stage;
    bool kernel_row, block_rows; // what to make of them; without block rows they share a stamp
    int64_t count;
} sf_stamped;

typedef struct sf_stamps sf_stamps;

// Has room for `least` stamps or more. The kernels outlive the result.
sf_stamps *sf_stamps_open(const sf_kernels *kernels, int64_t least, sf_error *error);

// Sets the GPU's clock beside the host's. Call it before `sf_stamps_start`, on an idle GPU.
bool sf_stamps_align(sf_stamps *stamps, sf_error *error);

// Rows go to `sink`, with times that count from `zero_ns` on sf_clock_ns.
void sf_stamps_start(sf_stamps *stamps, sf_event_sink sink, int64_t zero_ns);

// Gives the address of `count` free stamps, flushing first if there are too few.
bool sf_stamps_reserve(sf_stamps *stamps, int64_t count, CUdeviceptr *address, sf_error *error);

// Says whose the next of the reserved stamps are. A kernel that writes none gets no rows.
bool sf_stamps_assign(sf_stamps *stamps, sf_stamped kernel, sf_error *error);

// Waits for the GPU, and turns the stamps into rows.
bool sf_stamps_flush(sf_stamps *stamps, sf_error *error);

// How long sf_stamps_reserve has spent flushing.
int64_t sf_stamps_stalled_ns(const sf_stamps *stamps);

void sf_stamps_close(sf_stamps *stamps);

#endif

// Times kernels, copies and memsets through CUPTI, which is opened at run time. It slows every
// launch while it is on. A process has one tracer.
#ifndef SF_GPU_BACKEND_CUDA_TRACER_H
#define SF_GPU_BACKEND_CUDA_TRACER_H

#include "gpu_backend/cuda/slice.h"

// One node of one launch, on sf_clock_ns's clock.
typedef struct sf_span {
    uint64_t launch, node;
    int64_t start_ns, end_ns;
} sf_span;

// In order of launch, and then of stage. Start from {0}, and free `items`.
typedef struct sf_spans {
    sf_span *items;
    size_t count, capacity;
} sf_spans;

// It fails if another profiler is at work, and leaves that one as it was.
bool sf_tracer_start(sf_error *error);

// Launches the slice. Its spans will carry the number `launch`.
bool sf_tracer_launch(const sf_gpu_slice *slice, sf_target target, uint64_t launch,
                      sf_error *error);

// Ends a started trace. The GPU must be idle. A node that CUPTI missed has no span.
bool sf_tracer_stop(sf_spans *spans, sf_error *error);

// Launches stay slow after a trace, until this takes CUPTI out of the process. That is slow too, so
// call it once after many traces. Gives false if CUPTI has to stay.
bool sf_tracer_detach(void);

#endif

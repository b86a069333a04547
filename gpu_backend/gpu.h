// The live backend: runs slices on an NVIDIA GPU, through a driver that it opens at run time.
#ifndef SF_GPU_BACKEND_GPU_H
#define SF_GPU_BACKEND_GPU_H

#include "policies/core/backend.h"

enum { SF_SIGNAL_FLAG, SF_SIGNAL_EVENT, SF_SIGNAL_CALLBACK };

typedef struct sf_gpu_choices {
    int signal;
    bool ahead, graph_per_priority, time_confined;
    int64_t watchdog_ns;
} sf_gpu_choices;

// The names, defaults and help of sf_gpu_choices. Their KEY is `gpu.NAME`.
extern const sf_option sf_gpu_options[];

typedef struct sf_gpu_config {
    const sf_device *device;       // outlives the backend
    int32_t connections;           // hardware queues; the driver fixes them once in a process
    const sf_gpu_choices *choices; // or NULL for the defaults
} sf_gpu_config;

// Without a driver, a device, or CUDA in this build, the error says so and what to do.
// A process must not fork after this and use CUDA in the child.
sf_backend *sf_gpu_open(const sf_gpu_config *config, const sf_warnings *warnings, sf_error *error);

#endif

// Early word of a kernel's fault. The first thread that asks the driver about a kernel that has
// trapped waits for up to seconds, but the card reports an error within milliseconds. That error
// may be another process's, so a thread of the fault_watch's asks the driver, in the dispatcher's
// place.
#ifndef SF_GPU_BACKEND_CUDA_FAULT_WATCH_H
#define SF_GPU_BACKEND_CUDA_FAULT_WATCH_H

#include "gpu_backend/cuda/nvml.h"
#include "gpu_backend/cuda/streams.h"

typedef struct sf_fault_watch sf_fault_watch;

// NULL if the card's errors cannot be heard. The other functions take that. `nvml` outlives it.
sf_fault_watch *sf_fault_watch_open(sf_nvml *nvml);

// Sets the open lanes to ask about, or NULL. It waits for a question about the earlier ones.
void sf_fault_watch_watch(sf_fault_watch *fault_watch, const sf_lanes *lanes);

// As sf_lanes_query, except while the fault_watch is asking: then the lanes count as busy, and as
// failed once the driver has been silent through several of these calls. Make one every 50 ms or
// so.
bool sf_fault_watch_query(sf_fault_watch *fault_watch, const sf_lanes *lanes, bool *idle,
                          sf_error *error);

void sf_fault_watch_close(sf_fault_watch *fault_watch);

#endif

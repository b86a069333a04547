// Early word of a kernel's fault. The first thread that asks the driver about a kernel that has
// trapped waits for up to seconds, but the card reports an error within milliseconds. That error
// may be another process's, so a thread of the watch's asks the driver, in the dispatcher's place.
#ifndef SF_GPU_BACKEND_CUDA_FAULT_WATCH_H
#define SF_GPU_BACKEND_CUDA_FAULT_WATCH_H

#include "gpu_backend/cuda/nvml.h"
#include "gpu_backend/cuda/streams.h"

typedef struct sf_fault_watch sf_fault_watch;

// NULL if the card's errors cannot be heard. The other functions take that. `nvml` outlives it.
sf_fault_watch *sf_fault_watch_open(sf_nvml *nvml);

// Sets the open streams to ask about, or NULL. It waits for a question about the earlier ones.
void sf_fault_watch_set(sf_fault_watch *watch, const sf_gpu_streams *streams);

// As sf_gpu_streams_query, except while the watch is asking: then the streams count as busy, and as
// failed once the driver has been silent through several of these calls. Make one every 50 ms.
bool sf_fault_watch_query(sf_fault_watch *watch, const sf_gpu_streams *streams, bool *idle,
                          sf_error *error);

void sf_fault_watch_close(sf_fault_watch *watch);

#endif

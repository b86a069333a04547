// Early word of a kernel's fault. The first thread that asks the driver about a kernel that has
// trapped waits for up to seconds, but the card reports an error within milliseconds. That error
// may be another process's, so a thread of the alarm's asks the driver, in the dispatcher's place.
#ifndef SF_GPU_BACKEND_CUDA_ALARM_H
#define SF_GPU_BACKEND_CUDA_ALARM_H

#include "gpu_backend/cuda/lanes.h"
#include "gpu_backend/cuda/nvml.h"

typedef struct sf_alarm sf_alarm;

// NULL if the card's errors cannot be heard. The other functions take that. `nvml` outlives it.
sf_alarm *sf_alarm_open(sf_nvml *nvml);

// Sets the open lanes to ask about, or NULL. It waits for a question about the earlier ones.
void sf_alarm_watch(sf_alarm *alarm, const sf_lanes *lanes);

// As sf_lanes_query, except while the alarm is asking: then the lanes count as busy, and as failed
// once the driver has been silent through several of these calls. Make one every 50 ms or so.
bool sf_alarm_query(sf_alarm *alarm, const sf_lanes *lanes, bool *idle, sf_error *error);

void sf_alarm_close(sf_alarm *alarm);

#endif

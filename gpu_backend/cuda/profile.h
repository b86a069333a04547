// A captured graph's profile: shapes from its nodes, and durations from running it.
#ifndef SF_GPU_BACKEND_CUDA_PROFILE_H
#define SF_GPU_BACKEND_CUDA_PROFILE_H

#include "gpu_backend/cuda/driver.h"
#include "traces/profile.h"

// As sf_gpu_profile. With `confined`, stages are also timed on parts of the GPU.
bool sf_graph_profile(CUgraph graph, bool confined, sf_profile *profile, sf_error *error);

#endif

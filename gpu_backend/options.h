// The values of sf_gpu_options.
#ifndef SF_GPU_BACKEND_OPTIONS_H
#define SF_GPU_BACKEND_OPTIONS_H

#include "gpu_backend/gpu.h"

// Takes the defaults, then `options`, which may be NULL. A key is NAME or gpu.NAME.
bool sf_gpu_choose(const sf_settings *options, sf_gpu_choices *choices, sf_error *error);

#endif

// An open backend, with the real models that it has been given.
#ifndef SF_TESTBED_RUN_RUNTIME_H
#define SF_TESTBED_RUN_RUNTIME_H

#include "testbed/run/setup.h"

typedef struct sf_runtime sf_runtime;

// A live runtime serves every setup that has the same `runtime`, and needs only their inputs to
// stay. A simulated one serves only this setup.
sf_runtime *sf_runtime_open(const sf_setup *setup, const sf_warnings *warnings, sf_error *error);

// Readies the runtime for a setup, and completes that: the models that run for real are captured
// and get their graphs' profiles, which the runtime owns. Then the setup is identified, with the
// card.
bool sf_runtime_load(sf_runtime *runtime, sf_setup *setup, sf_error *error);

// A profile of a model that the runtime has loaded; NULL unless it runs for real.
const sf_gpu_capture *sf_runtime_capture(const sf_runtime *runtime, const sf_model *model,
                                         int32_t profile);

sf_backend *sf_runtime_backend(const sf_runtime *runtime);

// A simulated backend for another GPU of the setup's fleet. The setup outlives it. `sibling` is as
// in sf_sim_config.
sf_backend *sf_simulator_open(const sf_setup *setup, int32_t gpu_index, sf_backend *sibling,
                              sf_error *error);

void sf_runtime_close(sf_runtime *runtime);

#endif

// Each model's time alone: the mean latency of a job, launched whole on an idle simulated GPU.
#ifndef SF_TESTBED_RUN_ALONE_H
#define SF_TESTBED_RUN_ALONE_H

#include "workloads/arrivals.h"

// Fills one time for each model. That of a batched model is for its smallest size.
bool sf_simulate_alone(const sf_model *models, int32_t count, const sf_device *device,
                       int64_t *alone_ns, sf_error *error);

// Replaces the times of the models with `steps` by the means over the jobs that were really drawn.
bool sf_revise_alone(const sf_workload *workload, const sf_arrivals *drawn, const sf_device *device,
                     int64_t *alone_ns, sf_error *error);

#endif

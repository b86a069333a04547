// Keeps objectives and capacities with an experiment, so that a report can open with the answer.
#ifndef SF_TESTBED_OBJECTIVES_EXPERIMENT_H
#define SF_TESTBED_OBJECTIVES_EXPERIMENT_H

#include "testbed/objectives/capacity.h"

// As sf_begin_experiment_at. If there are objectives, they replace the experiment's answers.
char *sf_begin_asking(const char *database, const char *name, const sf_objectives *objectives,
                      uint64_t key, sf_error *error);

bool sf_store_capacities(const char *database, const char *experiment, const sf_capacity_plan *plan,
                         sf_error *error);

#endif

// Maps the names in an arrival trace to the workload's models.
#ifndef SF_WORKLOADS_NAMES_H
#define SF_WORKLOADS_NAMES_H

#include "workloads/loader.h"

// The model that takes the jobs that a trace gives this name, by its own name or its `match`; or
// -1.
int32_t sf_match_name(const sf_workload *workload, const char *name);

// The same, following `unmatched`: gives a model, SF_BY_SHARE or SF_SKIPPED.
bool sf_place_name(const sf_workload *workload, const char *name, int32_t *model, sf_error *error);

// Fills the requests of a trace's process. `owner` is its model, or SF_BY_SHARE for the shared one.
bool sf_requests_take(const sf_loader *loader, const sf_workload *workload, int32_t owner,
                      sf_process *process);

#endif

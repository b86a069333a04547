// Shapes the requests that a process takes from its trace: their window, rate and number.
#ifndef SF_WORKLOADS_REQUESTS_H
#define SF_WORKLOADS_REQUESTS_H

#include "workloads/loader.h"

// Takes the busiest window of those requests, and overlays them.
bool sf_requests_shape(const sf_loader *loader, const sf_section *section, sf_process *process);

// The mean rate of a process's requests.
double sf_requests_rate(const sf_process *process);

// Covers their times, models and columns.
uint64_t sf_requests_hash(const sf_process *process);

// Holds them to the process's rate and duration, and to `jobs`.
bool sf_requests_settle(const sf_loader *loader, const sf_section *section, sf_process *process,
                        int64_t jobs);

typedef bool sf_request_visitor(void *context, sf_request_row row, sf_error *error);

// Visits the model's requests. One that draws its model counts for every model, so that the seed
// changes no mean.
bool sf_requests_visit(const sf_process *process, int32_t model, sf_request_visitor *visit,
                       void *context, sf_error *error);

#endif

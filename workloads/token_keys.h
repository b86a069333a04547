// Reads a token model's keys, its step costs, and the sizes of its jobs.
#ifndef SF_WORKLOADS_TOKEN_KEYS_H
#define SF_WORKLOADS_TOKEN_KEYS_H

#include "workloads/loader.h"

// A section with `step_costs` gives the model its `tokens`. Any other loses the keys of tokens.
bool sf_tokens_load(const sf_loader *loader, sf_section *section, sf_model *model);

// Once the model's arrivals are known: checks its requests, and finds their means.
bool sf_tokens_settle(const sf_loader *loader, sf_workload *workload, int32_t index);

// Once it is known whether the model runs for real. If so, its profiles are named and left empty.
bool sf_tokens_prepare(const sf_section *section, sf_model *model, sf_error *error);

#endif

// Holds the profiles and arrival traces that workloads use, so that each is read, and warns, once
// however many workloads are loaded from it. It outlives them.
#ifndef SF_WORKLOADS_INPUTS_H
#define SF_WORKLOADS_INPUTS_H

#include "traces/read.h"
#include "workloads/model.h"

// Gives one of the profiles of a model that has `torch` or `plugin`, in place of the workload
// file's.
typedef struct sf_supplier {
    bool (*supply)(void *context, const sf_model *model, int32_t index, sf_profile *profile,
                   sf_error *error);
    void *context;
    bool (*takes)(void *context, const sf_model *model); // NULL takes them all
} sf_supplier;

// Start from {0}, or from {.supplier = ...}.
typedef struct sf_inputs {
    sf_supplier supplier;
    bool arrivals_optional; // the jobs come from elsewhere, so a workload need not describe any
    sf_whole_traces wholes; // not yet reported
    struct sf_loaded_input **items;
    size_t count, capacity;
} sf_inputs;

void sf_inputs_free(sf_inputs *inputs);

// Each of these gives what `inputs` owns, or NULL with an error.
const char *sf_inputs_text(sf_inputs *inputs, const char *path, sf_error *error);
sf_profile *sf_inputs_profile(sf_inputs *inputs, const char *path, const sf_settings *keys,
                              const sf_warnings *warnings, sf_error *error);
sf_profile *sf_inputs_supplied(sf_inputs *inputs, const sf_model *model, int32_t index,
                               sf_error *error);
sf_profile *sf_inputs_repeated(sf_inputs *inputs, const sf_stage *kernel, int64_t count,
                               sf_error *error);
const sf_arrival_trace *sf_inputs_trace(sf_inputs *inputs, const char *path,
                                        const sf_settings *keys, const char *const *columns,
                                        const sf_warnings *warnings, sf_error *error);

#endif

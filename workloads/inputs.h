// Holds the files, profiles, arrival traces and devices that workloads use, so that each is read,
// and warns, once however many workloads are loaded from it. It outlives them.
#ifndef SF_WORKLOADS_INPUTS_H
#define SF_WORKLOADS_INPUTS_H

#include "devices/device.h"
#include "traces/read.h"
#include "workloads/model.h"

// Start from {0}, or with some of the first three set.
typedef struct sf_inputs {
    bool captures_torch,
        captures_plugins;   // such models run for real, so no profile is read for them
    bool outside_jobs;      // the jobs come from elsewhere, so a workload need not describe any
    sf_whole_traces wholes; // not yet reported
    void *loaded;           // a tree, as tsearch keeps one
    char *policy;           // the workload file's, once it has been asked for
} sf_inputs;

void sf_inputs_free(sf_inputs *inputs);

// Each of these gives what `inputs` owns, or NULL with an error.
const char *sf_inputs_text(sf_inputs *inputs, const char *path, sf_error *error);
sf_profile *sf_inputs_profile(sf_inputs *inputs, const char *path, const sf_settings *keys,
                              const sf_warnings *warnings, sf_error *error);
const sf_device *sf_inputs_device(sf_inputs *inputs, const char *name, sf_error *error);
sf_profile *sf_inputs_repeated(sf_inputs *inputs, const sf_stage *kernel, int64_t count,
                               sf_error *error);
const sf_step_costs *sf_inputs_step_costs(sf_inputs *inputs, const char *path, const char *model,
                                          sf_error *error);
const sf_arrival_trace *sf_inputs_trace(sf_inputs *inputs, const char *path,
                                        const sf_settings *keys, const char *const *columns,
                                        const sf_warnings *warnings, sf_error *error);

#endif

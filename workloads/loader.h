// What the steps of loading a workload share, and the readers of one section. Each takes out of its
// section the keys that an override has made void, so that what stays in the sections is in effect.
#ifndef SF_WORKLOADS_LOADER_H
#define SF_WORKLOADS_LOADER_H

#include "workloads/sections.h"
#include "workloads/workload.h"

typedef struct sf_loader {
    sf_inputs *inputs;
    const sf_warnings *warnings;
    sf_error *error;
    const sf_warnings *caveats; // warnings that the workload also keeps
} sf_loader;

// Reads all but the arrivals and the profiles. The model is to be freed after a failure too.
bool sf_model_load(const sf_loader *loader, sf_section *section, sf_model *model);
bool sf_steps_load(sf_section *section, sf_steps *steps, sf_error *error);
void sf_model_free(sf_model *model);

// Whether a model's section gives it arrivals of its own.
bool sf_has_own_arrivals(const sf_section *section);

// Reads the keys of one process, and its trace with the columns that these models' steps name.
bool sf_process_load(const sf_loader *loader, sf_section *section, sf_model *models, int32_t count,
                     sf_process *process);

// The value of `arrivals` that names a kind; "trace" for a file.
const char *sf_process_kind_name(sf_process_kind kind);

// Turns the duration of a drawn process into jobs.
bool sf_process_settle(const sf_section *section, sf_process *process, sf_error *error);

// Refuses a process that would outlast the clock.
bool sf_process_check_span(const sf_section *section, const sf_process *process, sf_error *error);

// Checks the steps against the model's requests, and finds their means.
bool sf_steps_settle(const sf_loader *loader, sf_workload *workload, int32_t index);

#endif

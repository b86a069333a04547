// The parts of loading a workload, in the order in which they are called. Each takes out of its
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

// Reads every process, leaves out the models that get no jobs, and settles the shares.
bool sf_traffic_load(const sf_loader *loader, sf_workload *workload);

// Reads the keys of one process, and its trace with the columns that these models' steps name.
bool sf_process_load(const sf_loader *loader, sf_section *section, sf_model *models, int32_t count,
                     sf_process *process);

// The value of `arrivals` that names a kind; "trace" for a file.
const char *sf_process_kind_name(sf_process_kind kind);

// The model that takes the jobs that a trace gives this name, by its own name or its `match`; or
// -1.
int32_t sf_match_name(const sf_workload *workload, const char *name);

// Gives arrivals of their own to the models of DISB tasks that list no requests.
bool sf_tasks_adopt(const sf_loader *loader, sf_workload *workload);

// Fills the requests of a trace's process. `owner` is its model, or SF_BY_SHARE for the shared one.
bool sf_requests_take(const sf_loader *loader, const sf_workload *workload, int32_t owner,
                      sf_process *process);

// Takes the busiest window of those requests, and overlays them.
bool sf_requests_shape(const sf_loader *loader, const sf_section *section, sf_process *process);

// The mean rate of a process's requests.
double sf_requests_rate(const sf_process *process);

// Covers their times, models and columns.
uint64_t sf_requests_hash(const sf_process *process);

// Holds them to the process's rate and duration, and to `jobs`.
bool sf_requests_settle(const sf_loader *loader, const sf_section *section, sf_process *process,
                        int64_t jobs);

// Turns the duration of a drawn process into jobs.
bool sf_process_settle(const sf_section *section, sf_process *process, sf_error *error);

// Refuses a process that would outlast the clock.
bool sf_process_check_span(const sf_section *section, const sf_process *process, sf_error *error);

// Checks the steps against the model's requests, and finds their means.
bool sf_steps_settle(const sf_loader *loader, sf_workload *workload, int32_t index);

bool sf_model_load_profiles(const sf_loader *loader, const sf_section *section, sf_model *model);

// The entry that one of the model's profiles comes from; NULL if it is synthetic or supplied.
const sf_entry *sf_profile_entry(const sf_section *section, const sf_model *model, int32_t profile);

#endif

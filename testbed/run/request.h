// A run as a user asks for it.
#ifndef SF_TESTBED_RUN_REQUEST_H
#define SF_TESTBED_RUN_REQUEST_H

#include "gpu_backend/captured.h"
#include "workloads/inputs.h"
#include "workloads/model.h"

typedef enum sf_backend_kind { SF_BACKEND_SIM, SF_BACKEND_GPU } sf_backend_kind;

// By kind, and ends with NULL.
extern const char *const sf_backend_names[];

// Gives `torch =` models to the GPU backend. Without one, stand-ins run in their place.
typedef struct sf_capturer {
    // Fills `capture` with a graph of the profile for each of the model's replicas. It is called
    // once the backend is open, in a forked process if there are several runs, and again for the
    // same profile only if that needs more replicas. What `capture` points to stays valid until the
    // backend is closed.
    bool (*capture)(void *context, const sf_model *model, int32_t profile, sf_gpu_capture *capture,
                    sf_error *error);
    void *context;
} sf_capturer;

// It owns its settings and borrows its strings.
typedef struct sf_run_request {
    const char *workload; // a file or a shipped example
    const char *policy;   // a SPEC
    sf_backend_kind backend;
    sf_capturer capturer;
    sf_log_scope scope;
    bool outside_jobs;   // they are a program's or clients', and not the workload's
    sf_settings keys;    // see keys.h; they override the workload file and the SPEC, in order
    sf_settings varied;  // those of `keys` that label the run in a sweep
    bool default_policy; // nobody chose `policy`, so the workload's own goes first
} sf_run_request;

// Puts the workload's `policy` in place of a default one. `inputs` keeps its text.
bool sf_run_request_settle(sf_run_request *request, sf_inputs *inputs, sf_error *error);

// Free `copy` after a failure too.
bool sf_run_request_copy(sf_run_request *copy, const sf_run_request *request, sf_error *error);

// Puts the policy and the varied keys before the error's message, and gives false.
bool sf_run_request_blame(const sf_run_request *request, sf_error *error);

void sf_run_request_free(sf_run_request *request);

#endif

// Everything that one run is made of, loaded and checked. A run is set up in one
// direction: sf_setup_load parses, sf_runtime_load captures and identifies, and sf_run_open opens.
// Parsing touches no GPU.
#ifndef SF_TESTBED_RUN_SETUP_H
#define SF_TESTBED_RUN_SETUP_H

#include "gpu_backend/gpu.h"
#include "sim/sim.h"
#include "testbed/run/keys.h"
#include "testbed/run/request.h"
#include "workloads/workload.h"

typedef struct sf_setup {
    const sf_run_request *request;
    sf_workload workload;
    sf_machine machine;
    sf_device device; // its strings are the inputs'
    sf_spec *spec;
    sf_sim_choices sim;
    sf_gpu_choices gpu;

    // These come from sf_identify, which sf_runtime_load calls.
    sf_settings options, inputs; // as in sf_run_header
    uint64_t pairing, identity;  // likewise
    uint64_t runtime;            // equal if two runs can share an open backend
} sf_setup;

// Empty inputs for setups of requests like this one. A model that runs for real has empty profiles
// until sf_runtime_load. With no request, every model with code of its own counts as one.
sf_inputs sf_setup_inputs(const sf_run_request *request);

// `request` and `inputs` outlive the setup. Free `setup` after a failure too.
bool sf_setup_load(const sf_run_request *request, sf_inputs *inputs, sf_setup *setup,
                   const sf_warnings *warnings, sf_error *error);

// The first half of that, which leaves the workload unfitted to the device and the backend.
bool sf_setup_parse(const sf_run_request *request, sf_inputs *inputs, sf_setup *setup,
                    const sf_warnings *warnings, sf_error *error);

// For a run whose jobs are a program's or clients': it has no offered rate, and is like no other.
void sf_setup_disown_arrivals(sf_setup *setup);

void sf_setup_free(sf_setup *setup);

#endif

// Corrects a token model's step costs, so that a simulation gives the times in a server's log.
#ifndef SF_TESTBED_IMPORT_CORRECTION_H
#define SF_TESTBED_IMPORT_CORRECTION_H

#include "testbed/import/measured.h"

// The parts of a step's time, each of which is multiplied by one free number.
typedef enum sf_step_part {
    SF_PART_FIXED,    // what a step of one token takes
    SF_PART_TOKENS,   // what more tokens add, with the prompts' attention
    SF_PART_DECODING, // the decoding jobs' attention
    SF_STEP_PARTS
} sf_step_part;

// Simulated means over measured ones, less 1. NAN where there are no jobs.
typedef struct sf_mean_errors {
    int64_t jobs;
    double latency, first_token, per_token;
} sf_mean_errors;

typedef struct sf_correction {
    double factors[SF_STEP_PARTS];
    sf_mean_errors fitted[2], held_out[2]; // before and after
    sf_step_samples samples;               // the model's, corrected
} sf_correction;

// Fits to the workload's one token model, over its jobs numbered below `fitted_jobs`. The later
// ones still arrive, since they share steps with those. Free the samples after a failure too.
bool sf_correct_costs(sf_measured_run *run, int64_t fitted_jobs, sf_correction *correction,
                      sf_error *error);

#endif

// The steps of a model's jobs, as in `steps = prefill(ContextTokens), decode*GeneratedTokens`.
#ifndef SF_WORKLOADS_STEPS_H
#define SF_WORKLOADS_STEPS_H

#include "workloads/quantity.h"

// Consecutive steps of one job through one of its model's profiles.
typedef struct sf_phase {
    int32_t profile;
    int32_t steps;         // a phase of 0 is passed over
    double expected_steps; // what a policy is led to expect; 0 tells it the truth
} sf_phase;

// One part of `steps`: NAME(SIZE)*COUNT. It gives each job one phase.
typedef struct sf_term {
    char *name;                           // "" in a bare count
    int32_t first_profile, profile_count; // those of its name, by rising size
    bool is_sized;
    sf_quantity size, count;
    double mean_count; // over the model's jobs
    bool oversized;    // some of them are larger than its largest profile
} sf_term;

// What one of the model's profiles is for.
typedef struct sf_profile_use {
    char *name;        // decode or prefill.128; "" in a model that names none
    int64_t size;      // or 0
    double mean_steps; // through it, in a job
} sf_profile_use;

enum { SF_MOST_TERMS = 16 };

// All 0 in a model without `steps`, whose jobs are one step through its one profile.
typedef struct sf_steps {
    sf_term *terms;
    int32_t term_count;
    sf_profile_use *uses; // by profile
    int32_t use_count;
    sf_phase *typical; // by term: the commonest profile and the mean count, rounded
    bool exact;        // policies are told each job's true counts
} sf_steps;

enum { SF_TOO_LARGE = -2 }; // in place of a profile

// The phase of a job that has these values for the term. It takes the smallest profile that is
// large enough, and is SF_TOO_LARGE if there is none. A negative value stands for that of the
// typical job.
sf_phase sf_term_choice(const sf_steps *steps, int32_t term, int64_t size, int32_t count);

// Fills a phase for each term.
void sf_steps_draw(const sf_steps *steps, sf_request_row row, gsl_rng *stream, sf_phase *phases);

// How many steps through the profile a job has, on average.
double sf_mean_steps(const sf_steps *steps, int32_t profile);

void sf_steps_free(sf_steps *steps);

#endif

// What the steps of a plan's search share.
#ifndef SF_TESTBED_PLAN_PLANNER_H
#define SF_TESTBED_PLAN_PLANNER_H

#include "testbed/plan/trials.h"

typedef struct sf_planner {
    sf_plan_problem *problem;
    sf_plan_trials *trials;
    int64_t check_seeds;
    sf_error *error;
} sf_planner;

// A candidate, with its trial on the workload's own seed.
typedef struct sf_tried {
    sf_candidate candidate;
    const sf_plan_trial *trial;
    bool accepted;                // it passes on that seed, and on each of the check's
    const sf_plan_trial *refuter; // a trial that does not pass, on any of those seeds; or NULL
} sf_tried;

// Runs the candidate on the workload's own seed, and leaves it not yet accepted.
bool sf_planner_try(const sf_planner *planner, sf_tried *tried);

// If its trial passes, runs it on the check's seeds, which only accept or refuse it.
bool sf_planner_check(const sf_planner *planner, sf_tried *tried);

#endif

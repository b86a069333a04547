// The single changes to a candidate that might help the model that fares worst in its trial.
#ifndef SF_TESTBED_PLAN_CHANGES_H
#define SF_TESTBED_PLAN_CHANGES_H

#include "testbed/plan/trials.h"

size_t sf_change_count(const sf_plan_problem *problem);

// Makes the `nth` change. False if it does not apply, or would touch what the user has fixed.
bool sf_change_make(const sf_plan_problem *problem, const sf_plan_trial *trial, size_t nth,
                    sf_candidate *candidate);

#endif

// Looks for a candidate on a given number of GPUs that is accepted.
#ifndef SF_TESTBED_PLAN_DESCENT_H
#define SF_TESTBED_PLAN_DESCENT_H

#include "testbed/plan/planner.h"

// Takes the best of a few placements and policies, some with the settings of `guide`, if any. Then
// it keeps each single change that helps, until the result is accepted or no change helps.
// `demands` says, by model, about how many GPUs each needs.
bool sf_descend(const sf_planner *planner, int32_t gpus, const sf_candidate *guide,
                const double *demands, sf_tried *best);

#endif

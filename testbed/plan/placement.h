// Ways to place a candidate's models. Each leaves the pinned ones where the user put them.
#ifndef SF_TESTBED_PLAN_PLACEMENT_H
#define SF_TESTBED_PLAN_PLACEMENT_H

#include "testbed/plan/candidate.h"

// Gives model m `counts[m]` GPUs of its own. False if that makes too many.
bool sf_place_apart(const sf_plan_problem *problem, const int32_t *counts, sf_candidate *candidate);

// Puts every model on every one of the GPUs, as far as their memory goes.
void sf_place_together(const sf_plan_problem *problem, int32_t gpus, sf_candidate *candidate);

// Lays the models along the GPUs, the most urgent first, each over a stretch in proportion to its
// demand. Neighbours share the GPU in which one ends, unless the ends are `rounded` to whole GPUs.
void sf_place_in_line(const sf_plan_problem *problem, int32_t gpus, const double *demands,
                      bool rounded, sf_candidate *candidate);

#endif

// What the objectives take without a scheduler: plain `streams`, with batches as large as the
// profiles allow. A baseline that is not accepted is the roomiest that was tried.
#ifndef SF_TESTBED_PLAN_BASELINES_H
#define SF_TESTBED_PLAN_BASELINES_H

#include "testbed/plan/planner.h"

// Each model has GPUs of its own, as few as will do. `apart` comes with its settings.
bool sf_baseline_apart(const sf_planner *planner, sf_tried *apart);

// The models share as few GPUs as will do. `together` comes with its settings and a first guess.
bool sf_baseline_together(const sf_planner *planner, sf_tried *together);

#endif

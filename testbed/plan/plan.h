// Finds the fewest GPUs that meet some objectives. docs/fleets.md describes the search.
#ifndef SF_TESTBED_PLAN_PLAN_H
#define SF_TESTBED_PLAN_PLAN_H

#include "testbed/plan/planner.h"

typedef enum sf_plan_outcome {
    SF_PLAN_FOUND,
    SF_PLAN_IN_DOUBT,     // no run of this workload can pass; see its trial's `problem`
    SF_PLAN_TOO_FEW_JOBS, // likewise, since a percentile needs more, and it cannot be lengthened
    SF_PLAN_NOT_FOUND,    // on the GPUs that the user fixed, or on any number
} sf_plan_outcome;

// Its trials last until the planner's are closed.
typedef struct sf_fleet_plan {
    sf_plan_outcome outcome;
    sf_tried best; // the plan, or else the nearest to one
    size_t limit;  // the objective that gives way first, or that stands in the way

    // The plan passes, on the workload's seed, with so many times the traffic. It is NAN if that
    // has no rate.
    double most_traffic;
    bool bears_more;  // than that, which is as far as was tried
    bool by_overload; // more traffic overloads it before any objective gives way

    // Those of baselines.h: together, the same with stream priorities, and apart. They are 0 if no
    // number will do.
    int32_t streams_gpus, raised_gpus, apart_gpus;
} sf_fleet_plan;

bool sf_plan_find(const sf_planner *planner, sf_fleet_plan *plan);

#endif

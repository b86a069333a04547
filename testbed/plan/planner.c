#include "testbed/plan/planner.h"

#include <stdlib.h>

bool sf_planner_try(const sf_planner *planner, sf_tried *tried) {
    tried->accepted = false;
    if (!sf_plan_trials_run(planner->trials, &tried->candidate, 1, 0, 1, &tried->trial,
                            planner->error))
        return false;
    tried->refuter = tried->trial->passes ? NULL : tried->trial;
    return true;
}

bool sf_planner_check(const sf_planner *planner, sf_tried *tried) {
    tried->accepted = false;
    tried->refuter = tried->trial;
    if (!tried->trial->passes) return true;
    const sf_plan_trial **checks = calloc((size_t)planner->check_seeds, sizeof(sf_plan_trial *));
    if (!checks) return sf_no_memory(planner->error);
    bool ok = sf_plan_trials_run(planner->trials, &tried->candidate, 1, 1, planner->check_seeds,
                                 checks, planner->error);
    tried->refuter = NULL;
    for (int64_t i = planner->check_seeds; ok && i-- > 0;)
        if (!checks[i]->passes) tried->refuter = checks[i];
    tried->accepted = ok && !tried->refuter;
    free((void *)checks);
    return ok;
}

#include "testbed/plan/planner.h"

#include "base/array.h"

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
    // Only as many seeds as there are cores run at a time, since the first failure settles it.
    enum { MOST_AT_ONCE = 64 };
    int64_t width = sf_min((int64_t)sf_plan_trials_width(planner->trials), MOST_AT_ONCE);
    for (int64_t done = 0; done < planner->check_seeds; done += width) {
        const sf_plan_trial *checks[MOST_AT_ONCE];
        int64_t count = sf_min(width, planner->check_seeds - done);
        if (!sf_plan_trials_run(planner->trials, &tried->candidate, 1, 1 + done, count, checks,
                                planner->error))
            return false;
        for (int64_t i = 0; i < count; i++) {
            tried->refuter = checks[i];
            if (!checks[i]->passes) return true;
        }
    }
    tried->refuter = NULL;
    tried->accepted = true;
    return true;
}

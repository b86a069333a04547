#include "testbed/plan/descent.h"

#include "base/array.h"
#include "testbed/plan/changes.h"
#include "testbed/plan/placement.h"

#include <math.h>
#include <stdlib.h>

// A smaller gain in the score is as likely to be chance. Far from the objectives, a change must
// also cover a part of the way, or many runs would go on a number of GPUs that is hopeless.
static const double least_gain = 0.03, least_part = 0.15;
enum { MOST_STARTS = 16, MOST_CHANGES_KEPT = 12 };

typedef struct descent {
    const sf_planner *planner;
    sf_tried *best;
    sf_candidate *list;
    const sf_plan_trial **trials;
    size_t count;
} descent;

// Goes through the list in order, and keeps a candidate that is accepted or beats the best. Later
// ones run ahead on spare cores, so the number of cores does not change the result. It stops at
// one that is accepted or, if `hasty`, kept; `taken` is then its place, and else the list's length.
static bool go_through(descent *d, bool hasty, size_t *taken) {
    const sf_planner *planner = d->planner;
    size_t width = sf_plan_trials_width(planner->trials);
    for (*taken = 0; *taken < d->count; ++*taken) {
        size_t i = *taken;
        if (i % width == 0 &&
            !sf_plan_trials_run(planner->trials, &d->list[i],
                                (size_t)sf_min((int64_t)width, (int64_t)(d->count - i)), 0, 1,
                                &d->trials[i], planner->error))
            return false;
        const sf_plan_trial *trial = d->trials[i], *best = d->best->trial;
        bool better =
            !best ||
            trial->score < best->score - (hasty ? fmax(least_gain, least_part * best->score) : 0);
        if (!better && !(trial->passes && !best->passes)) continue;
        d->best->candidate = d->list[i];
        d->best->trial = trial;
        if (!sf_planner_check(planner, d->best)) return false;
        if (d->best->accepted || hasty) return true;
    }
    return true;
}

static bool fits_one_gpu(const sf_plan_problem *problem, const sf_candidate *candidate) {
    double bytes = 0, memory_bytes = (double)problem->setup.device.memory_bytes;
    for (int32_t i = 0; i < problem->model_count; i++)
        bytes += sf_choices_bytes(&problem->models[i], &candidate->models[i]);
    return memory_bytes == 0 || bytes <= memory_bytes;
}

static void add_placements(descent *d, int32_t gpus, const sf_candidate *settings,
                           const double *demands) {
    const sf_plan_problem *problem = d->planner->problem;
    sf_candidate *next = &d->list[d->count];
    next[0] = next[1] = next[2] = *settings;
    sf_place_together(problem, gpus, &next[0]);
    sf_place_in_line(problem, gpus, demands, false, &next[1]);
    sf_place_in_line(problem, gpus, demands, true, &next[2]);
    d->count += 3;
}

static void list_starts(descent *d, int32_t gpus, const sf_candidate *guide,
                        const double *demands) {
    const sf_plan_problem *problem = d->planner->problem;
    if (guide) add_placements(d, gpus, guide, demands);
    sf_candidate plain = sf_candidate_plain(problem, problem->policies[0], false);
    add_placements(d, gpus, &plain, demands);
    plain.policy = problem->policies[problem->policy_count > 1];
    sf_candidate_prioritise(problem, &plain);
    add_placements(d, gpus, &plain, demands);
    if (fits_one_gpu(problem, &plain)) return;
    sf_candidate lean = sf_candidate_plain(problem, problem->policies[0], true);
    add_placements(d, gpus, &lean, demands);
}

// Each round begins with the change after the one that was last kept.
static bool improve(descent *d, size_t *kinds) {
    const sf_plan_problem *problem = d->planner->problem;
    size_t count = sf_change_count(problem), next = 0, taken;
    for (int kept = 0; kept < MOST_CHANGES_KEPT && d->best->trial->run && !d->best->accepted;
         kept++) {
        d->count = 0;
        for (size_t i = 0; i < count; i++) {
            d->list[d->count] = d->best->candidate;
            kinds[d->count] = (next + i) % count;
            d->count +=
                sf_change_make(problem, d->best->trial, kinds[d->count], &d->list[d->count]);
        }
        if (!go_through(d, true, &taken)) return false;
        if (taken == d->count) return true;
        next = kinds[taken] + 1;
    }
    return true;
}

bool sf_descend(const sf_planner *planner, int32_t gpus, const sf_candidate *guide,
                const double *demands, sf_tried *best) {
    size_t room = MOST_STARTS + sf_change_count(planner->problem), taken;
    descent d = {planner, best, calloc(room, sizeof *d.list),
                 calloc(room, sizeof(sf_plan_trial *))};
    size_t *kinds = calloc(room, sizeof *kinds);
    best->trial = NULL;
    bool ok = d.list && d.trials && kinds;
    if (ok) list_starts(&d, gpus, guide, demands);
    ok = ok ? go_through(&d, false, &taken) && improve(&d, kinds) : sf_no_memory(planner->error);
    free(d.list);
    free((void *)d.trials);
    free(kinds);
    return ok;
}

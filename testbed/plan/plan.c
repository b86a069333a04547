#include "testbed/plan/plan.h"

#include "base/array.h"
#include "testbed/plan/baselines.h"
#include "testbed/plan/descent.h"
#include "testbed/plan/placement.h"

#include <math.h>
#include <string.h>

// A model's jobs vary in number from seed to seed.
static const double spare_jobs = 1.15;
static const double first_traffic = 1.25, last_traffic = 5, traffic_precision = 1.04;

// By how many times the run is too short for the objective that is furthest short of jobs.
static double shortfall_of(const sf_plan_trial *trial, size_t count, size_t *objective) {
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        const sf_objective_result *each = &trial->objectives[i];
        double shortfall = (double)each->least_jobs / fmax((double)each->measured.jobs, 0.5);
        if (shortfall > most) most = shortfall, *objective = i;
    }
    return most;
}

// One run, with a GPU for each model, shows what would keep every run from passing.
static bool try_first(const sf_planner *planner, sf_fleet_plan *plan) {
    sf_plan_problem *problem = planner->problem;
    sf_tried *first = &plan->best;
    int32_t ones[SF_MOST_PLANNED_MODELS];
    for (int32_t i = 0; i < problem->model_count; i++) ones[i] = 1;
    for (int lean = false; lean <= true && !(first->trial && first->trial->run); lean++) {
        first->candidate = sf_candidate_plain(problem, "streams", lean);
        if (!sf_place_apart(problem, ones, &first->candidate))
            return sf_bad_input(planner->error, "the models need over %d GPUs", SF_MOST_GPUS);
        if (!sf_planner_try(planner, first)) return false;
    }
    if (!first->trial->run) return sf_bad_input(planner->error, "%s", first->trial->problem);
    size_t count = problem->objectives->count;
    double shortfall = shortfall_of(first->trial, count, &plan->limit) * spare_jobs;
    if (shortfall > 1 && !(sf_plan_problem_lengthen(problem, shortfall, planner->error) &&
                           sf_planner_try(planner, first)))
        return false;
    if (!first->trial->run) return sf_bad_input(planner->error, "%s", first->trial->problem);
    if (shortfall_of(first->trial, count, &plan->limit) > 1) plan->outcome = SF_PLAN_TOO_FEW_JOBS;
    return true;
}

// Somewhat more than the GPUs that a model fills. A token model fills all that it is given, so
// the last of its own GPUs is taken to have some room.
static void find_demands(const sf_plan_problem *problem, const sf_tried *apart, double *demands) {
    for (int32_t i = 0; i < problem->model_count; i++) {
        double own = sf_gpu_set_count(&apart->candidate.models[i].on);
        double busy = apart->trial->run ? apart->trial->models[i].busy : 0;
        demands[i] = fmin(busy + 0.25 * own, own - (problem->models[i].model->tokens ? 0.5 : 0));
    }
}

static bool allows(const sf_plan_problem *problem, const sf_candidate *candidate) {
    bool has_policy = false;
    for (size_t i = 0; i < problem->policy_count; i++)
        has_policy |= strcmp(problem->policies[i], candidate->policy) == 0;
    return has_policy && (!problem->fixed_gpus || problem->fixed_gpus == candidate->gpus);
}

static void consider(const sf_plan_problem *problem, const sf_tried *baseline, sf_tried *best) {
    if (baseline->accepted && allows(problem, &baseline->candidate) &&
        (!best->accepted || baseline->candidate.gpus < best->candidate.gpus))
        *best = *baseline;
}

// A search that fails costs many runs, and one that succeeds few. So it comes down from above.
static bool take_gpus_away(const sf_planner *planner, const double *demands, sf_tried *best) {
    int32_t too_few = (int32_t)sf_max(planner->problem->least_gpus - 1, 0);
    while (best->candidate.gpus - too_few > 1) {
        int32_t gpus = best->candidate.gpus;
        gpus -= (int32_t)sf_max((gpus - too_few) / (too_few ? 2 : 8), 1);
        sf_tried fewer;
        if (!sf_descend(planner, gpus, &best->candidate, demands, &fewer)) return false;
        if (fewer.accepted)
            *best = fewer;
        else
            too_few = gpus;
    }
    return true;
}

// With no baseline to start from, it tries the GPUs that the baseline came to, and then more.
static bool find_any(const sf_planner *planner, int32_t gpus, const double *demands,
                     sf_tried *best) {
    enum { TRIES = 2 };
    int32_t fixed = planner->problem->fixed_gpus;
    for (int i = 0; i < (fixed ? 1 : TRIES) && !best->accepted; i++)
        if (!sf_descend(planner, fixed ? fixed : (int32_t)sf_min(gpus << 2 * i, SF_MOST_GPUS), NULL,
                        demands, best))
            return false;
    return true;
}

static bool find_headroom(const sf_planner *planner, sf_fleet_plan *plan) {
    plan->most_traffic = isfinite(planner->problem->setup.workload.rate) ? 1 : NAN;
    sf_tried more = plan->best;
    double too_much = INFINITY;
    while (too_much > plan->most_traffic * traffic_precision && !plan->bears_more) {
        double traffic = isinf(too_much) ? fmax(pow(plan->most_traffic, 2), first_traffic)
                                         : sqrt(plan->most_traffic * too_much);
        more.candidate.traffic = traffic = round(100 * traffic) / 100;
        if (!sf_planner_try(planner, &more)) return false;
        *(more.trial->passes ? &plan->most_traffic : &too_much) = traffic;
        plan->bears_more = isinf(too_much) && traffic > last_traffic;
        if (more.trial->passes || !more.trial->run) continue;
        plan->limit = more.trial->limit;
        plan->by_overload =
            more.trial->overloaded && more.trial->objectives[plan->limit].strain <= 1;
    }
    return true;
}

bool sf_plan_find(const sf_planner *planner, sf_fleet_plan *plan) {
    const sf_plan_problem *problem = planner->problem;
    *plan = (sf_fleet_plan){.outcome = SF_PLAN_NOT_FOUND, .most_traffic = NAN};
    if (!try_first(planner, plan)) return false;
    if (plan->outcome == SF_PLAN_TOO_FEW_JOBS) return true;

    sf_tried apart = plan->best, *best = &plan->best;
    if (!sf_baseline_apart(planner, &apart)) return false;
    if (apart.trial->run && apart.trial->problem) {
        *best = apart;
        plan->outcome = SF_PLAN_IN_DOUBT;
        return true;
    }
    sf_tried together = apart, raised = apart;
    sf_candidate_prioritise(problem, &raised.candidate);
    if (!sf_baseline_together(planner, &together) || !sf_baseline_together(planner, &raised))
        return false;
    plan->apart_gpus = apart.accepted ? apart.candidate.gpus : 0;
    plan->streams_gpus = together.accepted ? together.candidate.gpus : 0;
    plan->raised_gpus = raised.accepted ? raised.candidate.gpus : 0;
    consider(problem, &together, best);
    consider(problem, &raised, best);
    consider(problem, &apart, best);

    double demands[SF_MOST_PLANNED_MODELS];
    find_demands(problem, &apart, demands);
    if (!find_any(planner, apart.candidate.gpus, demands, best)) return false;
    if (best->accepted && !problem->fixed_gpus && !take_gpus_away(planner, demands, best))
        return false;
    plan->limit = (best->refuter ? best->refuter : best->trial)->limit;
    if (!best->accepted) return true;
    plan->outcome = SF_PLAN_FOUND;
    return find_headroom(planner, plan);
}

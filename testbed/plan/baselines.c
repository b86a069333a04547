#include "testbed/plan/baselines.h"

#include "base/array.h"
#include "testbed/plan/placement.h"

// More GPUs are of no use once two doublings in a row have each gained less than this.
static const double least_gain = 0.02;
enum { MOST_IDLE_DOUBLINGS = 2, MOST_CHECKS = 8 };

// Some numbers of GPUs, each to be as low as can be: one for each model, or one for all.
typedef struct sizing {
    const sf_planner *planner;
    sf_tried *tried;
    bool apart;
    int32_t count;
    int32_t sizes[SF_MOST_PLANNED_MODELS];
    int32_t too_few[SF_MOST_PLANNED_MODELS]; // as far as is known
} sizing;

// False if there would be too many GPUs.
static bool place(const sizing *s) {
    const sf_plan_problem *problem = s->planner->problem;
    sf_candidate placed = s->tried->candidate;
    if (s->apart ? !sf_place_apart(problem, s->sizes, &placed) : s->sizes[0] > SF_MOST_GPUS)
        return false;
    if (!s->apart) sf_place_together(problem, s->sizes[0], &placed);
    s->tried->candidate = placed;
    return true;
}

static bool is_to_blame(const sizing *s, const sf_plan_trial *trial, int32_t i) {
    if (!s->apart) return true;
    const sf_plan_model *model = &s->planner->problem->models[i];
    return trial->run && (!model->pinned || model->everywhere) &&
           (trial->models[i].strain > 1 || (trial->overloaded && trial->slowed == i));
}

// Only an objective of its own tells for sure that a model has too few GPUs.
static bool is_surely_short(const sizing *s, const sf_plan_trial *trial, int32_t model) {
    for (size_t i = 0; s->apart && i < s->planner->problem->objectives->count; i++)
        if (trial->objectives[i].model == model && trial->objectives[i].strain > 1) return true;
    return !s->apart || s->count == 1;
}

// Adds a part to each size that the trial blames, and at least one GPU. False if none can grow.
static bool grow(sizing *s, const sf_plan_trial *trial, double part) {
    bool grown = false;
    for (int32_t i = 0; i < s->count; i++) {
        if (!is_to_blame(s, trial, i)) continue;
        if (is_surely_short(s, trial, i)) s->too_few[i] = s->sizes[i];
        s->sizes[i] += (int32_t)sf_max((int64_t)(s->sizes[i] * part), 1);
        grown = true;
    }
    return grown && place(s);
}

static bool double_until_it_passes(sizing *s) {
    if (!sf_planner_try(s->planner, s->tried)) return false;
    for (int idle = 0; idle < MOST_IDLE_DOUBLINGS && !s->tried->trial->passes;) {
        const sf_plan_trial *before = s->tried->trial;
        if (!grow(s, before, 1)) return true;
        if (!sf_planner_try(s->planner, s->tried)) return false;
        bool gained = before->overloaded || s->tried->trial->score < before->score - least_gain;
        idle = gained ? 0 : idle + 1;
    }
    return true;
}

static bool bisect(sizing *s, int32_t i) {
    for (int32_t enough = s->sizes[i];; s->sizes[i] = enough) {
        if (enough - s->too_few[i] <= 1) return place(s) && sf_planner_try(s->planner, s->tried);
        s->sizes[i] = (s->too_few[i] + enough + 1) / 2;
        if (!place(s) || !sf_planner_try(s->planner, s->tried)) return false;
        *(s->tried->trial->passes ? &enough : &s->too_few[i]) = s->sizes[i];
    }
}

static bool find_fewest(sizing *s) {
    if (!place(s))
        return sf_bad_input(s->planner->error, "the models need over %d GPUs", SF_MOST_GPUS);
    if (!double_until_it_passes(s)) return false;
    if (!s->tried->trial->passes) return true;
    for (int32_t i = 0; i < s->count; i++)
        if (!bisect(s, i)) return false;
    for (int checks = 1;; checks++) {
        if (!sf_planner_check(s->planner, s->tried)) return false;
        if (s->tried->accepted || checks == MOST_CHECKS || !grow(s, s->tried->refuter, 1.0 / 16))
            return true;
        if (!sf_planner_try(s->planner, s->tried)) return false;
    }
}

bool sf_baseline_apart(const sf_planner *planner, sf_tried *apart) {
    sizing s = {planner, apart, true, planner->problem->model_count};
    for (int32_t i = 0; i < s.count; i++) s.sizes[i] = 1;
    return find_fewest(&s);
}

bool sf_baseline_together(const sf_planner *planner, sf_tried *together) {
    sizing s = {planner, together, false, 1, {together->candidate.gpus}};
    s.too_few[0] = (int32_t)sf_max(planner->problem->least_gpus - 1, 0);
    return find_fewest(&s);
}

#include "testbed/plan/placement.h"

#include "base/array.h"

#include <math.h>

static void place_pinned(const sf_plan_problem *problem, int32_t gpus, sf_candidate *candidate) {
    candidate->gpus = gpus;
    for (int32_t i = 0; i < problem->model_count; i++) {
        const sf_plan_model *model = &problem->models[i];
        if (model->pinned)
            candidate->models[i].on = model->everywhere ? sf_gpu_range(0, gpus) : model->model->on;
    }
}

// A model that is pinned to all the GPUs adds its count to them, since it can have none alone.
bool sf_place_apart(const sf_plan_problem *problem, const int32_t *counts,
                    sf_candidate *candidate) {
    int32_t gpus = problem->least_gpus, least = 1;
    for (int32_t i = 0; i < problem->model_count; i++) {
        if (problem->models[i].everywhere) least = (int32_t)sf_max(least, counts[i]);
        if (problem->models[i].pinned) continue;
        if (gpus + counts[i] > SF_MOST_GPUS) return false;
        candidate->models[i].on = sf_gpu_range(gpus, counts[i]);
        gpus += counts[i];
    }
    if (least > SF_MOST_GPUS) return false;
    place_pinned(problem, (int32_t)sf_max(gpus, least), candidate);
    return true;
}

// Lists the models that are not pinned, by falling key, and gives their number.
static int32_t list_free(const sf_plan_problem *problem, const double *keys, int32_t *order) {
    int32_t count = 0;
    for (int32_t model = 0; model < problem->model_count; model++) {
        if (problem->models[model].pinned) continue;
        int32_t at = count++;
        for (; at > 0 && keys[order[at - 1]] < keys[model]; at--) order[at] = order[at - 1];
        order[at] = model;
    }
    return count;
}

typedef struct packing {
    sf_candidate *candidate;
    double bytes[SF_MOST_PLANNED_MODELS];
    double room[SF_MOST_GPUS]; // memory that is left
} packing;

// Adds a copy of the model where it fits: on the GPU with the most room, or the least if `tightly`.
static bool add_copy(packing *pack, int32_t model, bool tightly) {
    sf_gpu_set *on = &pack->candidate->models[model].on;
    int32_t best = -1;
    for (int32_t gpu = 0; gpu < pack->candidate->gpus; gpu++) {
        if (sf_gpu_set_has(on, gpu) || pack->room[gpu] < pack->bytes[model]) continue;
        if (best < 0 ||
            (tightly ? pack->room[gpu] < pack->room[best] : pack->room[gpu] > pack->room[best]))
            best = gpu;
    }
    if (best < 0) return false;
    sf_gpu_set_put(on, best, true);
    pack->room[best] -= pack->bytes[model];
    return true;
}

// Gives each model a first copy, the largest first, and then more in turn. False if one has none.
static bool pack_models(const sf_plan_problem *problem, sf_candidate *candidate, bool tightly) {
    packing pack = {candidate};
    int64_t memory_bytes = problem->setup.device.memory_bytes;
    for (int32_t gpu = 0; gpu < candidate->gpus; gpu++)
        pack.room[gpu] = memory_bytes ? (double)memory_bytes : INFINITY;
    for (int32_t i = 0; i < problem->model_count; i++) {
        pack.bytes[i] = sf_choices_bytes(&problem->models[i], &candidate->models[i]);
        if (!problem->models[i].pinned) candidate->models[i].on = (sf_gpu_set){0};
        for (int32_t gpu = 0; gpu < candidate->gpus; gpu++)
            if (sf_gpu_set_has(&candidate->models[i].on, gpu)) pack.room[gpu] -= pack.bytes[i];
    }
    int32_t order[SF_MOST_PLANNED_MODELS], count = list_free(problem, pack.bytes, order);
    for (int32_t i = 0; i < count; i++)
        if (!add_copy(&pack, order[i], tightly)) return false;
    for (bool added = true; added;) {
        added = false;
        for (int32_t i = 0; i < count; i++) added |= add_copy(&pack, order[i], false);
    }
    return true;
}

// If they do not fit, they are left on all the GPUs, and the candidate fails to load.
void sf_place_together(const sf_plan_problem *problem, int32_t gpus, sf_candidate *candidate) {
    place_pinned(problem, gpus, candidate);
    if (pack_models(problem, candidate, false) || pack_models(problem, candidate, true)) return;
    for (int32_t i = 0; i < problem->model_count; i++)
        if (!problem->models[i].pinned) candidate->models[i].on = sf_gpu_range(0, gpus);
}

void sf_place_in_line(const sf_plan_problem *problem, int32_t gpus, const double *demands,
                      bool rounded, sf_candidate *candidate) {
    place_pinned(problem, gpus, candidate);
    double urgencies[SF_MOST_PLANNED_MODELS], total = 0;
    for (int32_t i = 0; i < problem->model_count; i++)
        urgencies[i] = (double)problem->models[i].urgency;
    int32_t order[SF_MOST_PLANNED_MODELS], count = list_free(problem, urgencies, order);
    for (int32_t i = 0; i < count; i++) total += demands[order[i]];
    // The line starts past the pinned models' GPUs, if there are any others.
    double start = problem->least_gpus < gpus ? problem->least_gpus : 0;
    double scale = (gpus - start) / total;
    for (int32_t i = 0; i < count; i++) {
        double end = start + demands[order[i]] * scale;
        int64_t first = sf_min(rounded ? llround(start) : (int64_t)(start + 1e-9), gpus - 1);
        int64_t past =
            sf_clamp(rounded ? llround(end) : (int64_t)ceil(end - 1e-9), first + 1, gpus);
        candidate->models[order[i]].on = sf_gpu_range(first, past - first);
        start = end;
    }
}

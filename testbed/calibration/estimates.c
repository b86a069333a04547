#include "testbed/calibration/estimates.h"

#include "base/array.h"
#include "base/options.h"
#include "devices/scaling.h"

#include <math.h>

static const double part_steps = 50; // in a whole

// Each time's relative error counts by its stage's duration.
typedef struct misses {
    double weighted, weight;
} misses;

static void add_misses(const sf_device *device, const sf_stage *stage, misses *sum) {
    sf_stage ordinary = *stage;
    ordinary.confined = NULL;
    for (int32_t i = 0; stage->kind == SF_KERNEL && stage->confined && i < stage->confined->count;
         i++) {
        const sf_confined_time *time = &stage->confined->items[i];
        if (time->beside_copy || time->duration_ns == 0) continue;
        double estimate_ns = (double)sf_time_on_ns(device, &ordinary, time->sms);
        sum->weighted +=
            (double)stage->duration_ns * fabs(estimate_ns / (double)time->duration_ns - 1);
        sum->weight += (double)stage->duration_ns;
    }
}

// NAN if there is nothing to compare.
static double mean_error(const sf_device *device, const sf_model *models, int32_t count) {
    misses sum = {0};
    for (const sf_model *model = models; model < models + count; model++) {
        const sf_profile *profile = &model->profiles[model->profile_count - 1];
        for (int32_t i = 0; i < profile->stage_count; i++)
            add_misses(device, &profile->stages[i], &sum);
    }
    return sum.weight > 0 ? sum.weighted / sum.weight : NAN;
}

static double step_part(double part, int steps) {
    return fmax(round(part * part_steps) + steps, 0) / part_steps;
}

// One of the nine devices that differ by at most a step in each part.
static sf_device neighbour(sf_device device, int index) {
    device.sm_part = step_part(device.sm_part, index % 3 - 1);
    device.memory_part = step_part(device.memory_part, index / 3 - 1);
    return device;
}

void sf_fit_estimates(const sf_model *models, int32_t count, sf_device *device, FILE *notes) {
    double first = mean_error(device, models, count), least = first;
    if (isnan(first)) return;
    for (double before = INFINITY; least < before;) {
        sf_device centre = *device;
        before = least;
        for (int i = 0; i < 9; i++) {
            sf_device tried = neighbour(centre, i);
            if (tried.sm_part + tried.memory_part > 1) continue;
            double error = mean_error(&tried, models, count);
            if (error < least) least = error, *device = tried;
        }
    }
    static const char *const keys[] = {"sm_part", "memory_part"};
    for (size_t i = 0; i < SF_COUNT(keys); i++)
        device->sources[sf_option_find(sf_device_keys, keys[i]) - sf_device_keys] =
            SF_SOURCE_FITTED;
    fprintf(notes,
            "; sm_part and memory_part, from the stages' times on fewer SMs\n"
            ";   off by %.1f%% on average, and by %.1f%% before the fit\n",
            100 * least, 100 * first);
}

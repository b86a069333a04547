#include "testbed/run/basis.h"

#include "base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DOUBT "doubt."

static const double most_assumed_grids = 0.1;  // of a profile's kernels
static const double most_steps_outside = 0.01; // of a token model's steps

SF_PRINTF(3, 4) static bool doubt(sf_run_log *log, const char *key, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sf_run_log_note(log, key, text);
    return true;
}

// Each check stores its doubt about the model, if it has one, and says whether it did.
typedef bool check(sf_run_log *log, const sf_model *model, const sf_device *device);

static bool check_sizes(sf_run_log *log, const sf_model *model, const sf_device *device) {
    (void)device;
    for (int32_t i = 0; i < model->steps.term_count; i++) {
        const sf_term *term = &model->steps.terms[i];
        if (term->oversized)
            return doubt(log, DOUBT "sizes",
                         "some jobs of \"%.200s\" are larger than every profile of %.100s, and "
                         "take too little time; add a larger profile",
                         model->name, term->name);
    }
    return false;
}

static bool check_gpu(sf_run_log *log, const sf_model *model, const sf_device *device) {
    for (int32_t i = 0; i < model->profile_count; i++) {
        const char *gpu =
            model->tokens ? model->tokens->costs.recorded_on : model->profiles[i].recorded_on;
        if (!model->supplied && !sf_device_is(device, gpu))
            return doubt(log, DOUBT "gpu",
                         "\"%.200s\" was recorded on another GPU, the %.100s; record it on the "
                         "%.100s, or choose the --device that it was recorded on",
                         model->name, gpu, device->gpu);
    }
    return false;
}

// A grid decides how much of the GPU its kernel takes.
static bool check_grids(sf_run_log *log, const sf_model *model, const sf_device *device) {
    (void)device;
    for (int32_t i = 0; i < model->profile_count; i++) {
        const sf_profile *profile = &model->profiles[i];
        int64_t kernels = 0;
        for (int32_t j = 0; j < profile->stage_count; j++)
            kernels += profile->stages[j].kind == SF_KERNEL;
        if ((double)profile->assumed_grids > most_assumed_grids * (double)kernels)
            return doubt(log, DOUBT "grids",
                         "the grids of %" PRId64 " of the %" PRId64
                         " kernels of \"%.200s\" were assumed; record a trace that has them",
                         profile->assumed_grids, kernels, model->name);
    }
    return false;
}

static void store_doubts(sf_run_log *log, const sf_setup *setup) {
    static check *const checks[] = {check_sizes, check_gpu, check_grids, NULL};
    const sf_workload *workload = &setup->workload;
    for (check *const *each = checks; *each; each++)
        for (int32_t i = 0; i < workload->model_count; i++)
            if ((*each)(log, &workload->models[i], &setup->device)) break;
}

static void store_number(sf_run_log *log, const char *key, double value) {
    sf_run_log_note(log, key, sf_real_text(value).text);
}

// Gives the largest mean error of the token models' costs on their samples.
static double store_step_costs(sf_run_log *log, const sf_workload *workload,
                               const sf_run_gpus *gpus) {
    double most = 0;
    bool doubted = false;
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        if (!model->tokens || model->supplied) continue;
        const sf_step_costs *costs = &model->tokens->costs;
        const char *const keys[] = {"cost_samples", "cost_mean_error", "cost_worst_error"};
        const double values[] = {(double)costs->sample_count, costs->mean_error,
                                 costs->worst_error};
        for (size_t k = 0; k < SF_COUNT(keys); k++) {
            char *key = sf_format("%s.%s", model->name, keys[k]);
            if (key) store_number(log, key, values[k]);
            free(key);
        }
        most = fmax(most, costs->mean_error);
        double outside = sf_run_gpus_part_far_outside(gpus, i);
        if (outside > most_steps_outside && !doubted)
            doubted = doubt(log, DOUBT "step_costs",
                            "%.3g%% of the steps of \"%.200s\" are far larger than any in its "
                            "step_costs; measure larger ones",
                            100 * outside, model->name);
    }
    return most;
}

static double estimated_part(const sf_workload *workload, const sf_device *device) {
    double most = 0;
    for (int32_t i = 0; i < workload->model_count; i++)
        for (int32_t j = 0; j < workload->models[i].profile_count; j++) {
            const sf_profile *profile = &workload->models[i].profiles[j];
            most = fmax(most, sf_estimated_part(device, profile->stages, profile->stage_count));
        }
    return most;
}

static bool is_partitioned(const sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (workload->models[i].partition) return true;
    return false;
}

void sf_basis_store(sf_run_log *log, const sf_run_gpus *gpus) {
    const sf_setup *setup = gpus->setup;
    store_doubts(log, setup);
    double cost_error = store_step_costs(log, &setup->workload, gpus);
    if (setup->request->backend != SF_BACKEND_SIM) return;
    store_number(log, "mean_error", setup->device.mean_error_percent / 100 + cost_error);
    store_number(log, "tail_error", setup->device.tail_error_percent / 100 + cost_error);
    store_number(log, "estimated", estimated_part(&setup->workload, &setup->device));
    store_number(log, "partitioned", is_partitioned(&setup->workload));
    store_number(log, "host_busy_ns", (double)sf_run_gpus_host_busy_ns(gpus));
}

static double number_of(const sf_stored_run *run, const char *key) {
    const char *text = sf_settings_get(&run->notes, key);
    double value;
    sf_error ignored;
    return text && sf_parse_real(text, &value, &ignored) ? value : 0;
}

sf_basis sf_basis_of(const sf_stored_run *run) {
    sf_basis basis = {
        .mean_error = number_of(run, "mean_error"),
        .tail_error = number_of(run, "tail_error"),
        .estimated = number_of(run, "estimated"),
        .partitioned = number_of(run, "partitioned") != 0,
        .host_busy_ns = number_of(run, "host_busy_ns"),
    };
    sf_doubts *doubts = &basis.doubts;
    if (strcmp(run->execution, "sim") == 0 && !sf_settings_get(&run->notes, "mean_error"))
        doubts->items[doubts->count++] =
            "the run was stored without the simulator's error; run it again with `sofrito run`";
    for (size_t i = 0; i < run->notes.count && doubts->count < SF_MOST_DOUBTS; i++)
        if (strncmp(run->notes.items[i].key, DOUBT, strlen(DOUBT)) == 0)
            doubts->items[doubts->count++] = run->notes.items[i].value;
    return basis;
}

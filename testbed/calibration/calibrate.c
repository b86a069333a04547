#include "testbed/calibration/calibrate.h"

#include "gpu_backend/probe.h"
#include "testbed/calibration/bursts.h"
#include "testbed/calibration/estimates.h"
#include "testbed/run/runtime.h"

#include <stdlib.h>
#include <string.h>

static bool shows_contention(const sf_model *model) {
    return model->supplied && model->replicas > 1;
}

static bool check_models(const sf_setup *setup, sf_error *error) {
    for (int32_t i = 0; i < setup->workload.model_count; i++)
        if (shows_contention(&setup->workload.models[i])) return true;
    return sf_bad_input(error,
                        "%s: contention needs a real model with 2 or more replicas; give a "
                        "`plugin`, or run `torch` models with `python3 -m sofrito calibrate`",
                        setup->request->workload);
}

static bool measure_costs(sf_device *device, FILE *notes, const sf_warnings *warnings,
                          sf_error *error) {
    sf_backend *gpu = sf_gpu_open(&(sf_gpu_config){device, SF_CALIBRATION_QUEUES}, warnings, error);
    if (!gpu) return false;
    sf_gpu_probe *probe = sf_gpu_probe_open(gpu, device, &sf_real_program, error);
    if (!probe) sf_warn(warnings, "could not build a real kernel: %s", error->message);
    bool ok = sf_measure_costs(gpu, device, notes, warnings, error);
    gpu->ops->close(gpu);
    sf_gpu_probe_close(probe);
    return ok;
}

static bool fit_to_models(const sf_setup *setup, sf_backend *gpu, sf_device *device, FILE *notes,
                          const sf_warnings *warnings, sf_error *error) {
    sf_model *models = calloc((size_t)setup->workload.model_count, sizeof *models);
    if (!models) return sf_no_memory(error);
    int32_t count = 0;
    for (int32_t i = 0; i < setup->workload.model_count; i++)
        if (shows_contention(&setup->workload.models[i]))
            models[count++] = setup->workload.models[i];
    sf_fit_estimates(models, count, device, notes);
    sf_fit_to_bursts(gpu, models, count, device, notes, warnings);
    free(models);
    return sf_device_settle(device, error);
}

// The setup's own device is the default one, so its warnings do not apply.
static void measure_models(sf_setup *setup, sf_device *device, FILE *notes,
                           const sf_warnings *warnings) {
    sf_error error;
    sf_runtime *runtime = sf_runtime_open(setup, NULL, &error);
    if (!runtime || !sf_runtime_load(runtime, setup, &error) ||
        !fit_to_models(setup, sf_runtime_backend(runtime), device, notes, warnings, &error))
        sf_warn(warnings, "could not run the models, so contention is taken from %s: %s",
                device->name, error.message);
    if (runtime) sf_runtime_close(runtime);
}

// NULL without memory.
static char *describe(const sf_device *device, const char *timings) {
    sf_device unnamed = *device;
    unnamed.name = "";
    unnamed.summary =
        sf_format("%s, calibrated, with assumed numbers from %s", device->gpu, device->name);
    char *numbers = unnamed.summary ? sf_device_text(&unnamed) : NULL;
    char *text = numbers ? sf_format("%s\n%s", numbers, timings) : NULL;
    free(numbers);
    free(unnamed.summary);
    return text;
}

static char *measure(sf_device *device, sf_setup *setup, const sf_warnings *warnings,
                     sf_error *error) {
    char *timings = NULL, *text = NULL;
    size_t size;
    FILE *notes = open_memstream(&timings, &size);
    if (!notes) {
        sf_no_memory(error);
        return NULL;
    }
    bool ok = measure_costs(device, notes, warnings, error);
    if (ok && setup) measure_models(setup, device, notes, warnings);
    bool noted = fclose(notes) == 0;
    if (ok && !(noted && (text = describe(device, timings)))) sf_no_memory(error);
    free(timings);
    return text;
}

// The GPU backend offers the simulator as a way out of its errors, which here it is not.
static void withdraw_simulator(sf_error *error) {
    static const char offer[] = "use --backend sim, or ";
    char *at = strstr(error->message, offer);
    if (at) memmove(at, at + strlen(offer), strlen(at) - strlen(offer) + 1);
}

char *sf_calibrate(const char *workload, sf_capturer capturer, const sf_warnings *warnings,
                   sf_error *error) {
    sf_run_request request = {workload, "streams", SF_BACKEND_GPU, capturer};
    sf_inputs inputs = sf_setup_inputs(&request);
    sf_setup setup = {0};
    sf_limits limits;
    sf_device device;
    char *text = NULL;
    if ((!workload ||
         (sf_setup_load(&request, &inputs, &setup, NULL, error) && check_models(&setup, error))) &&
        sf_gpu_limits(SF_CALIBRATION_QUEUES, &limits, error) &&
        sf_device_nearest(&limits, &device, error)) {
        text = measure(&device, workload ? &setup : NULL, warnings, error);
        sf_device_free(&device);
    }
    if (!text) withdraw_simulator(error);
    sf_setup_free(&setup);
    sf_inputs_free(&inputs);
    return text;
}

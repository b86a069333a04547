#include "analysis/fleet.h"

#include "analysis/jobs.h"
#include "base/array.h"
#include "devices/gpu_set.h"

#include <stdlib.h>

static int32_t number_of(const sf_stored_run *run, const char *key, int32_t usual) {
    const char *text = sf_settings_get(&run->options, key);
    return text ? (int32_t)sf_clamp(strtol(text, NULL, 10), 0, SF_MOST_GPUS - 1 + (usual > 0))
                : usual;
}

sf_gpu_span sf_gpus_of(const sf_stored_run *run) {
    int32_t only = number_of(run, "gpu_index", SF_ABSENT);
    if (only != SF_ABSENT) return (sf_gpu_span){only, 1};
    return (sf_gpu_span){0, (int32_t)sf_max(number_of(run, "gpus", 1), 1)};
}

bool sf_is_of_fleet(const sf_stored_run *run) {
    return number_of(run, "gpus", 1) > 1;
}

bool sf_gpu_holds(const sf_stored_run *run, int32_t gpu_index, int32_t model) {
    const char *text = sf_model_option(run, model, "on");
    sf_gpu_set on;
    return !text || !sf_gpu_set_parse(&on, text, SF_MOST_GPUS, &(sf_error){0}) ||
           sf_gpu_set_has(&on, gpu_index);
}

bool sf_run_holds(const sf_stored_run *run, int32_t model) {
    int32_t only = number_of(run, "gpu_index", SF_ABSENT);
    return only == SF_ABSENT || sf_gpu_holds(run, only, model);
}

int32_t sf_gpu_place(sf_gpu_span span, int32_t gpu_index) {
    return (int32_t)sf_clamp((int64_t)gpu_index - span.first, 0, span.count - 1);
}

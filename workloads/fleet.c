#include "workloads/fleet.h"

#include "workloads/keys.h"

#include <inttypes.h>

static bool read_placement(const sf_workload *workload, sf_model *model, sf_error *error) {
    const sf_section *section = sf_sections_model(workload->sections, model->name);
    const sf_entry *entry = sf_section_find(section, "on");
    return sf_gpu_set_parse(&model->on, entry ? entry->value : "all", workload->gpus, error) ||
           sf_blame(section, entry, error);
}

static bool holds_a_model(const sf_workload *workload, int64_t gpu_index) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (sf_gpu_set_has(&workload->models[i].on, gpu_index)) return true;
    return false;
}

static bool check_gpu_index(sf_workload *workload, sf_error *error) {
    const sf_section *section = &workload->sections->workload;
    const sf_entry *entry = sf_section_find(section, "gpu_index");
    if (entry && workload->gpu_index >= workload->gpus)
        return sf_refuse(section, entry, error,
                         "there is no GPU %" PRId64 ", since `gpus` is %" PRId64
                         " and they count from 0",
                         workload->gpu_index, workload->gpus);
    if (!entry || workload->gpus == 1) workload->gpu_index = SF_WHOLE_FLEET;
    return workload->gpu_index == SF_WHOLE_FLEET || holds_a_model(workload, workload->gpu_index) ||
           sf_refuse(section, entry, error, "GPU %" PRId64 " holds no model, so it has no jobs",
                     workload->gpu_index);
}

static void warn_of_empty_gpus(const sf_workload *workload, const sf_warnings *warnings) {
    int64_t empty = 0;
    for (int64_t i = 0; workload->gpus > 1 && i < workload->gpus; i++)
        empty += !holds_a_model(workload, i);
    if (empty > 0)
        sf_warn(warnings, "no model is `on` %" PRId64 " of the %" PRId64 " GPUs", empty,
                workload->gpus);
}

static void remove_key(sf_section *section, const char *key) {
    sf_entry *entry = sf_section_find(section, key);
    if (entry) sf_section_remove(section, entry);
}

// A server gets its jobs from outside, so to it the workload is only its own GPU's models.
static void keep_one_gpu(sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model *model = &workload->models[i];
        if (!sf_workload_runs(workload, model)) model->share = 0;
        model->on = sf_gpu_range(0, 1);
        remove_key(sf_sections_model(workload->sections, model->name), "on");
    }
    remove_key(&workload->sections->workload, "gpus");
    remove_key(&workload->sections->workload, "gpu_index");
    workload->gpus = 1;
    workload->gpu_index = SF_WHOLE_FLEET;
}

bool sf_fleet_keys_load(const sf_loader *loader, sf_workload *workload) {
    sf_error *error = loader->error;
    // Which policy ran is the run's to say.
    remove_key(&workload->sections->workload, "policy");
    if (!sf_section_fill(&workload->sections->workload, sf_fleet_keys, workload, error))
        return false;
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!read_placement(workload, &workload->models[i], error)) return false;
    if (!check_gpu_index(workload, error)) return false;
    warn_of_empty_gpus(workload, loader->warnings);
    if (loader->inputs->outside_jobs && workload->gpu_index != SF_WHOLE_FLEET)
        keep_one_gpu(workload);
    return true;
}

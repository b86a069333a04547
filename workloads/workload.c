#include "base/array.h"
#include "base/shipped.h"
#include "workloads/fleet.h"
#include "workloads/keys.h"
#include "workloads/partitions.h"
#include "workloads/profiles.h"
#include "workloads/token_keys.h"
#include "workloads/traffic.h"

#include <stdlib.h>
#include <string.h>

static bool read_sections(const sf_loader *loader, const char *name, const sf_settings *overrides,
                          sf_workload *workload) {
    sf_error *error = loader->error;
    workload->path = sf_shipped_find("examples", name, ".ini", error);
    if (workload->path) workload->text = sf_inputs_text(loader->inputs, workload->path, error);
    if (!workload->text) return false;
    sf_sections *sections = workload->sections = calloc(1, sizeof *sections);
    if (!sections) return sf_no_memory(error);
    if (!sf_sections_read(sections, workload->path, workload->text, error)) return false;
    for (size_t i = 0; overrides && i < overrides->count; i++)
        if (!sf_sections_override(sections, overrides->items[i].key, overrides->items[i].value,
                                  error))
            return false;
    return true;
}

static bool read_models(const sf_loader *loader, sf_workload *workload) {
    const sf_sections *sections = workload->sections;
    workload->models = calloc(sections->models.count, sizeof *workload->models);
    if (!workload->models) return sf_no_memory(loader->error);
    int exact = false;
    if (!sf_section_fill(&sections->workload, sf_estimate_key, &exact, loader->error)) return false;
    for (size_t i = 0; i < sections->models.count; i++) {
        sf_model *model = &workload->models[workload->model_count++];
        sections->models.items[i].model = (int32_t)i;
        int own_exact = exact;
        if (!sf_model_load(loader, &sections->models.items[i], model) ||
            !sf_section_fill(&sections->models.items[i], sf_estimate_key, &own_exact,
                             loader->error))
            return false;
        model->steps.exact = own_exact;
        if (model->tokens) model->tokens->exact = own_exact;
    }
    return true;
}

static bool settle_steps(const sf_loader *loader, sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!sf_steps_settle(loader, workload, i) || !sf_tokens_settle(loader, workload, i))
            return false;
    return true;
}

static bool read_profiles(const sf_loader *loader, sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++) {
        sf_model *model = &workload->models[i];
        if (!sf_model_load_profiles(loader, sf_workload_runs(workload, model),
                                    sf_sections_model(workload->sections, model->name), model))
            return false;
    }
    return true;
}

typedef struct caveat_keeper {
    sf_workload *workload;
    const sf_warnings *listener;
} caveat_keeper;

static void keep_caveat(void *context, const char *message) {
    const caveat_keeper *keeper = context;
    sf_settings_put(&keeper->workload->caveats, message, "", &(sf_error){0});
    sf_warn(keeper->listener, "%s", message);
}

bool sf_workload_load_from(sf_inputs *inputs, const char *name, const sf_settings *overrides,
                           sf_workload *workload, const sf_warnings *warnings, sf_error *error) {
    *workload = (sf_workload){0};
    const sf_warnings caveats = {keep_caveat, &(caveat_keeper){workload, warnings}};
    const sf_loader loader = {inputs, warnings, error, &caveats};
    // Profiles come last: they are slow to read or capture, and a typing mistake should not wait.
    bool ok = read_sections(&loader, name, overrides, workload) &&
              sf_section_fill(&workload->sections->workload, sf_workload_keys, workload, error) &&
              read_models(&loader, workload) && sf_fleet_keys_load(&loader, workload) &&
              sf_partitions_load(&loader, workload) && sf_traffic_load(&loader, workload) &&
              settle_steps(&loader, workload) && read_profiles(&loader, workload);
    sf_whole_traces_report(&inputs->wholes, warnings);
    if (!ok) sf_workload_free(workload);
    return ok;
}

bool sf_workload_load(const char *name, const sf_settings *overrides, sf_workload *workload,
                      const sf_warnings *warnings, sf_error *error) {
    sf_inputs inputs = {0};
    bool ok = sf_workload_load_from(&inputs, name, overrides, workload, warnings, error);
    if (ok)
        workload->own_inputs = inputs;
    else
        sf_inputs_free(&inputs);
    return ok;
}

sf_gpu_set sf_workload_gpus(const sf_workload *workload) {
    if (workload->gpu_index != SF_WHOLE_FLEET) return sf_gpu_range(workload->gpu_index, 1);
    sf_gpu_set used = {0};
    for (int32_t i = 0; i < workload->model_count; i++)
        for (size_t word = 0; word < SF_COUNT(used.words); word++)
            used.words[word] |= workload->models[i].on.words[word];
    return used;
}

// A policy's file is found from the workload's folder, as any other file is.
static char *value_of(const sf_section *section, const sf_entry *entry) {
    char *name = strndup(entry->value, strcspn(entry->value, ":"));
    bool is_file = name && (sf_ends_with(name, ".c") || sf_ends_with(name, ".so"));
    free(name);
    return is_file ? sf_entry_path(section, entry, entry->value) : strdup(entry->value);
}

bool sf_workload_key(sf_inputs *inputs, const char *name, const char *key, char **value,
                     sf_error *error) {
    sf_workload file = {0};
    bool ok = read_sections(&(sf_loader){inputs, NULL, error}, name, NULL, &file);
    const sf_entry *entry = ok ? sf_section_find(&file.sections->workload, key) : NULL;
    *value = entry ? value_of(&file.sections->workload, entry) : NULL;
    sf_workload_free(&file);
    return ok && (!entry || *value || sf_no_memory(error));
}

void sf_workload_free(sf_workload *workload) {
    for (int32_t i = 0; i < workload->model_count; i++) sf_model_free(&workload->models[i]);
    free(workload->models);
    free(workload->partitions);
    free(workload->arrivals.requests);
    free(workload->unmatched);
    sf_settings_free(&workload->caveats);
    sf_settings_free(&workload->unserved);
    if (workload->sections) sf_sections_free(workload->sections);
    free(workload->sections);
    free(workload->path);
    sf_inputs_free(&workload->own_inputs);
    for (size_t i = 0; i < workload->own_count; i++) free(workload->own_stages[i]);
    free(workload->own_stages);
    *workload = (sf_workload){0};
}

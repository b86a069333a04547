#include "base/options.h"
#include "workloads/batching.h"
#include "workloads/keys.h"
#include "workloads/token_keys.h"

#include <stdlib.h>
#include <string.h>

// A model is recorded or synthetic. An override of `profile` takes the place of a synthetic shape.
static bool check_stage_keys(sf_section *section, sf_error *error) {
    const sf_entry *profile = sf_section_find(section, "profile");
    for (size_t i = 0; !profile && i < section->count; i++)
        if (sf_after_prefix(section->entries[i].key, SF_PROFILE_PREFIX))
            profile = &section->entries[i];
    bool has_profile = profile, overridden = profile && profile->line == 0;
    for (sf_entry *shape;
         has_profile && (shape = sf_section_find_any(section, sf_synthetic_keys));) {
        if (!overridden || shape->line == 0)
            return sf_refuse(
                section, shape, error,
                "%s describes a synthetic model, but \"%.200s\" has a profile; keep one",
                shape->key, section->name);
        sf_section_remove(section, shape);
    }
    const sf_entry *selection = sf_section_find_any(section, sf_profile_keys);
    if (selection && !has_profile)
        return sf_refuse(section, selection, error,
                         "%s selects from a profile, and model \"%.200s\" has none", selection->key,
                         section->name);
    return true;
}

static bool locate_torch(const sf_section *section, sf_model *model, sf_error *error) {
    const sf_entry *entry = sf_section_find(section, "torch");
    char *colon = strrchr(model->torch, ':');
    if (!colon || colon == model->torch || !colon[1])
        return sf_refuse(section, entry, error,
                         "torch: \"%.200s\" is not MODULE:FUNCTION or FILE.py:FUNCTION",
                         model->torch);
    *colon = '\0';
    char *source = sf_ends_with(model->torch, ".py") ? sf_entry_path(section, entry, model->torch)
                                                     : strdup(model->torch);
    char *torch = source ? sf_format("%s:%s", source, colon + 1) : NULL;
    free(source);
    free(model->torch);
    model->torch = torch;
    return torch || sf_no_memory(error);
}

// Given a name with no slash, dlopen would search the system's folders.
static bool locate_plugin(const sf_section *section, sf_model *model, sf_error *error) {
    char *path = sf_entry_path(section, sf_section_find(section, "plugin"), model->plugin);
    free(model->plugin);
    model->plugin = path ? sf_format("%s%s", strchr(path, '/') ? "" : "./", path) : NULL;
    free(path);
    return model->plugin || sf_no_memory(error);
}

static bool locate_code(const sf_section *section, sf_model *model, sf_error *error) {
    if (model->torch && model->plugin)
        return sf_refuse(section, sf_section_find(section, "plugin"), error,
                         "model \"%.200s\" has both torch and plugin; keep one", model->name);
    if (model->torch) return locate_torch(section, model, error);
    return !model->plugin || locate_plugin(section, model, error);
}

static bool copy_user_keys(const sf_section *section, sf_settings *user, sf_error *error) {
    size_t prefix = strlen(SF_USER_PREFIX);
    for (size_t i = 0; i < section->count; i++) {
        const sf_entry *entry = &section->entries[i];
        if (strncmp(entry->key, SF_USER_PREFIX, prefix) == 0 &&
            !sf_settings_put(user, entry->key + prefix, entry->value, error))
            return false;
    }
    return true;
}

// An override that gives the model arrivals of its own takes the place of its share.
static bool prepare_arrivals(sf_section *section, sf_model *model, sf_error *error) {
    const sf_entry *seed = sf_section_find(section, "seed");
    if (!sf_has_own_arrivals(section))
        return !seed ||
               sf_refuse(section, seed, error,
                         "seed belongs in [workload], or in a model with its own arrivals");
    model->arrivals = calloc(1, sizeof *model->arrivals);
    if (!model->arrivals) return sf_no_memory(error);
    sf_entry *share = sf_section_find(section, "share");
    if (!share || model->share == 0) return true;
    bool is_void = share->line > 0;
    for (size_t i = 0; i < section->count; i++)
        is_void &= section->entries[i].line == 0 || !sf_is_arrival_key(section->entries[i].key);
    if (!is_void)
        return sf_refuse(
            section, share, error,
            "model \"%.200s\" has arrivals of its own, so it takes no share; remove one",
            model->name);
    sf_section_remove(section, share);
    return true;
}

bool sf_model_load(const sf_loader *loader, sf_section *section, sf_model *model) {
    sf_error *error = loader->error;
    *model = (sf_model){strdup(section->name), .deadline_ns = SF_NEVER};
    if (!model->name) return sf_no_memory(error);
    const sf_entry *grain = sf_section_find(section, "grain");
    if (grain && !sf_parse_grain(grain->value, &model->grain_ns, error))
        return sf_blame(section, grain, error);
    return sf_section_fill(section, sf_model_keys, model, error) &&
           sf_tokens_load(loader, section, model) &&
           (model->tokens || (sf_batching_load(loader, section, model) &&
                              sf_steps_load(section, &model->steps, error))) &&
           prepare_arrivals(section, model, error) && check_stage_keys(section, error) &&
           locate_code(section, model, error) && copy_user_keys(section, &model->user, error);
}

void sf_model_free(sf_model *model) {
    free(model->name);
    free(model->profiles);
    free(model->profile_names);
    free(model->batch_sizes);
    sf_token_model_free(model->tokens);
    sf_steps_free(&model->steps);
    if (model->arrivals) free(model->arrivals->requests);
    free(model->arrivals);
    sf_settings_free(&model->user);
    sf_options_free(sf_model_keys, model);
}

#include "workloads/batching.h"

#include "base/array.h"
#include "base/options.h"
#include "base/units.h"
#include "workloads/keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// 0 unless these characters spell a size in the plain way.
static int32_t parse_size(const char *text, size_t length) {
    bool plain = length <= 9 && *text != '0' && strspn(text, "0123456789") == length;
    long size = plain ? strtol(text, NULL, 10) : 0;
    return size <= SF_LARGEST_BATCH ? (int32_t)size : 0;
}

int32_t sf_profile_key_size(const char *key) {
    const char *size = sf_after_prefix(key, SF_PROFILE_PREFIX);
    return size ? parse_size(size, strlen(size)) : 0;
}

// Keeps the sizes rising, each once, and within `max_batch`.
static void add_size(sf_model *model, int32_t size) {
    int32_t *at = model->batch_sizes, *end = at + model->profile_count;
    while (at < end && *at < size) at++;
    if (size < 1 || size > model->max_batch || (at < end && *at == size)) return;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = size;
    model->profile_count++;
}

static void add_default_sizes(sf_model *model) {
    for (int32_t power = 1; power <= model->max_batch; power *= 2) {
        add_size(model, power);
        add_size(model, power + power / 2);
    }
    add_size(model, (int32_t)model->max_batch);
}

static bool add_listed_sizes(sf_model *model, const char *list, sf_error *error) {
    for (const char *at = list; *(at += strspn(at, ", \t"));) {
        size_t length = strcspn(at, ", \t");
        int32_t size = parse_size(at, length);
        if (!size)
            return sf_bad_input(error, "batch_sizes: \"%.*s\" is not a whole number from 1 to %d",
                                (int)sf_min((int64_t)length, 200), at, SF_LARGEST_BATCH);
        add_size(model, size);
        at += length;
    }
    return (model->profile_count > 0 && model->batch_sizes[model->profile_count - 1] > 1) ||
           sf_bad_input(error,
                        "batch_sizes has no size from 2 to max_batch, which is %" PRId64
                        "; add one, or set max_batch to 1",
                        model->max_batch);
}

// They are void rather than wrong, so that a sweep can vary `max_batch` from 1.
static void drop_batch_keys(const sf_loader *loader, sf_section *section, sf_model *model) {
    bool is_chosen = model->says_max_batch = sf_section_find(section, "max_batch");
    bool has_steps = sf_section_find(section, "steps");
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        bool is_for_batches = sf_option_find(sf_batch_keys, entry->key) ||
                              strcmp(entry->key, "batch_sizes") == 0 ||
                              (!has_steps && sf_profile_key_size(entry->key) > 1);
        if (!is_for_batches) continue;
        if (!is_chosen)
            sf_warn(loader->warnings, "%s.%s is unused: the model has no `max_batch`", model->name,
                    entry->key);
        sf_section_remove(section, entry);
    }
    model->batch_delay_ns = 0;
}

// A profile of several jobs is of no use to a model that takes one at a time.
static bool check_lone_profile(const sf_section *section, const sf_model *model, sf_error *error) {
    const sf_entry *batched = NULL;
    for (size_t i = 0; i < section->count; i++)
        if (sf_profile_key_size(section->entries[i].key) > 1) batched = &section->entries[i];
    return !batched || model->torch || model->plugin || sf_section_find(section, "steps") ||
           sf_section_find(section, "profile") || sf_section_find(section, "profile.1") ||
           sf_refuse(section, batched, error,
                     "%s is for batches, but model \"%.200s\" runs one job at a time; raise its "
                     "`max_batch`, or add `profile.1 = FILE`",
                     batched->key, model->name);
}

bool sf_batching_load(const sf_loader *loader, sf_section *section, sf_model *model) {
    sf_error *error = loader->error;
    if (!sf_section_fill(section, sf_batch_keys, model, error)) return false;
    if (model->max_batch == 1) {
        if (!check_lone_profile(section, model, error)) return false;
        drop_batch_keys(loader, section, model);
        return true;
    }
    if (sf_section_find(section, "steps"))
        return sf_refuse(section, sf_section_find(section, "max_batch"), error,
                         "model \"%.200s\" has `steps`, whose jobs cannot share a batch; give it a "
                         "max_batch of 1, or remove its `steps`",
                         model->name);
    if (!sf_section_find(section, "replicas")) model->replicas = SF_BATCHED_REPLICAS;
    model->batch_sizes = calloc((size_t)model->max_batch, sizeof *model->batch_sizes);
    if (!model->batch_sizes) return sf_no_memory(error);
    const sf_entry *list = sf_section_find(section, "batch_sizes");
    if (list) return add_listed_sizes(model, list->value, error) || sf_blame(section, list, error);
    add_default_sizes(model);
    return true;
}

static bool check_listed_sizes(const sf_section *section, const sf_entry *list,
                               const sf_settings *sizes, const sf_model *model, sf_error *error) {
    for (int32_t i = 0; i < model->profile_count; i++) {
        int32_t size = model->batch_sizes[i];
        if (!sf_settings_get(sizes, sf_real_text(size).text))
            return sf_refuse(section, list, error,
                             "model \"%.200s\" has no profile for a batch of %d; add `profile.%d = "
                             "FILE`, or take %d out of batch_sizes",
                             model->name, size, size, size);
    }
    return true;
}

// `profile.64 = resnet18` would else give a batch of 64 the time of one job.
static bool check_shipped_size(const sf_section *section, const sf_entry *entry, sf_error *error) {
    int32_t size = sf_profile_key_size(entry->key);
    sf_settings shipped = {0};
    bool ok = size == 0 || sf_shipped_batch_sizes(entry->value, &shipped, error);
    if (ok && shipped.count > 0 && !sf_settings_get(&shipped, sf_real_text(size).text))
        ok = sf_refuse(section, entry, error,
                       "%s ships with no profile for a batch of %d; write `profile = %s` for the "
                       "sizes that it has",
                       entry->value, size, entry->value);
    sf_settings_free(&shipped);
    return ok;
}

bool sf_batching_fit(const sf_loader *loader, const sf_section *section, const sf_settings *sizes,
                     sf_model *model) {
    for (size_t i = 0; i < section->count; i++)
        if (!check_shipped_size(section, &section->entries[i], loader->error)) return false;
    const sf_entry *list = sf_section_find(section, "batch_sizes");
    if (list) return check_listed_sizes(section, list, sizes, model, loader->error);
    model->profile_count = 0;
    for (size_t i = 0; i < sizes->count; i++)
        add_size(model, parse_size(sizes->items[i].key, strlen(sizes->items[i].key)));
    int32_t largest = model->profile_count ? model->batch_sizes[model->profile_count - 1] : 0;
    if (largest < 2)
        return sf_refuse(section, sf_section_find(section, "max_batch"), loader->error,
                         "model \"%.200s\" has no profile for a batch of 2 to %" PRId64
                         " jobs; add one for each size, as in `profile.%" PRId64
                         " = FILE`, or name a database in which `sofrito record` has saved them",
                         model->name, model->max_batch, model->max_batch);
    if (largest < model->max_batch)
        sf_warn(loader->caveats,
                "the batches of \"%s\" hold at most %d jobs, as it has no profile for its "
                "max_batch of %" PRId64,
                model->name, largest, model->max_batch);
    return true;
}

// Lays an override over the section that its key names: [workload], a model, every model or a
// partition.
#include "base/options.h"
#include "workloads/keys.h"
#include "workloads/sections.h"

#include <stdlib.h>
#include <string.h>

// Names and keys may both hold dots, so the longest name that fits wins.
static sf_section *owner_of(const sf_section_list *list, const char *key) {
    sf_section *best = NULL;
    for (size_t i = 0; i < list->count; i++) {
        sf_section *section = &list->items[i];
        size_t length = strlen(section->name);
        if (strncmp(key, section->name, length) == 0 && key[length] == '.' &&
            (!best || length > strlen(best->name)))
            best = section;
    }
    return best;
}

static bool refuse_unknown_owner(const sf_sections *sections, bool is_partition, const char *key,
                                 sf_error *error) {
    const sf_section_list *list = is_partition ? &sections->partitions : &sections->models;
    const char *user = strstr(key, "." SF_USER_PREFIX);
    char *name = strndup(key, (size_t)((user ? user : strrchr(key, '.')) - key));
    if (!name) return sf_no_memory(error);
    sf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < list->count; i++) sf_suggest(&suggestion, list->items[i].name);
    sf_bad_input(error, "%.200s: %s has no %s \"%.200s\"%s", key, sections->workload.path,
                 is_partition ? "partition" : "model", name, suggestion.text);
    free(name);
    return false;
}

static bool replace(sf_section *section, const char *key, const char *value, sf_error *error) {
    sf_entry *old = sf_section_find(section, key);
    if (old) sf_section_remove(section, old);
    return !*value || sf_section_add(section, key, value, 0, error);
}

static bool override_partition(sf_sections *sections, const char *key, const char *value,
                               sf_error *error) {
    sf_section *section = owner_of(&sections->partitions, key);
    const char *added = sf_after_prefix(key, "partition.");
    if (!section && added && sf_ends_with(added, ".sms")) {
        if (!sf_sections_add_partition(sections, added, strlen(added) - strlen(".sms"), error))
            return false;
        section = owner_of(&sections->partitions, key = added);
    }
    if (!section) return refuse_unknown_owner(sections, sf_ends_with(key, ".sms"), key, error);
    const char *own_key = key + strlen(section->name) + 1;
    return sf_check_partition_key(section->name, own_key, error)
               ? replace(section, own_key, value, error)
               : sf_fail_at(error, "%.200s=%.200s", key, value);
}

static bool override_each(sf_section *sections, size_t count, const char *model, const char *key,
                          const char *value, sf_error *error) {
    const char *own_key = model ? key + strlen(model) + 1 : key;
    if (!sf_check_key(model, own_key, error)) return sf_fail_at(error, "%.200s=%.200s", key, value);
    for (size_t i = 0; i < count; i++)
        if (!replace(&sections[i], own_key, value, error)) return false;
    return true;
}

bool sf_sections_override(sf_sections *sections, const char *key, const char *value,
                          sf_error *error) {
    if (!strchr(key, '.')) return override_each(&sections->workload, 1, NULL, key, value, error);
    sf_section *section = owner_of(&sections->models, key);
    const char *model = section ? section->name : sf_after_prefix(key, "*.") ? "*" : NULL;
    // A partition may have the name of the model that it is for.
    if (!model || sf_option_find(sf_partition_keys, key + strlen(model) + 1))
        return override_partition(sections, key, value, error);
    return section ? override_each(section, 1, model, key, value, error)
                   : override_each(sections->models.items, sections->models.count, model, key,
                                   value, error);
}

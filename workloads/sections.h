// A workload file's sections and keys as they were written, with the overrides laid over them.
#ifndef SF_WORKLOADS_SECTIONS_H
#define SF_WORKLOADS_SECTIONS_H

#include "base/settings.h"

#include <sofrito/option.h>

typedef struct sf_entry {
    char *key; // in lower case, up to its first dot
    char *value;
    int line; // 0 for an override
} sf_entry;

typedef struct sf_section {
    const char *path; // of the file
    char *name;       // of its model or partition; NULL for [workload]
    int line;
    sf_entry *entries;
    size_t count, capacity;
    int32_t model; // the index of its model in the workload, or -1 if that is left out
} sf_section;

// The sections of one kind, in the file's order.
typedef struct sf_section_list {
    sf_section *items;
    size_t count, capacity;
    sf_settings names; // keys only, in the same order
} sf_section_list;

typedef struct sf_sections {
    sf_section workload;
    sf_section_list models, partitions;
} sf_sections;

// Refuses unknown and repeated sections and keys. `path` outlives the sections, which starts from
// {0} and is to be freed after a failure too.
bool sf_sections_read(sf_sections *sections, const char *path, const char *text, sf_error *error);

// `key` is a [workload] key, MODEL.KEY, *.KEY for every model, PARTITION.sms, or
// partition.NAME.sms, which adds that partition. An empty value removes the key.
bool sf_sections_override(sf_sections *sections, const char *key, const char *value,
                          sf_error *error);

bool sf_sections_add_partition(sf_sections *sections, const char *name, size_t length,
                               sf_error *error);

// NULL if there is no such model.
sf_section *sf_sections_model(const sf_sections *sections, const char *name);

void sf_sections_free(sf_sections *sections);

// NULL if the key is not there.
sf_entry *sf_section_find(const sf_section *section, const char *key);

// The section's first entry for one of the table's keys, or NULL.
sf_entry *sf_section_find_any(const sf_section *section, const sf_option *table);

// Each of these moves the section's other entries.
bool sf_section_add(sf_section *section, const char *key, const char *value, int line,
                    sf_error *error);
void sf_section_remove(sf_section *section, sf_entry *entry);

// Puts the entry's place before the error's message, or the section's if it is NULL. Gives false.
static inline bool sf_blame(const sf_section *section, const sf_entry *entry, sf_error *error) {
    if (entry && entry->line == 0)
        return sf_fail_at(error, "%s%s%s=%.200s", section->name ? section->name : "",
                          section->name ? "." : "", entry->key, entry->value);
    int line = entry ? entry->line : section->line;
    return line ? sf_fail_at(error, "%s:%d", section->path, line)
                : sf_fail_at(error, "%s", section->path);
}

// Bad input at an entry. Gives false.
#define sf_refuse(section, entry, error, ...) \
    (sf_error_set(error, SF_ERROR_INPUT, __VA_ARGS__), sf_blame(section, entry, error))

// Sets the table's fields to the section's values, else to their defaults.
bool sf_section_fill(const sf_section *section, const sf_option *table, void *owner,
                     sf_error *error);

// Copies the section's values for the table's keys.
bool sf_section_select(const sf_section *section, const sf_option *table, sf_settings *keys,
                       sf_error *error);

// Where `path`, from one of the entry's values, leads: beside the workload file or, for an
// override, from the current folder if it is there. The caller frees it.
char *sf_entry_path(const sf_section *section, const sf_entry *entry, const char *path);

// The file that the entry names, else the shipped FOLDER/NAME.csv. The caller frees it.
char *sf_entry_find_file(const sf_section *section, const sf_entry *entry, const char *folder,
                         bool *shipped, sf_error *error);

#endif

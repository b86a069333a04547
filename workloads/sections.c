#include "workloads/sections.h"

#include "base/array.h"
#include "base/ini.h"
#include "base/options.h"
#include "base/shipped.h"
#include "workloads/keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

sf_entry *sf_section_find(const sf_section *section, const char *key) {
    for (size_t i = 0; i < section->count; i++)
        if (strcasecmp(section->entries[i].key, key) == 0) return &section->entries[i];
    return NULL;
}

sf_entry *sf_section_find_any(const sf_section *section, const sf_option *table) {
    for (size_t i = 0; i < section->count; i++)
        if (sf_option_find(table, section->entries[i].key)) return &section->entries[i];
    return NULL;
}

void sf_section_remove(sf_section *section, sf_entry *entry) {
    free(entry->key);
    free(entry->value);
    section->count--;
    memmove(entry, entry + 1, (size_t)(section->entries + section->count - entry) * sizeof *entry);
}

bool sf_section_add(sf_section *section, const char *key, const char *value, int line,
                    sf_error *error) {
    sf_entry entry = {strdup(key), strdup(value), line};
    if (!entry.key || !entry.value ||
        !SF_RESERVE(section->entries, section->capacity, section->count + 1)) {
        free(entry.key);
        free(entry.value);
        return sf_no_memory(error);
    }
    for (char *at = entry.key; *at && *at != '.'; at++) *at = (char)tolower((unsigned char)*at);
    section->entries[section->count++] = entry;
    return true;
}

static sf_section *find_named(const sf_section_list *list, const char *name) {
    ptrdiff_t place = sf_settings_place(&list->names, name);
    return place < 0 ? NULL : &list->items[place];
}

sf_section *sf_sections_model(const sf_sections *sections, const char *name) {
    return find_named(&sections->models, name);
}

typedef struct reader {
    sf_sections *sections;
    sf_section *section;
    bool in_partition;
} reader;

static bool open_named(reader *r, const char *name, int line, sf_error *error) {
    sf_section_list *list = r->in_partition ? &r->sections->partitions : &r->sections->models;
    const char *kind = r->in_partition ? "partition" : "model";
    name += strspn(name, " \t");
    if (!*name)
        return sf_bad_input(error, "a %s needs a name, as in [%s %s]", kind, kind,
                            r->in_partition ? "reserved" : "resnet18");
    const sf_section *twin = find_named(list, name);
    if (twin)
        return sf_bad_input(error, "%s \"%.200s\" is already on line %d; rename or remove one",
                            kind, name, twin->line);
    if (!SF_RESERVE(list->items, list->capacity, list->count + 1)) return sf_no_memory(error);
    if (!sf_settings_put(&list->names, name, "", error)) return false;
    r->section = &list->items[list->count];
    *r->section =
        (sf_section){r->sections->workload.path, list->names.items[list->count].key, line};
    list->count++;
    return true;
}

bool sf_sections_add_partition(sf_sections *sections, const char *name, size_t length,
                               sf_error *error) {
    char *own = strndup(name, length);
    bool ok = own ? open_named(&(reader){sections, .in_partition = true}, own, 0, error)
                  : sf_no_memory(error);
    free(own);
    return ok;
}

static bool starts_with_word(const char *title, const char *word) {
    return strcspn(title, " \t") == strlen(word) && strncasecmp(title, word, strlen(word)) == 0;
}

static bool open_section(reader *r, const char *title, int line, sf_error *error) {
    r->in_partition = starts_with_word(title, "partition");
    if (r->in_partition || starts_with_word(title, "model"))
        return open_named(r, title + strcspn(title, " \t"), line, error);
    if (strcasecmp(title, "workload") != 0)
        return sf_bad_input(
            error,
            "unknown section [%.200s]; expected [workload], [model NAME] or [partition NAME]",
            title);
    r->section = &r->sections->workload;
    if (r->section->line)
        return sf_bad_input(error, "[workload] is already on line %d; join the two",
                            r->section->line);
    r->section->line = line;
    return true;
}

static bool visit(void *context, const sf_ini_entry *entry, sf_error *error) {
    reader *r = context;
    if (!entry->key) return open_section(r, entry->section, entry->line, error);
    if (!r->section)
        return sf_bad_input(error, "\"%.200s\" is in no section; put [workload] above it",
                            entry->key);
    if (!(r->in_partition ? sf_check_partition_key : sf_check_key)(r->section->name, entry->key,
                                                                   error))
        return false;
    const sf_entry *twin = sf_section_find(r->section, entry->key);
    if (twin)
        return sf_bad_input(error, "%s is already set on line %d; remove one", twin->key,
                            twin->line);
    if (!*entry->value)
        return sf_bad_input(error, "%.200s has no value; give it one, or remove it", entry->key);
    return sf_section_add(r->section, entry->key, entry->value, entry->line, error);
}

bool sf_sections_read(sf_sections *sections, const char *path, const char *text, sf_error *error) {
    sections->workload.path = path;
    if (!sf_ini_parse(path, text, visit, &(reader){sections}, error)) return false;
    return sections->models.count > 0 ||
           sf_bad_input(error,
                        "%s: has no [model NAME] section; `sofrito new workload FILE` "
                        "writes a file to start from",
                        path);
}

static void free_section(sf_section *section) {
    while (section->count > 0) sf_section_remove(section, &section->entries[section->count - 1]);
    free(section->entries);
}

static void free_list(sf_section_list *list) {
    for (size_t i = 0; i < list->count; i++) free_section(&list->items[i]);
    free(list->items);
    sf_settings_free(&list->names);
}

void sf_sections_free(sf_sections *sections) {
    free_section(&sections->workload);
    free_list(&sections->models);
    free_list(&sections->partitions);
}

// 1,5 and 0,257 can only be fractions, but 1,500 may be thousands.
static char *find_decimal_comma(char *text) {
    static const char digits[] = "0123456789";
    size_t whole = strspn(text, digits);
    if (whole == 0 || text[whole] != ',') return NULL;
    size_t fraction = strspn(text + whole + 1, digits);
    bool may_group = fraction == 3 && whole <= 3 && text[0] != '0';
    return fraction > 0 && !may_group && !strpbrk(text + whole + 1, ".,") ? text + whole : NULL;
}

static bool set_field(const sf_option *option, void *owner, const char *value, sf_error *error) {
    char *copy = strdup(value);
    if (!copy) return sf_no_memory(error);
    char *comma = option->type == SF_OPTION_TEXT ? NULL : find_decimal_comma(copy);
    if (comma) *comma = '.';
    bool ok = sf_option_set(option, owner, copy, error);
    free(copy);
    return ok;
}

bool sf_section_fill(const sf_section *section, const sf_option *table, void *owner,
                     sf_error *error) {
    if (!sf_options_reset(table, owner, error)) return false;
    for (; table->name; table++) {
        const sf_entry *entry = sf_section_find(section, table->name);
        if (entry && !set_field(table, owner, entry->value, error))
            return sf_blame(section, entry, error);
    }
    return true;
}

bool sf_section_select(const sf_section *section, const sf_option *table, sf_settings *keys,
                       sf_error *error) {
    for (; table->name; table++) {
        const sf_entry *entry = sf_section_find(section, table->name);
        if (entry && !sf_settings_put(keys, table->name, entry->value, error)) return false;
    }
    return true;
}

char *sf_entry_path(const sf_section *section, const sf_entry *entry, const char *path) {
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0) return sf_format("%s%s", home, path + 1);
    if (entry->line == 0 && access(path, F_OK) == 0) return strdup(path);
    return sf_path_beside(section->path, path);
}

char *sf_entry_find_file(const sf_section *section, const sf_entry *entry, const char *folder,
                         bool *shipped, sf_error *error) {
    char *path = sf_entry_path(section, entry, entry->value);
    if (!path) sf_no_memory(error);
    *shipped = path && access(path, F_OK) != 0 && !strpbrk(entry->value, "./");
    if (!*shipped) return path;
    free(path);
    return sf_shipped_named(folder, entry->value, ".csv", error);
}

// Reads and writes device files. [device] describes the GPU; each number stands in the section
// that says where it comes from.
#include "base/array.h"
#include "base/ini.h"
#include "base/options.h"
#include "base/shipped.h"
#include "base/units.h"
#include "devices/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// The format rises only with a change that an older reader would misread. A new key needs none,
// but it needs a default with which older files keep their meaning.
enum { FORMAT = 1, MOST_BASES = 8 };

static const char *const source_names[] = {
    [SF_SOURCE_ASSUMED] = "assumed",
    [SF_SOURCE_SPECIFIED] = "specified",
    [SF_SOURCE_MEASURED] = "measured",
    [SF_SOURCE_FITTED] = "fitted",
};

static const sf_option description_keys[] = {
    SF_OPTION(sf_device, name, "name", TEXT, "", "a short name; the file's own if left out"),
    SF_OPTION(sf_device, gpu, "gpu", TEXT, "", "the GPU's name, as the driver gives it"),
    SF_OPTION(sf_device, summary, "summary", TEXT, "", "one line about it"),
    {0},
};

typedef struct reader {
    sf_device *device;
    const char *path;
    int depth; // of files based on this one
    sf_device base;
    bool has_format;
    int lines[SF_MAX_DEVICE_KEYS]; // where each key was given
} reader;

static bool read_format(reader *self, const char *value, sf_error *error) {
    int64_t format;
    if (!sf_parse_integer(value, &format, error)) return sf_fail_at(error, "format");
    if (format < 1 || format > FORMAT)
        return sf_bad_input(error, "this Sofrito reads devices up to format %d, not %" PRId64 "%s",
                            FORMAT, format, format > FORMAT ? "; use a newer one" : "");
    self->has_format = true;
    return true;
}

static bool load(const char *name, int depth, sf_device *device, sf_error *error);

// A shipped name, or a path from this file's folder.
static bool read_base(reader *self, const char *value, sf_error *error) {
    if (self->depth == MOST_BASES)
        return sf_bad_input(error, "the files are based on each other, or over %d deep",
                            MOST_BASES);
    bool is_path = strchr(value, '/') || sf_ends_with(value, ".ini");
    char *name = is_path ? sf_path_beside(self->path, value) : strdup(value);
    if (!name) return sf_no_memory(error);
    sf_device_free(&self->base);
    bool ok = load(name, self->depth + 1, &self->base, error);
    free(name);
    return ok;
}

static bool inherit(reader *self, sf_error *error) {
    for (const sf_option *key = sf_device_keys; self->base.name && key->name; key++) {
        if (self->lines[key - sf_device_keys]) continue;
        char *value = sf_option_text(key, &self->base);
        bool ok = value ? sf_option_set(key, self->device, value, error) : sf_no_memory(error);
        free(value);
        if (!ok) return false;
    }
    return true;
}

static bool read_description(reader *self, const sf_ini_entry *entry, sf_error *error) {
    if (strcasecmp(entry->key, "format") == 0) return read_format(self, entry->value, error);
    if (strcasecmp(entry->key, "based_on") == 0) return read_base(self, entry->value, error);
    const sf_option *option = sf_option_find(description_keys, entry->key);
    if (option) return sf_option_set(option, self->device, entry->value, error);
    if (sf_option_find(sf_device_keys, entry->key))
        return sf_bad_input(error, "put %s under [measured], [fitted], [specified] or [assumed]",
                            entry->key);
    sf_suggestion suggestion = {.typed = entry->key};
    sf_suggest(&suggestion, "format");
    sf_suggest(&suggestion, "based_on");
    sf_options_suggest(description_keys, &suggestion);
    return sf_bad_input(error, "unknown key \"%.200s\" in [device]%s", entry->key, suggestion.text);
}

static bool read_number(reader *self, const sf_ini_entry *entry, sf_source source,
                        sf_error *error) {
    if (!sf_device_set(self->device, entry->key, entry->value, source, error)) return false;
    int *line = &self->lines[sf_option_find(sf_device_keys, entry->key) - sf_device_keys];
    if (*line) return sf_bad_input(error, "%s was already given on line %d", entry->key, *line);
    *line = entry->line;
    return true;
}

static bool visit(void *context, const sf_ini_entry *entry, sf_error *error) {
    if (strcasecmp(entry->section, "device") == 0)
        return !entry->key || read_description(context, entry, error);
    for (size_t source = 0; source < SF_COUNT(source_names); source++)
        if (strcasecmp(entry->section, source_names[source]) == 0)
            return !entry->key || read_number(context, entry, (sf_source)source, error);
    return sf_bad_input(error,
                        "a device file has the sections [device], [measured], [fitted], "
                        "[specified] and [assumed], not [%.200s]",
                        entry->section);
}

static bool name_after_file(sf_device *device, const char *path, sf_error *error) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    free(device->name);
    device->name = strndup(file, strlen(file) - (sf_ends_with(file, ".ini") ? strlen(".ini") : 0));
    return device->name || sf_no_memory(error);
}

static bool read_file(reader *self, sf_error *error) {
    sf_device *device = self->device;
    const char *path = self->path;
    if (!sf_options_reset(description_keys, device, error) ||
        !sf_options_reset(sf_device_keys, device, error) || !sf_ini_read(path, visit, self, error))
        return false;
    if (!self->has_format)
        return sf_bad_input(error, "%s: not a device file: [device] lacks \"format = %d\"", path,
                            FORMAT);
    if (!*device->name && !name_after_file(device, path, error)) return false;
    return (inherit(self, error) && sf_device_settle(device, error)) ||
           sf_fail_at(error, "%s", path);
}

static bool load(const char *name, int depth, sf_device *device, sf_error *error) {
    *device = (sf_device){0};
    char *path = sf_shipped_find("devices", name, ".ini", error);
    reader self = {device, path, depth};
    bool ok = path && read_file(&self, error);
    sf_device_free(&self.base);
    free(path);
    if (!ok) sf_device_free(device);
    return ok;
}

bool sf_device_load(const char *name, sf_device *device, sf_error *error) {
    return load(name, 0, device, error);
}

static sf_short_text bytes_text(int64_t bytes) {
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"GiB", 1 << 30}, {"GB", 1000000000}, {"MiB", 1 << 20},
                 {"MB", 1000000},  {"KiB", 1 << 10},   {"", 1}};
    size_t unit = 0;
    while (units[unit].bytes > 1 && (bytes == 0 || bytes % units[unit].bytes != 0)) unit++;
    sf_short_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64 "%s", bytes / units[unit].bytes,
             units[unit].name);
    return result;
}

static bool write_number(FILE *file, const sf_device *device, const sf_option *key) {
    char *value =
        key->type == SF_OPTION_BYTES
            ? strdup(bytes_text(*(const int64_t *)((const char *)device + key->offset)).text)
            : sf_option_text(key, device);
    if (!value) return false;
    int width = fprintf(file, "%s = %s", key->name, value);
    fprintf(file, "%*s ; %s\n", (int)sf_max(34 - width, 0), "", key->help);
    free(value);
    return true;
}

static bool write_section(FILE *file, const sf_device *device, sf_source source) {
    bool opened = false;
    for (const sf_option *key = sf_device_keys; key->name; key++) {
        if (device->sources[key - sf_device_keys] != source) continue;
        if (!opened) fprintf(file, "\n[%s]\n", source_names[source]);
        opened = true;
        if (!write_number(file, device, key)) return false;
    }
    return true;
}

char *sf_device_text(const sf_device *device) {
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    if (!file) return NULL;
    fprintf(file, "[device]\nformat = %d\nname = %s\ngpu = %s\nsummary = %s\n", FORMAT,
            device->name, device->gpu, device->summary);
    bool ok = write_section(file, device, SF_SOURCE_MEASURED) &&
              write_section(file, device, SF_SOURCE_FITTED) &&
              write_section(file, device, SF_SOURCE_SPECIFIED) &&
              write_section(file, device, SF_SOURCE_ASSUMED) && !ferror(file);
    if (fclose(file) == 0 && ok) return text;
    free(text);
    return NULL;
}

void sf_device_free(sf_device *device) {
    sf_options_free(description_keys, device);
    sf_options_free(sf_device_keys, device);
    *device = (sf_device){0};
}

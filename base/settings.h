// An ordered list of KEY=VALUE pairs that owns its strings. Start from {0}.
#ifndef SF_BASE_SETTINGS_H
#define SF_BASE_SETTINGS_H

#include "base/error.h"

#include <stddef.h>

typedef struct sf_setting {
    char *key, *value;
} sf_setting;

typedef struct sf_settings {
    sf_setting *items;
    size_t count, capacity;
    size_t *slots; // a hash table of the keys of a long list: a place plus one, or 0
    size_t slot_count;
} sf_settings;

// Replaces the key's value if it has one.
bool sf_settings_put(sf_settings *settings, const char *key, const char *value, sf_error *error);

bool sf_settings_put_all(sf_settings *settings, const sf_settings *more, sf_error *error);

// Takes "KEY=VALUE".
bool sf_settings_parse(sf_settings *settings, const char *pair, sf_error *error);

// NULL if the key is not there.
const char *sf_settings_get(const sf_settings *settings, const char *key);

// The key's place among the items, or -1.
ptrdiff_t sf_settings_place(const sf_settings *settings, const char *key);

void sf_settings_remove(sf_settings *settings, size_t index);

void sf_settings_free(sf_settings *settings);

#endif

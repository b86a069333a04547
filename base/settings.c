#include "base/settings.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

// A list this short is searched from its start.
enum { SHORT_LIST = 16 };

// The key's slot, or the free one that it would take.
static size_t *slot_of(const sf_settings *settings, const char *key) {
    size_t at = sf_hash_text(SF_HASH_START, key) % settings->slot_count;
    while (settings->slots[at] && strcmp(settings->items[settings->slots[at] - 1].key, key) != 0)
        at = (at + 1) % settings->slot_count;
    return &settings->slots[at];
}

static void fill_slots(sf_settings *settings) {
    memset(settings->slots, 0, settings->slot_count * sizeof *settings->slots);
    for (size_t i = 0; i < settings->count; i++) *slot_of(settings, settings->items[i].key) = i + 1;
}

ptrdiff_t sf_settings_place(const sf_settings *settings, const char *key) {
    if (settings->slots) return (ptrdiff_t)*slot_of(settings, key) - 1;
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].key, key) == 0) return (ptrdiff_t)i;
    return -1;
}

static bool make_room(sf_settings *settings) {
    if (!SF_RESERVE(settings->items, settings->capacity, settings->count + 1)) return false;
    if (settings->count < SHORT_LIST || 2 * settings->count < settings->slot_count) return true;
    if (!SF_RESERVE(settings->slots, settings->slot_count, 4 * settings->count)) return false;
    fill_slots(settings);
    return true;
}

bool sf_settings_put(sf_settings *settings, const char *key, const char *value, sf_error *error) {
    ptrdiff_t place = sf_settings_place(settings, key);
    sf_setting setting = {strdup(key), strdup(value)};
    if (!setting.key || !setting.value || (place < 0 && !make_room(settings))) {
        free(setting.key);
        free(setting.value);
        return sf_no_memory(error);
    }
    if (place >= 0) {
        free(settings->items[place].key);
        free(settings->items[place].value);
        settings->items[place] = setting;
    } else {
        settings->items[settings->count++] = setting;
        if (settings->slots) *slot_of(settings, key) = settings->count;
    }
    return true;
}

bool sf_settings_put_all(sf_settings *settings, const sf_settings *more, sf_error *error) {
    for (size_t i = 0; i < more->count; i++)
        if (!sf_settings_put(settings, more->items[i].key, more->items[i].value, error))
            return false;
    return true;
}

bool sf_settings_parse(sf_settings *settings, const char *pair, sf_error *error) {
    size_t key_length = strcspn(pair, "=");
    if (key_length == 0 || !pair[key_length])
        return sf_bad_input(error, "\"%.200s\" is not KEY=VALUE", pair);
    char *copy = strdup(pair);
    if (!copy) return sf_no_memory(error);
    copy[key_length] = '\0';
    bool ok = sf_settings_put(settings, sf_trim(copy), sf_trim(copy + key_length + 1), error);
    free(copy);
    return ok;
}

const char *sf_settings_get(const sf_settings *settings, const char *key) {
    ptrdiff_t place = sf_settings_place(settings, key);
    return place < 0 ? NULL : settings->items[place].value;
}

void sf_settings_remove(sf_settings *settings, size_t index) {
    sf_setting *item = &settings->items[index];
    free(item->key);
    free(item->value);
    memmove(item, item + 1, (--settings->count - index) * sizeof *item);
    if (settings->slots) fill_slots(settings);
}

void sf_settings_free(sf_settings *settings) {
    for (size_t i = 0; i < settings->count; i++) {
        free(settings->items[i].key);
        free(settings->items[i].value);
    }
    free(settings->items);
    free(settings->slots);
    *settings = (sf_settings){0};
}

#include "analysis/run_keys.h"

#include "base/text.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

static const char *policy_option(const sf_stored_run *run, const char *name) {
    char key[256];
    snprintf(key, sizeof key, "policy.%s", name);
    return sf_settings_get(&run->options, key);
}

static const char *input_hash(const sf_stored_run *run, const char *key) {
    if (!sf_ends_with(key, SF_HASH_ENDING)) return NULL;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(key) - strlen(SF_HASH_ENDING)), key);
    return sf_settings_get(&run->inputs, name);
}

const char *sf_run_setting(const sf_stored_run *run, const char *key) {
    if (strcmp(key, "execution") == 0) return run->execution;
    if (strcmp(key, "workload") == 0) return run->workload;
    if (strcmp(key, "device") == 0) return run->device;
    if (strcmp(key, "gpu") == 0) return run->gpu;
    const char *value = sf_settings_get(&run->varied, key);
    if (!value) value = sf_settings_get(&run->options, key);
    if (!value) value = policy_option(run, key);
    return value ? value : input_hash(run, key);
}

const char *sf_brief_value(const char *value, sf_short_text *room) {
    sf_error ignored;
    double number;
    if (!value || strlen(value) < DBL_DIG || !strchr(value, '.') ||
        !sf_parse_real(value, &number, &ignored))
        return value;
    snprintf(room->text, sizeof room->text, "%.6g", number);
    return room->text;
}

// A model with arrivals of its own has a seed too.
bool sf_is_seed_key(const char *key) {
    return strcmp(key, "seed") == 0 || sf_ends_with(key, ".seed");
}

bool sf_is_policy_key(const sf_stored_run *run, const char *key) {
    return strncmp(key, "policy.", strlen("policy.")) == 0 ||
           (policy_option(run, key) && !sf_settings_get(&run->options, key));
}

static const char *without_policy(const char *key) {
    return strncmp(key, "policy.", strlen("policy.")) == 0 ? key + strlen("policy.") : key;
}

bool sf_is_same_key(const char *a, const char *b) {
    return strcmp(without_policy(a), without_policy(b)) == 0;
}

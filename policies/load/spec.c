#include "policies/load/spec_private.h"

#include "base/array.h"
#include "base/options.h"
#include "policies/load/loader.h"
#include "workloads/grain.h"
#include "workloads/keys.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// The initial values are srpt's, tuned by bench/policies. sf_spec_set reads `grain` itself.
const sf_option sf_common_options[] = {
    {"grain", SF_OPTION_TEXT, .initial = "150us+",
     .help = "slice size: kernel, job or a duration; with + the policy may send a step whole"},
    SF_OPTION(sf_dispatch_limits, slots, "slots", LIMIT, "16",
              "jobs with slices in flight at once, or all", .min = 1, .max = INFINITY),
    SF_OPTION(sf_dispatch_limits, depth, "depth", LIMIT, "2",
              "slices of one job in flight at once, or all", .min = 1, .max = INFINITY),
    SF_OPTION(sf_dispatch_limits, gate, "gate", LIMIT, "all",
              "slices in flight beyond what the SMs hold, or all", .min = 0, .max = INFINITY),
};

struct sf_spec {
    sf_loaded_policy loaded;
    sf_option *options; // the common ones, then the policy's own
    sf_dispatch_limits limits;
    void *state; // as the options leave it
    sf_settings values, defaults;
    sf_settings model_keys;
};

static bool set_grain(sf_spec *spec, const char *value, sf_error *error) {
    bool grows = sf_ends_with(value, "+");
    char *size = strndup(value, strlen(value) - grows);
    int64_t grain_ns = 0;
    bool ok = size ? sf_parse_grain(size, &grain_ns, error) : sf_no_memory(error);
    free(size);
    if (!ok) return false;
    spec->limits.grain_ns = grain_ns;
    spec->limits.grows = grows && grain_ns != SF_GRAIN_JOB;
    char *text = sf_format("%s%s", sf_grain_text(grain_ns).text, spec->limits.grows ? "+" : "");
    ok = text ? sf_settings_put(&spec->values, "grain", text, error) : sf_no_memory(error);
    free(text);
    return ok;
}

static bool note_value(sf_spec *spec, const sf_option *option, const void *owner, sf_error *error) {
    char *text = sf_option_text(option, owner);
    bool ok =
        text ? sf_settings_put(&spec->values, option->name, text, error) : sf_no_memory(error);
    free(text);
    return ok;
}

static bool set(sf_spec *spec, const char *name, const char *value, sf_error *error) {
    const sf_option *option = sf_option_find(spec->options, name);
    if (!option && sf_check_key("", name, &(sf_error){0}))
        return sf_bad_input(error,
                            "unknown option \"%s\"; for the model key, write MODEL.%s or *.%s",
                            name, name, name);
    if (!option) {
        sf_suggestion suggestion = {.typed = name};
        sf_options_suggest(spec->options, &suggestion);
        return sf_bad_input(error, "unknown option \"%s\"%s", name,
                            suggestion.text[0] ? suggestion.text : "; see `sofrito list policies`");
    }
    if (option == spec->options) return set_grain(spec, value, error);
    void *owner = option < spec->options + SF_COMMON_OPTION_COUNT ? &spec->limits : spec->state;
    return sf_option_set(option, owner, value, error) && note_value(spec, option, owner, error);
}

bool sf_spec_set(sf_spec *spec, const char *option, const char *value, sf_error *error) {
    return set(spec, option, value, error) ||
           sf_fail_at(error, "policy \"%s\"", sf_spec_name(spec));
}

// Cuts the first pair off a list. A model key's value may itself hold commas, as `batch_sizes`
// does, so it runs up to the next pair.
static char *next_pair(char **list) {
    char *pair = *list, *end = pair ? strchr(pair, ',') : NULL;
    bool is_model_key = pair && pair[strcspn(pair, ".=,")] == '.';
    while (is_model_key && end && end[1] && end[1 + strcspn(end + 1, "=,")] != '=')
        end = strchr(end + 1, ',');
    if (end) *end++ = '\0';
    *list = end;
    return pair;
}

// Takes OPTION=VALUE,... or NULL. With `model_keys`, it may hold MODEL.KEY=VALUE too.
static bool set_list(sf_spec *spec, const char *list, sf_settings *model_keys, sf_error *error) {
    if (!list) return true;
    char *copy = strdup(list);
    sf_settings pairs = {0};
    bool ok = copy || sf_no_memory(error);
    for (char *left = copy, *pair; ok && (pair = next_pair(&left));)
        ok = !*sf_trim(pair) || sf_settings_parse(&pairs, pair, error);
    for (size_t i = 0; ok && i < pairs.count; i++) {
        const char *key = pairs.items[i].key, *value = pairs.items[i].value;
        ok = model_keys && strchr(key, '.') && !sf_option_find(spec->options, key)
                 ? sf_settings_put(model_keys, key, value, error)
                 : set(spec, key, value, error);
    }
    sf_settings_free(&pairs);
    free(copy);
    return ok;
}

// A policy's rows are as long as its header made them.
static sf_option own_option(const sf_policy *policy, size_t index) {
    sf_option option = {0};
    if (policy->options)
        memcpy(&option, (const char *)policy->options + index * policy->option_bytes,
               (size_t)sf_min(policy->option_bytes, sizeof option));
    return option;
}

static bool check_option(const sf_spec *spec, const sf_option *option, sf_error *error) {
    size_t bytes = option->type == SF_OPTION_FLAG     ? sizeof(bool)
                   : option->type == SF_OPTION_CHOICE ? sizeof(int)
                                                      : sizeof(int64_t);
    if (sf_option_find(spec->options, option->name))
        return sf_bad_input(error, "it already has an option \"%s\"", option->name);
    if (option->offset + bytes > spec->loaded.policy.state_bytes)
        return sf_bad_input(error,
                            "option \"%s\" lies outside its state; set .state_bytes, and "
                            "give the field the type that <sofrito/option.h> names",
                            option->name);
    if (option->type == SF_OPTION_CHOICE && !(option->choices && option->choices[0]))
        return sf_bad_input(error, "option \"%s\" has no .choices", option->name);
    return true;
}

// A table with no last row runs on into other data, which does not point to a name in the program.
static bool count_options(const sf_policy *policy, size_t *count, sf_error *error) {
    for (*count = 0;; ++*count) {
        sf_option option = own_option(policy, *count);
        if (!option.name) return true;
        if ((unsigned)option.type > SF_OPTION_TEXT || !dladdr(option.name, &(Dl_info){0}))
            return sf_bad_input(error, "its table of options does not end; add a last row, {0}");
    }
}

static bool set_up_options(sf_spec *spec, sf_error *error) {
    const sf_policy *policy = &spec->loaded.policy;
    size_t own_count;
    if (!count_options(policy, &own_count, error)) return false;
    spec->options = calloc(SF_COMMON_OPTION_COUNT + own_count + 1, sizeof *spec->options);
    spec->state = calloc(1, policy->state_bytes + 1);
    if (!spec->options || !spec->state) return sf_no_memory(error);
    memcpy(spec->options, sf_common_options, sizeof sf_common_options);
    for (size_t i = 0; i < own_count; i++) {
        sf_option option = own_option(policy, i);
        if (!option.help) option.help = "";
        if (!check_option(spec, &option, error)) return false;
        spec->options[SF_COMMON_OPTION_COUNT + i] = option;
    }
    for (const sf_option *option = spec->options; option->name; option++)
        if (option->initial ? !set(spec, option->name, option->initial, error)
                            : !note_value(spec, option, spec->state, error))
            return false;
    return set_list(spec, spec->loaded.inherited_defaults, NULL, error) &&
           set_list(spec, policy->defaults, NULL, error) &&
           sf_settings_put_all(&spec->defaults, &spec->values, error);
}

static bool is_built_in(const char *name, size_t length) {
    for (const sf_builtin *builtin = sf_builtins; builtin->policy; builtin++)
        if (strlen(builtin->policy->name) == length &&
            memcmp(builtin->policy->name, name, length) == 0)
            return true;
    return false;
}

// A path may hold colons, so a file's name runs to the first suffix that ends it. A built-in
// policy's name is followed by a colon and an option's name.
static size_t name_length(const char *text) {
    size_t builtin_length = strcspn(text, ":");
    if (builtin_length < strcspn(text, "=") &&
        (strcspn(text, "=") < strcspn(text, "./") ||
         (strchr(text, '=') && is_built_in(text, builtin_length))))
        return builtin_length;
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        size_t length = strcspn(dot, ":");
        if ((length == 2 && dot[1] == 'c') || (length == 3 && strncmp(dot, ".so", 3) == 0))
            return (size_t)(dot - text) + length;
    }
    return builtin_length;
}

sf_spec *sf_spec_open(const char *text, sf_error *error) {
    size_t length = name_length(text);
    char *name = strndup(text, length);
    sf_spec *spec = calloc(1, sizeof *spec);
    bool ok = name && spec ? sf_policy_load(name, &spec->loaded, error) : sf_no_memory(error);
    free(name);
    if (ok && !(set_up_options(spec, error) &&
                set_list(spec, text[length] ? text + length + 1 : NULL, &spec->model_keys, error)))
        ok = sf_fail_at(error, "policy \"%s\"", sf_spec_name(spec));
    if (ok) return spec;
    sf_spec_close(spec);
    return NULL;
}

const char *sf_spec_name(const sf_spec *spec) {
    return spec->loaded.policy.name;
}

const char *sf_spec_summary(const sf_spec *spec) {
    return spec->loaded.policy.summary ? spec->loaded.policy.summary : "";
}

const sf_option *sf_spec_options(const sf_spec *spec) {
    return spec->options;
}

const sf_settings *sf_spec_values(const sf_spec *spec) {
    return &spec->values;
}

const sf_settings *sf_spec_model_keys(const sf_spec *spec) {
    return &spec->model_keys;
}

// The options that the first release gave every policy, and each of its own. This never grows.
static const char *const first_options[][5] = {
    {"", "grain", "slots", "depth", "gate"},          {"mlfq", "quantum", "boost", "levels"},
    {"paella", "threshold", "levels", "near", "far"}, {"priority", "beside"},
    {"srpt", "threshold", "levels", "near", "far"},
};

static bool is_first_option(const char *policy, const char *option) {
    for (size_t row = 0; row < SF_COUNT(first_options); row++) {
        const char *const *names = first_options[row];
        if (*names[0] && strcmp(names[0], policy) != 0) continue;
        for (size_t i = 1; i < SF_COUNT(*first_options) && names[i]; i++)
            if (strcmp(names[i], option) == 0) return true;
    }
    return false;
}

bool sf_spec_option_pairs(const sf_spec *spec, const char *name) {
    const sf_policy *policy = &spec->loaded.policy;
    bool is_common = sf_option_find(spec->options, name) < spec->options + SF_COMMON_OPTION_COUNT;
    if (!is_common && !sf_spec_is_built_in(spec) && !policy->extends) return true;
    return is_first_option(policy->extends ? policy->extends : policy->name, name) ||
           strcmp(sf_settings_get(&spec->values, name), sf_settings_get(&spec->defaults, name)) !=
               0;
}

bool sf_spec_is_built_in(const sf_spec *spec) {
    return !spec->loaded.library;
}

void *sf_spec_library(const sf_spec *spec) {
    return spec->loaded.library;
}

int64_t sf_spec_grain_ns(const sf_spec *spec) {
    return spec->limits.grain_ns;
}

uint64_t sf_spec_source_hash(const sf_spec *spec) {
    return spec->loaded.source_hash;
}

const sf_dispatch_limits *sf_spec_limits(const sf_spec *spec) {
    return &spec->limits;
}

const sf_policy *sf_spec_policy(const sf_spec *spec) {
    return &spec->loaded.policy;
}

void *sf_spec_new_state(const sf_spec *spec) {
    size_t bytes = spec->loaded.policy.state_bytes;
    void *state = bytes ? malloc(bytes) : NULL;
    return state ? memcpy(state, spec->state, bytes) : NULL;
}

void sf_spec_close(sf_spec *spec) {
    if (!spec) return;
    if (spec->options && spec->state)
        sf_options_free(spec->options + SF_COMMON_OPTION_COUNT, spec->state);
    free(spec->options);
    free(spec->state);
    sf_settings_free(&spec->values);
    sf_settings_free(&spec->defaults);
    sf_settings_free(&spec->model_keys);
    sf_policy_unload(&spec->loaded);
    free(spec);
}

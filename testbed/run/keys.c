#include "testbed/run/keys.h"

#include "base/array.h"
#include "base/options.h"
#include "gpu_backend/gpu.h"
#include "sim/sim.h"
#include "workloads/keys.h"
#include "workloads/workload.h"

#include <string.h>
#include <strings.h>

const sf_option sf_machine_keys[] = {
    SF_OPTION(sf_machine, device, "device", TEXT, "h200", "a shipped device or a device file"),
    SF_OPTION(sf_machine, connections, "connections", INTEGER, "32", "hardware queues", .min = 1,
              .max = 32),
    {0},
};

// What follows "OWNER.", or NULL.
static const char *name_under(const char *key, const char *owner) {
    size_t length = strlen(owner);
    return strncasecmp(key, owner, length) == 0 && key[length] == '.' ? key + length + 1 : NULL;
}

// A model may be called `sim`, `gpu` or `policy.v2`. But `policy.NAME` is always a policy's, since
// it is how an option is told from a model's key of the same name.
static sf_key find_under(sf_key_owner owner, const sf_option *table, const char *name) {
    const sf_option *option = sf_option_find(table, name);
    if (option) return (sf_key){owner, option};
    sf_error ignored;
    bool of_model =
        strchr(name, '.') || (owner != SF_KEY_POLICY && sf_check_key("", name, &ignored));
    return (sf_key){of_model ? SF_KEY_WORKLOAD : SF_KEY_UNKNOWN};
}

static sf_key workload_key(const char *name) {
    const sf_option *const tables[] = {sf_workload_keys,  sf_fleet_keys,     sf_process_keys,
                                       sf_shaping_keys,   sf_model_keys,     sf_batch_keys,
                                       sf_partition_keys, sf_synthetic_keys, sf_token_keys};
    sf_key key = {SF_KEY_WORKLOAD};
    for (size_t i = 0; i < SF_COUNT(tables) && !key.option; i++)
        key.option = sf_option_find(tables[i], name);
    return key;
}

sf_key sf_key_find(const char *key, const sf_spec *spec) {
    const char *name = name_under(key, "policy");
    if (name) return find_under(SF_KEY_POLICY, sf_spec_options(spec), name);
    name = name_under(key, "sim");
    if (name) return find_under(SF_KEY_SIM, sf_sim_options, name);
    name = name_under(key, "gpu");
    if (name) return find_under(SF_KEY_GPU, sf_gpu_options, name);
    name = strrchr(key, '.');
    if (name) return workload_key(name + 1);

    const sf_option *option = sf_option_find(sf_machine_keys, key);
    if (option) return (sf_key){SF_KEY_MACHINE, option};
    if (sf_is_workload_key(key)) return workload_key(key);
    option = sf_option_find(sf_spec_options(spec), key);
    return (sf_key){option ? SF_KEY_POLICY : SF_KEY_UNKNOWN, option};
}

static void suggest_policy_options(sf_spec *const *specs, size_t count, sf_suggestion *suggestion) {
    for (size_t i = 0; i < count; i++) sf_options_suggest(sf_spec_options(specs[i]), suggestion);
}

static bool refuse_backend_option(const char *key, const char *backend, const sf_option *table,
                                  sf_error *error) {
    sf_suggestion suggestion = {.typed = name_under(key, backend)};
    sf_options_suggest(table, &suggestion);
    return sf_bad_input(error, "the %s backend has no option \"%.200s\"%s", backend,
                        suggestion.typed,
                        suggestion.text[0] ? suggestion.text : "; see `sofrito run --help`");
}

bool sf_key_refuse(const char *key, sf_spec *const *specs, size_t spec_count, sf_error *error) {
    if (name_under(key, "sim")) return refuse_backend_option(key, "sim", sf_sim_options, error);
    if (name_under(key, "gpu")) return refuse_backend_option(key, "gpu", sf_gpu_options, error);
    if (strcasecmp(key, "policy") == 0 || strcasecmp(key, "backend") == 0)
        return sf_bad_input(error, "%s is a flag, not a key; write --%s, %s", key, key,
                            strcasecmp(key, "policy") == 0 ? "which repeats in a sweep"
                                                           : "with a command for each");
    sf_error ignored;
    if (!name_under(key, "policy") && sf_check_key("", key, &ignored))
        return sf_bad_input(
            error, "\"%.200s\" is a model's key; write MODEL.%.200s, or *.%.200s for every model",
            key, key, key);
    if (sf_option_find(sf_partition_keys, key))
        return sf_bad_input(error, "\"%s\" is a partition's key; write PARTITION.%s", key, key);

    const char *option = name_under(key, "policy");
    sf_suggestion suggestion = {.typed = option ? option : key};
    suggest_policy_options(specs, spec_count, &suggestion);
    if (!option) {
        sf_suggest_workload_keys(&suggestion);
        sf_options_suggest(sf_machine_keys, &suggestion);
    }
    return sf_bad_input(error, "unknown key \"%.200s\": not %san option of %s%s", key,
                        option ? "" : "a key of [workload] or ",
                        spec_count == 1 ? sf_spec_name(specs[0]) : "these policies",
                        suggestion.text[0] ? suggestion.text : "; see `sofrito list policies`");
}

bool sf_keys_put(sf_settings *keys, const char *key, const char *value, sf_error *error) {
    ptrdiff_t earlier = sf_settings_place(keys, key);
    if (earlier >= 0) sf_settings_remove(keys, (size_t)earlier);
    return sf_settings_put(keys, key, value, error);
}

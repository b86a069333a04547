#include "testbed/run/identity.h"

#include "base/hash.h"
#include "base/options.h"
#include "testbed/run/build_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The order of the keys does not count.
static uint64_t hash_settings(uint64_t hash, const sf_settings *settings) {
    uint64_t sum = 0;
    for (size_t i = 0; i < settings->count; i++) {
        uint64_t pair = sf_hash_text(hash, settings->items[i].key);
        pair = sf_hash_text(pair, settings->items[i].value);
        // FNV is close to linear in its last bytes, so two changes could cancel in the sum.
        sum += sf_hash_integer(hash, (int64_t)pair);
    }
    return sf_hash_integer(hash, (int64_t)sum);
}

static bool put_dotted(sf_settings *settings, const char *owner, const char *name,
                       const char *value, sf_error *error) {
    char *key = sf_format("%s.%s", owner, name);
    bool ok = key ? sf_settings_put(settings, key, value, error) : sf_no_memory(error);
    free(key);
    return ok;
}

static bool put_all_dotted(sf_settings *options, const char *owner, const sf_settings *values,
                           sf_error *error) {
    for (size_t i = 0; i < values->count; i++)
        if (!put_dotted(options, owner, values->items[i].key, values->items[i].value, error))
            return false;
    return true;
}

static sf_short_text hex(uint64_t hash) {
    sf_short_text out;
    snprintf(out.text, sizeof out.text, "%016" PRIx64, hash);
    return out;
}

// The plug-in, or the FILE.py of `torch`. A module has no file here; its kernels tell it apart.
static bool put_code(sf_settings *inputs, const sf_model *model, sf_error *error) {
    char *path = strdup(model->plugin ? model->plugin : model->torch);
    if (!path) return sf_no_memory(error);
    char *colon = model->plugin ? NULL : strrchr(path, ':');
    if (colon) *colon = '\0';
    uint64_t hash = SF_HASH_START;
    bool has_file = model->plugin || sf_ends_with(path, ".py");
    bool ok = (!has_file || sf_hash_file(path, &hash, error)) &&
              put_dotted(inputs, model->name, "code", hex(hash).text, error);
    free(path);
    return ok;
}

static bool list_backend_options(const sf_setup *setup, sf_settings *values, sf_error *error) {
    bool live = setup->request->backend == SF_BACKEND_GPU, ok = true;
    const void *choices = live ? (const void *)&setup->gpu : &setup->sim;
    for (const sf_option *option = live ? sf_gpu_options : sf_sim_options; ok && option->name;
         option++) {
        char *text = sf_option_text(option, choices);
        ok = text ? sf_settings_put(values, option->name, text, error) : sf_no_memory(error);
        free(text);
    }
    return ok;
}

static bool list_pairing_options(const sf_spec *spec, sf_settings *values, sf_error *error) {
    const sf_settings *all = sf_spec_values(spec);
    for (size_t i = 0; i < all->count; i++)
        if (sf_spec_option_pairs(spec, all->items[i].key) &&
            !sf_settings_put(values, all->items[i].key, all->items[i].value, error))
            return false;
    return true;
}

static bool describe(sf_setup *setup, const sf_settings *backend, sf_error *error) {
    sf_settings *options = &setup->options, *inputs = &setup->inputs;
    bool ok =
        sf_workload_describe(&setup->workload, options, inputs, error) &&
        put_all_dotted(options, "policy", sf_spec_values(setup->spec), error) &&
        put_all_dotted(options, sf_backend_names[setup->request->backend], backend, error) &&
        sf_settings_put(options, "device", setup->machine.device, error) &&
        sf_settings_put(options, "connections",
                        sf_real_text((double)setup->machine.connections).text, error) &&
        sf_settings_put(inputs, "device", hex(setup->device.hash).text, error) &&
        sf_settings_put(inputs, "policy", hex(sf_spec_source_hash(setup->spec)).text, error) &&
        sf_settings_put(inputs, "build", hex(sf_build_id()).text, error);
    for (int32_t i = 0; ok && i < setup->workload.model_count; i++)
        if (setup->workload.models[i].supplied)
            ok = put_code(inputs, &setup->workload.models[i], error);
    return ok;
}

// It covers neither the device nor a backend's options, and any newer setting only where that
// departs from its default. So a run pairs with one that an earlier release stored.
static uint64_t hash_pairing(const sf_setup *setup, const sf_settings *policy) {
    uint64_t hash = sf_hash_integer(SF_HASH_START, (int64_t)sf_workload_hash(&setup->workload));
    hash = sf_hash_text(hash, sf_spec_name(setup->spec));
    hash = hash_settings(hash, policy);
    return sf_hash_integer(hash, setup->machine.connections);
}

static uint64_t hash_runtime(const sf_setup *setup, const sf_settings *backend) {
    uint64_t hash = sf_hash_text(SF_HASH_START, sf_backend_names[setup->request->backend]);
    hash = sf_hash_integer(hash, (int64_t)setup->device.hash);
    hash = sf_hash_integer(hash, setup->machine.connections);
    return hash_settings(hash, backend);
}

// A run keeps its labels when a later sweep takes it over, so they count too.
static uint64_t hash_identity(const sf_setup *setup) {
    const sf_run_request *request = setup->request;
    uint64_t hash = sf_hash_integer(setup->pairing, (int64_t)setup->runtime);
    hash = hash_settings(hash_settings(hash, &setup->inputs), &setup->options);
    hash = hash_settings(sf_hash_text(hash, sf_skip_folder(request->policy)), &request->varied);
    hash = sf_hash_integer(hash, request->scope.level);
    return sf_hash_integer(sf_hash_integer(hash, request->scope.from_ns), request->scope.until_ns);
}

bool sf_identify(sf_setup *setup, sf_error *error) {
    sf_settings backend = {0}, policy = {0};
    bool ok = list_backend_options(setup, &backend, error) &&
              list_pairing_options(setup->spec, &policy, error) && describe(setup, &backend, error);
    if (ok) {
        setup->pairing = hash_pairing(setup, &policy);
        setup->runtime = hash_runtime(setup, &backend);
        setup->identity = hash_identity(setup);
    }
    sf_settings_free(&backend);
    sf_settings_free(&policy);
    return ok;
}

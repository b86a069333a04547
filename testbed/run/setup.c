#include "testbed/run/setup.h"

#include "base/hash.h"
#include "base/options.h"
#include "gpu_backend/gpu.h"
#include "sim/sim.h"
#include "testbed/run/identity.h"
#include "workloads/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool supply_placeholder(void *context, const sf_model *model, int32_t index,
                               sf_profile *profile, sf_error *error) {
    (void)context, (void)model, (void)index;
    sf_stage stage = {
        .kind = SF_KERNEL, .name = "", .duration_ns = SF_US, .blocks = 1, .threads = 1};
    return sf_profile_add(profile, &stage, error);
}

static bool runs_for_real(void *request, const sf_model *model) {
    return !request || sf_runs_for_real(request, model);
}

sf_inputs sf_setup_inputs(const sf_run_request *request) {
    return (sf_inputs){.supplier = {supply_placeholder, (void *)request, runs_for_real},
                       .arrivals_optional = request && request->outside_jobs};
}

// The keys that are not applied at once.
typedef struct sorted_keys {
    sf_settings workload, sim, gpu;
} sorted_keys;

static bool spec_names(const char *spec, const char *option) {
    size_t length = strlen(option);
    for (const char *at = strpbrk(spec, ":,"); at; at = strpbrk(at + 1, ":,"))
        if (strncasecmp(at + 1, option, length) == 0 && at[1 + length] == '=') return true;
    return false;
}

static bool apply_key(sf_setup *setup, const sf_setting *setting, sorted_keys *sorted,
                      const sf_warnings *warnings, sf_error *error) {
    sf_key key = sf_key_find(setting->key, setup->spec);
    const char *value = setting->value;
    switch (key.owner) {
    case SF_KEY_MACHINE: return sf_option_set(key.option, &setup->machine, value, error);
    case SF_KEY_WORKLOAD: return sf_settings_put(&sorted->workload, setting->key, value, error);
    case SF_KEY_SIM: return sf_settings_put(&sorted->sim, key.option->name, value, error);
    case SF_KEY_GPU: return sf_settings_put(&sorted->gpu, key.option->name, value, error);
    case SF_KEY_POLICY:
        if (spec_names(setup->request->policy, key.option->name))
            sf_warn(warnings, "the key %s overrides the value in %s", setting->key,
                    setup->request->policy);
        return sf_spec_set(setup->spec, key.option->name, value, error);
    default: return sf_key_refuse(setting->key, &setup->spec, 1, error);
    }
}

// Puts the option's value, given or by default, in its canonical spelling.
static bool put_effective(sf_settings *values, sf_option option, const sf_settings *given,
                          sf_error *error) {
    const char *value = sf_settings_get(given, option.name);
    if (!value && !option.initial) return true;
    union {
        int64_t whole;
        double real;
        char *text;
    } field = {0};
    option.offset = 0;
    if (!sf_option_set(&option, &field, value ? value : option.initial, error)) return false;
    char *text = sf_option_text(&option, &field);
    bool ok = text ? sf_settings_put(values, option.name, text, error) : sf_no_memory(error);
    free(text);
    if (option.type == SF_OPTION_TEXT) free(field.text);
    return ok;
}

// One command line serves both backends, so the other's keys are checked and then left out.
static bool settle_backend(sf_setup *setup, sf_backend_kind backend, const sf_option *table,
                           const sf_settings *given, const sf_warnings *warnings, sf_error *error) {
    const char *name = sf_backend_names[backend];
    bool chosen = backend == setup->request->backend, ok = true;
    sf_settings unused = {0};
    for (; ok && table->name; table++)
        ok = put_effective(chosen ? &setup->backend_options : &unused, *table, given, error);
    sf_settings_free(&unused);
    for (size_t i = 0; ok && !chosen && i < given->count; i++)
        sf_warn(warnings, "%s.%s takes effect only with --backend %s", name, given->items[i].key,
                name);
    return ok || sf_fail_at(error, "the %s backend", name);
}

bool sf_setup_load(const sf_run_request *request, sf_inputs *inputs, sf_setup *setup,
                   const sf_warnings *warnings, sf_error *error) {
    *setup = (sf_setup){.request = request, .spec = sf_spec_open(request->policy, error)};
    sorted_keys sorted = {0};
    bool ok = setup->spec && sf_options_reset(sf_machine_keys, &setup->machine, error);
    for (size_t i = 0; ok && i < request->keys.count; i++)
        ok = apply_key(setup, &request->keys.items[i], &sorted, warnings, error);
    ok = ok &&
         settle_backend(setup, SF_BACKEND_SIM, sf_sim_options, &sorted.sim, warnings, error) &&
         settle_backend(setup, SF_BACKEND_GPU, sf_gpu_options, &sorted.gpu, warnings, error) &&
         sf_device_load(setup->machine.device, &setup->device, error) &&
         sf_workload_load_from(inputs, request->workload, &sorted.workload, &setup->workload,
                               warnings, error) &&
         sf_workload_adapt(&setup->workload, &setup->device, warnings, error) &&
         sf_workload_check(&setup->workload, &setup->device, error) && sf_identify(setup, error);
    sf_settings_free(&sorted.workload);
    sf_settings_free(&sorted.sim);
    sf_settings_free(&sorted.gpu);
    return ok;
}

// Of [workload], or of a model. A policy's option may have the same name.
static bool is_about_arrivals(const sf_workload *workload, const char *key) {
    for (int32_t i = 0; i < workload->model_count; i++) {
        const char *own = sf_after_prefix(key, workload->models[i].name);
        if (own && *own == '.' && sf_is_arrival_key(own + 1)) return true;
    }
    return sf_is_arrival_key(key);
}

void sf_setup_disown_arrivals(sf_setup *setup) {
    sf_settings *options = &setup->options;
    for (size_t i = options->count; i-- > 0;)
        if (is_about_arrivals(&setup->workload, options->items[i].key))
            sf_settings_remove(options, i);
    setup->workload.rate = NAN;
    setup->workload.closed = true;
    setup->identity = setup->pairing = sf_hash_unique(setup->identity);
}

void sf_setup_free(sf_setup *setup) {
    sf_workload_free(&setup->workload);
    sf_options_free(sf_machine_keys, &setup->machine);
    sf_device_free(&setup->device);
    if (setup->spec) sf_spec_close(setup->spec);
    sf_settings_free(&setup->backend_options);
    sf_settings_free(&setup->options);
    sf_settings_free(&setup->inputs);
    *setup = (sf_setup){0};
}

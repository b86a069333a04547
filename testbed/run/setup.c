#include "testbed/run/setup.h"

#include "base/hash.h"
#include "base/options.h"
#include "base/shell.h"
#include "workloads/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

sf_inputs sf_setup_inputs(const sf_run_request *request) {
    bool live = !request || request->backend == SF_BACKEND_GPU;
    return (sf_inputs){.captures_torch = live && (!request || request->capturer.capture),
                       .captures_plugins = live,
                       .outside_jobs = request && request->outside_jobs};
}

static bool spec_names(const char *spec, const char *option) {
    size_t length = strlen(option);
    for (const char *at = strpbrk(spec, ":,"); at; at = strpbrk(at + 1, ":,"))
        if (strncasecmp(at + 1, option, length) == 0 && at[1 + length] == '=') return true;
    return false;
}

// One command line serves both backends, so the other's keys are checked and have no effect.
static bool set_backend_option(sf_setup *setup, sf_key key, const char *value,
                               const sf_warnings *warnings, sf_error *error) {
    sf_backend_kind backend = key.owner == SF_KEY_SIM ? SF_BACKEND_SIM : SF_BACKEND_GPU;
    const char *name = sf_backend_names[backend];
    void *choices = backend == SF_BACKEND_SIM ? (void *)&setup->sim : &setup->gpu;
    if (!sf_option_set(key.option, choices, value, error))
        return sf_fail_at(error, "the %s backend", name);
    if (backend != setup->request->backend)
        sf_warn(warnings, "%s.%s takes effect only with --backend %s", name, key.option->name,
                name);
    return true;
}

static bool apply_key(sf_setup *setup, const sf_setting *setting, sf_settings *overrides,
                      const sf_warnings *warnings, sf_error *error) {
    sf_key key = sf_key_find(setting->key, setup->spec);
    const char *value = setting->value;
    switch (key.owner) {
    case SF_KEY_MACHINE: return sf_option_set(key.option, &setup->machine, value, error);
    case SF_KEY_WORKLOAD: return sf_settings_put(overrides, setting->key, value, error);
    case SF_KEY_SIM:
    case SF_KEY_GPU: return set_backend_option(setup, key, value, warnings, error);
    case SF_KEY_POLICY:
        if (spec_names(setup->request->policy, key.option->name))
            sf_warn(warnings, "the key %s overrides the value in %s", setting->key,
                    setup->request->policy);
        return sf_spec_set(setup->spec, key.option->name, value, error);
    default: return sf_key_refuse(setting->key, &setup->spec, 1, error);
    }
}

// A SPEC's model keys come last: they are for one policy, where --set and --vary are for all.
static bool apply_keys(sf_setup *setup, sf_settings *overrides, const sf_warnings *warnings,
                       sf_error *error) {
    const sf_settings *keys = &setup->request->keys, *own = sf_spec_model_keys(setup->spec);
    for (size_t i = 0; i < keys->count; i++)
        if (!apply_key(setup, &keys->items[i], overrides, warnings, error)) return false;
    for (size_t i = 0; i < own->count; i++) {
        const sf_setting *each = &own->items[i];
        if (sf_key_find(each->key, setup->spec).owner != SF_KEY_WORKLOAD)
            return sf_bad_input(error, "%.200s: \"%.200s\" is not MODEL.KEY; give it with --set",
                                setup->request->policy, each->key);
        if (sf_settings_get(&setup->request->varied, each->key))
            sf_warn(warnings, "%s sets %s, so --vary does not change it there",
                    setup->request->policy, each->key);
        if (!sf_keys_put(overrides, each->key, each->value, error)) return false;
    }
    return true;
}

static bool load_device(sf_setup *setup, sf_inputs *inputs, sf_error *error) {
    const sf_device *device = sf_inputs_device(inputs, setup->machine.device, error);
    if (device) setup->device = *device;
    return device;
}

static bool refuse_live_fleet(const sf_setup *setup, sf_error *error) {
    enum { MOST_LISTED = 8 };
    const sf_run_request *request = setup->request;
    const sf_workload *workload = &setup->workload;
    if (workload->gpus == 1 || workload->gpu_index != SF_WHOLE_FLEET) return true;
    if (request->outside_jobs)
        return sf_bad_input(error,
                            "%s has %d GPUs, and a server runs one; choose it with --gpu-index, or "
                            "the key gpu_index",
                            workload->path, (int)workload->gpus);
    if (request->backend == SF_BACKEND_SIM) return true;
    char file[512] = "";
    FILE *quoted = fmemopen(file, sizeof file - 1, "w");
    if (!quoted) return sf_no_memory(error);
    sf_shell_print(quoted, request->workload);
    fclose(quoted);
    sf_bad_input(error,
                 "%s has %d GPUs, and a live run is of one. Run them one at a time, each with the "
                 "jobs that the router gives it, and with your other flags:",
                 workload->path, (int)workload->gpus);
    for (int i = 0, last = (int)workload->gpus - 1; i <= last; i++) {
        bool skips = i == MOST_LISTED - 1 && i < last;
        if (skips) i = last;
        sf_bad_input(error, "%s\n%s  sofrito run %s --backend gpu --gpu-index %d", error->message,
                     skips ? "  ...\n" : "", file, i);
    }
    return false;
}

bool sf_setup_parse(const sf_run_request *request, sf_inputs *inputs, sf_setup *setup,
                    const sf_warnings *warnings, sf_error *error) {
    *setup = (sf_setup){.request = request, .spec = sf_spec_open(request->policy, error)};
    sf_workload *workload = &setup->workload;
    sf_settings overrides = {0};
    bool ok =
        setup->spec && sf_options_reset(sf_machine_keys, &setup->machine, error) &&
        sf_options_reset(sf_sim_options, &setup->sim, error) &&
        sf_options_reset(sf_gpu_options, &setup->gpu, error) &&
        apply_keys(setup, &overrides, warnings, error) && load_device(setup, inputs, error) &&
        sf_workload_load_from(inputs, request->workload, &overrides, workload, warnings, error);
    sf_settings_free(&overrides);
    return ok;
}

bool sf_setup_load(const sf_run_request *request, sf_inputs *inputs, sf_setup *setup,
                   const sf_warnings *warnings, sf_error *error) {
    sf_workload *workload = &setup->workload;
    return sf_setup_parse(request, inputs, setup, warnings, error) &&
           refuse_live_fleet(setup, error) &&
           sf_workload_place_partitions(workload, &setup->device, warnings, error) &&
           sf_workload_place_tokens(workload, &setup->device, warnings, error) &&
           sf_workload_adapt(workload, &setup->device, warnings, error) &&
           sf_workload_check(workload, &setup->device, error);
}

// Of [workload], or of a model. A policy's option may have the same name.
static bool is_about_arrivals(const sf_workload *workload, char *key) {
    char *dot = strrchr(key, '.');
    if (!dot) return sf_is_arrival_key(key);
    *dot = '\0';
    bool of_model = sf_workload_find_model(workload, key) >= 0;
    *dot = '.';
    return of_model && sf_is_arrival_key(dot + 1);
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
    if (setup->spec) sf_spec_close(setup->spec);
    sf_options_free(sf_sim_options, &setup->sim);
    sf_options_free(sf_gpu_options, &setup->gpu);
    sf_settings_free(&setup->options);
    sf_settings_free(&setup->inputs);
    *setup = (sf_setup){0};
}

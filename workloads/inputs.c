#include "workloads/inputs.h"

#include "base/hash.h"
#include "base/ini.h"
#include "database/recorded.h"
#include "database/steps.h"

#include <search.h>
#include <stdlib.h>

// Holds one of the five.
typedef struct sf_loaded_input {
    uint64_t request; // a hash of what was asked for
    bool ready;
    char *text;
    sf_profile profile;
    sf_arrival_trace trace;
    sf_device device;
    sf_step_costs *costs; // fitted to `samples`
    sf_step_samples samples;
} sf_loaded_input;

static uint64_t hash_request(const char *kind, const char *name, const sf_settings *keys) {
    uint64_t hash = sf_hash_text(sf_hash_text(SF_HASH_START, kind), name);
    for (size_t i = 0; keys && i < keys->count; i++)
        hash = sf_hash_text(sf_hash_text(hash, keys->items[i].key), keys->items[i].value);
    return hash;
}

static int compare_requests(const void *left, const void *right) {
    const sf_loaded_input *a = left, *b = right;
    return (a->request > b->request) - (a->request < b->request);
}

static void free_input(void *item) {
    sf_loaded_input *input = item;
    free(input->text);
    free(input->costs);
    sf_step_samples_free(&input->samples);
    sf_profile_free(&input->profile);
    sf_arrival_trace_free(&input->trace);
    if (input->ready) sf_device_free(&input->device);
    free(input);
}

// The input that is ready for this request, else a new, empty one.
static sf_loaded_input *find(sf_inputs *inputs, uint64_t request, sf_error *error) {
    sf_loaded_input *fresh = calloc(1, sizeof *fresh), **place = NULL;
    if (fresh) {
        fresh->request = request;
        place = tsearch(fresh, &inputs->loaded, compare_requests);
    }
    if (!place) {
        free(fresh);
        sf_no_memory(error);
        return NULL;
    }
    if (*place == fresh) return fresh;
    // What a failed reading left behind makes way for the next attempt.
    sf_loaded_input *unwanted = (*place)->ready ? fresh : *place;
    if (unwanted != fresh) *place = fresh;
    free_input(unwanted);
    return *place;
}

const char *sf_inputs_text(sf_inputs *inputs, const char *path, sf_error *error) {
    sf_loaded_input *input = find(inputs, hash_request("text", path, NULL), error);
    if (!input) return NULL;
    if (!input->ready) input->text = sf_ini_load(path, error);
    input->ready = input->text;
    return input->text;
}

sf_profile *sf_inputs_profile(sf_inputs *inputs, const char *path, const sf_settings *keys,
                              const sf_warnings *warnings, sf_error *error) {
    sf_loaded_input *input = find(inputs, hash_request("profile", path, keys), error);
    if (!input) return NULL;
    if (!input->ready)
        input->ready = sf_profile_read_among(path, keys, &input->profile, sf_recorded_profile_read,
                                             &inputs->wholes, warnings, error);
    return input->ready ? &input->profile : NULL;
}

const sf_device *sf_inputs_device(sf_inputs *inputs, const char *name, sf_error *error) {
    sf_loaded_input *input = find(inputs, hash_request("device", name, NULL), error);
    if (!input) return NULL;
    if (!input->ready) input->ready = sf_device_load(name, &input->device, error);
    return input->ready ? &input->device : NULL;
}

sf_profile *sf_inputs_repeated(sf_inputs *inputs, const sf_stage *kernel, int64_t count,
                               sf_error *error) {
    sf_stage stage = *kernel;
    uint64_t shape = sf_profile_hash(&(sf_profile){&stage, 1});
    uint64_t request = sf_hash_integer(hash_request("repeated", kernel->name, NULL), count);
    sf_loaded_input *input = find(inputs, sf_hash_integer(request, (int64_t)shape), error);
    if (!input) return NULL;
    while (input->profile.stage_count < count)
        if (!sf_profile_add(&input->profile, kernel, error)) return NULL;
    input->ready = true;
    return &input->profile;
}

const sf_arrival_trace *sf_inputs_trace(sf_inputs *inputs, const char *path,
                                        const sf_settings *keys, const char *const *columns,
                                        const sf_warnings *warnings, sf_error *error) {
    uint64_t request = hash_request("trace", path, keys);
    for (size_t i = 0; columns[i]; i++) request = sf_hash_text(request, columns[i]);
    sf_loaded_input *input = find(inputs, request, error);
    if (!input) return NULL;
    if (!input->ready)
        input->ready = sf_arrival_trace_read(path, keys, columns, &input->trace, warnings, error);
    return input->ready ? &input->trace : NULL;
}

static bool read_step_costs(sf_loaded_input *input, const char *path, const char *model,
                            sf_error *error) {
    if (!(input->costs = malloc(sizeof *input->costs))) return sf_no_memory(error);
    sf_step_samples *samples = &input->samples;
    bool ok = sf_is_run_database_at(path) ? sf_recorded_steps_read(path, model, samples, error)
                                          : sf_step_samples_read(path, samples, error);
    if (ok) sf_step_samples_thin(samples, SF_MOST_STEP_SAMPLES);
    ok = ok && (sf_step_costs_fit(samples->items, samples->count, input->costs, error) ||
                sf_fail_at(error, "%s", path));
    input->costs->recorded_on = samples->recorded_on;
    return ok;
}

const sf_step_costs *sf_inputs_step_costs(sf_inputs *inputs, const char *path, const char *model,
                                          sf_error *error) {
    sf_loaded_input *input =
        find(inputs, sf_hash_text(hash_request("step costs", path, NULL), model), error);
    if (!input) return NULL;
    if (!input->ready) input->ready = read_step_costs(input, path, model, error);
    return input->ready ? input->costs : NULL;
}

void sf_inputs_free(sf_inputs *inputs) {
    free(inputs->policy);
    tdestroy(inputs->loaded, free_input);
    *inputs = (sf_inputs){0};
}

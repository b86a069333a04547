#include "workloads/inputs.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/ini.h"
#include "database/recorded.h"

#include <stdlib.h>

// Holds one of the three.
typedef struct sf_loaded_input {
    uint64_t request; // a hash of what was asked for
    bool ready;
    char *text;
    sf_profile profile;
    sf_arrival_trace trace;
} sf_loaded_input;

static uint64_t hash_request(const char *kind, const char *name, const sf_settings *keys) {
    uint64_t hash = sf_hash_text(sf_hash_text(SF_HASH_START, kind), name);
    for (size_t i = 0; keys && i < keys->count; i++)
        hash = sf_hash_text(sf_hash_text(hash, keys->items[i].key), keys->items[i].value);
    return hash;
}

// The input that is ready for this request, else a new, empty one.
static sf_loaded_input *find(sf_inputs *inputs, uint64_t request, sf_error *error) {
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i]->request == request && inputs->items[i]->ready)
            return inputs->items[i];
    bool has_room = SF_RESERVE(inputs->items, inputs->capacity, inputs->count + 1);
    sf_loaded_input *input = has_room ? calloc(1, sizeof *input) : NULL;
    if (!input) {
        sf_no_memory(error);
        return NULL;
    }
    input->request = request;
    return inputs->items[inputs->count++] = input;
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

sf_profile *sf_inputs_supplied(sf_inputs *inputs, const sf_model *model, int32_t index,
                               sf_error *error) {
    uint64_t request = hash_request("supplied", model->name, NULL);
    request = sf_hash_text(sf_hash_text(request, model->torch), model->input);
    request = sf_hash_text(request, model->profile_names[index]);
    request = sf_hash_integer(request, sf_batch_size(model, index));
    sf_loaded_input *input = find(inputs, sf_hash_text(request, model->plugin), error);
    if (!input) return NULL;
    sf_supplier supplier = inputs->supplier;
    if (!input->ready)
        input->ready = supplier.supply(supplier.context, model, index, &input->profile, error);
    return input->ready ? &input->profile : NULL;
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

void sf_inputs_free(sf_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        sf_loaded_input *input = inputs->items[i];
        free(input->text);
        sf_profile_free(&input->profile);
        sf_arrival_trace_free(&input->trace);
        free(input);
    }
    free(inputs->items);
    *inputs = (sf_inputs){inputs->supplier};
}

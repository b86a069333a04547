#include "serve/shm/catalogue.h"

#include "base/array.h"
#include "testbed/run/alone.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXECUTION_BYTES = 16, CACHE_LINE = 64 };

static uint64_t round_up(uint64_t bytes, int64_t unit) {
    return (uint64_t)sf_round_up((int64_t)bytes, unit);
}

// Appends `bytes` bytes of `data`, or zeroes if it is NULL. The catalogue may move.
static bool append(sf_catalogue *catalogue, const void *data, size_t bytes, uint64_t *offset,
                   sf_error *error) {
    size_t start = catalogue->catalogue_bytes, end = start + round_up(bytes, sizeof(uint64_t));
    char *grown = realloc(catalogue->header, end);
    if (!grown) return sf_no_memory(error);
    memset(grown + start, 0, end - start);
    if (data) memcpy(grown + start, data, bytes);
    catalogue->header = (void *)grown;
    catalogue->catalogue_bytes = end;
    *offset = start;
    return true;
}

static bool append_text(sf_catalogue *catalogue, const char *text, uint64_t *offset,
                        sf_error *error) {
    return append(catalogue, text, strlen(text) + 1, offset, error);
}

static bool add_terms(sf_catalogue *catalogue, const sf_steps *steps, sf_catalogue_model *entry,
                      sf_error *error) {
    _Static_assert((int)SF_MOST_TERMS <= SF_SLOT_TERMS, "a slot has a choice for each term");
    entry->term_count = (uint32_t)steps->term_count;
    for (int32_t i = 0; i < steps->term_count; i++) {
        entry->typical_terms |= (uint32_t)(steps->typical[i].steps > 0) << i;
        if (!append_text(catalogue, steps->terms[i].name, &entry->term_names[i], error))
            return false;
    }
    return true;
}

static const sf_tensor *tensor_at(const sf_signature *signature, size_t index) {
    size_t inputs = signature->inputs.count;
    return index < inputs ? &signature->inputs.items[index]
                          : &signature->outputs.items[index - inputs];
}

static void *part_at(const sf_catalogue *catalogue, uint64_t offset) {
    return (char *)catalogue->header + offset;
}

// Describes the model's buffers, and gives the room that they take.
static bool add_tensors(sf_catalogue *catalogue, const sf_signature *signature,
                        sf_catalogue_model *entry, uint64_t *room, sf_error *error) {
    size_t count = entry->input_count + entry->output_count;
    uint64_t tensors;
    if (!append(catalogue, NULL, count * sizeof(uint64_t), &entry->sizes, error) ||
        !append(catalogue, NULL, count * sizeof(sf_wire_tensor), &tensors, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const sf_tensor *tensor = tensor_at(signature, i);
        sf_wire_tensor wire = {.rank = tensor->rank};
        memcpy(wire.shape, tensor->shape, sizeof wire.shape);
        if (!append_text(catalogue, tensor->name, &wire.name, error) ||
            !append_text(catalogue, tensor->type, &wire.type, error))
            return false;
        ((uint64_t *)part_at(catalogue, entry->sizes))[i] = tensor->bytes;
        ((sf_wire_tensor *)part_at(catalogue, tensors))[i] = wire;
        *room += sf_buffer_room(tensor->bytes);
    }
    if (count > catalogue->header->most_buffers) catalogue->header->most_buffers = (uint32_t)count;
    return true;
}

static bool make_room(sf_catalogue *catalogue, uint64_t bytes, int64_t client_bytes,
                      sf_error *error) {
    bytes = round_up(bytes, getpagesize());
    if (bytes > (uint64_t)client_bytes)
        return sf_bad_input(error, "one job's buffers take %s; raise --client-memory from %s",
                            sf_rough_bytes((double)bytes).text,
                            sf_rough_bytes((double)client_bytes).text);
    if (bytes > catalogue->slot_bytes) catalogue->slot_bytes = bytes;
    return true;
}

static bool add_model(sf_catalogue *catalogue, const sf_model *model, const sf_signature *signature,
                      int64_t client_bytes, sf_error *error) {
    sf_catalogue_model entry = {.input_count = (uint32_t)signature->inputs.count,
                                .output_count = (uint32_t)signature->outputs.count};
    uint64_t room = 0;
    bool ok = add_tensors(catalogue, signature, &entry, &room, error) &&
              make_room(catalogue, room, client_bytes, error) &&
              add_terms(catalogue, &model->steps, &entry, error) &&
              append_text(catalogue, model->name, &entry.name, error);
    catalogue->header->models[catalogue->header->model_count++] = entry;
    catalogue->pins |= model->supplied && entry.input_count + entry.output_count > 0;
    return ok || sf_fail_at(error, "model \"%.200s\"", model->name);
}

bool sf_catalogue_make(sf_catalogue *catalogue, const sf_setup *setup,
                       const sf_signature *signatures, int64_t client_bytes, sf_error *error) {
    *catalogue = (sf_catalogue){.models = setup->workload.models};
    const sf_workload *workload = &setup->workload;
    sf_catalogue_header head = {0};
    size_t bytes = sizeof head + (size_t)workload->model_count * sizeof *head.models;
    if (!append(catalogue, NULL, bytes, &(uint64_t){0}, error) ||
        !append_text(catalogue, sf_backend_names[setup->request->backend], &head.backend, error) ||
        !append(catalogue, NULL, EXECUTION_BYTES, &head.execution, error) ||
        !append_text(catalogue, setup->device.name, &head.device, error) ||
        !append_text(catalogue, setup->request->policy, &head.policy, error))
        return false;
    *catalogue->header = head;
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        if (!add_model(catalogue, model, &signatures[i], client_bytes, error) ||
            !sf_simulate_alone(model, 1, &setup->device, &catalogue->header->models[i].alone_ns,
                               error))
            return false;
    }
    int64_t fit =
        catalogue->slot_bytes ? client_bytes / (int64_t)catalogue->slot_bytes : SF_MOST_SLOTS;
    catalogue->most_slots = (uint32_t)sf_min(fit, SF_MOST_SLOTS);
    return true;
}

void sf_catalogue_set_execution(sf_catalogue *catalogue, const char *execution) {
    snprintf(part_at(catalogue, catalogue->header->execution), EXECUTION_BYTES, "%s", execution);
}

uint64_t sf_catalogue_submission_times(const sf_layout *layout) {
    return layout->choices + sizeof(sf_wire_choice) * SF_SLOT_TERMS * layout->slots;
}

sf_layout sf_catalogue_layout(const sf_catalogue *catalogue, uint32_t slots) {
    sf_layout layout = {
        .slots = (uint32_t)sf_clamp(slots, 1, catalogue->most_slots),
        .capacity = 1,
        .requests = sizeof(sf_control),
        .slot_bytes = catalogue->slot_bytes,
    };
    while (layout.capacity < layout.slots) layout.capacity *= 2;
    layout.notices =
        round_up(layout.requests + sizeof(sf_job_request) * layout.capacity, CACHE_LINE);
    layout.choices = layout.notices + 2 * sizeof(sf_notice) * layout.capacity;
    layout.catalogue = sf_catalogue_submission_times(&layout) + sizeof(int64_t) * layout.capacity +
                       round_up(layout.slots, sizeof(uint64_t));
    layout.buffers = round_up(layout.catalogue + catalogue->catalogue_bytes, getpagesize());
    layout.bytes = layout.buffers + layout.slots * layout.slot_bytes;
    return layout;
}

void sf_catalogue_free(sf_catalogue *catalogue) {
    free(catalogue->header);
}

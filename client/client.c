// Opens and closes a client, and describes its server.
#include "base/array.h"
#include "client/state.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_QUEUE_SIZE = 16 };

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "the catalogue's sizes are used in place");

static void read_tensors(sf_client *client, uint32_t index) {
    const sf_catalogue_header *catalogue = client->catalogue;
    sf_served_model *model = &client->models[index];
    int32_t count = model->input_count + model->output_count;
    const sf_wire_tensor *wire = (const void *)(model->input_bytes + count);
    sf_tensor *tensors = &client->tensors[(size_t)index * catalogue->most_buffers];
    for (int32_t i = 0; i < count; i++) {
        tensors[i] = (sf_tensor){sf_catalogue_text(catalogue, wire[i].name),
                                 sf_catalogue_text(catalogue, wire[i].type), (int32_t)wire[i].rank,
                                 .bytes = model->input_bytes[i]};
        memcpy(tensors[i].shape, wire[i].shape, sizeof tensors[i].shape);
    }
    model->inputs = tensors;
    model->outputs = tensors + model->input_count;
}

static bool read_catalogue(sf_client *client, sf_error *error) {
    client->rings = sf_rings_at(client->link.memory, &client->link.layout);
    const sf_catalogue_header *catalogue =
        (void *)(client->link.memory + client->link.layout.catalogue);
    client->catalogue = catalogue;
    client->server = (sf_server_info){
        .backend = sf_catalogue_text(catalogue, catalogue->backend),
        .execution = sf_catalogue_text(catalogue, catalogue->execution),
        .device = sf_catalogue_text(catalogue, catalogue->device),
        .policy = sf_catalogue_text(catalogue, catalogue->policy),
        .model_count = (int32_t)catalogue->model_count,
        .queue_size = (int32_t)client->link.layout.slots,
    };
    client->models = calloc(catalogue->model_count, sizeof *client->models);
    client->term_names = calloc(catalogue->model_count, sizeof *client->term_names);
    client->tensors = calloc((size_t)catalogue->model_count * catalogue->most_buffers + 1,
                             sizeof *client->tensors);
    if (!client->models || !client->term_names || !client->tensors) return sf_no_memory(error);
    for (uint32_t i = 0; i < catalogue->model_count; i++) {
        const sf_catalogue_model *entry = &catalogue->models[i];
        client->models[i] = (sf_served_model){
            .name = sf_catalogue_text(catalogue, entry->name),
            .alone_ns = entry->alone_ns,
            .input_count = (int32_t)entry->input_count,
            .output_count = (int32_t)entry->output_count,
            .input_bytes = sf_catalogue_sizes(catalogue, i),
            .output_bytes = sf_catalogue_sizes(catalogue, i) + entry->input_count,
            .term_count = (int32_t)entry->term_count,
            .term_names = client->term_names[i],
        };
        for (uint32_t k = 0; k < entry->term_count; k++)
            client->term_names[i][k] = sf_catalogue_text(catalogue, entry->term_names[k]);
        if (client->rings.control->features & SF_HAS_TENSORS) read_tensors(client, i);
    }
    return true;
}

static bool make_slots(sf_client *client, sf_error *error) {
    size_t count = client->link.layout.slots;
    client->slots = calloc(count, sizeof *client->slots);
    client->buffers = calloc(count * client->catalogue->most_buffers + 1, sizeof *client->buffers);
    if (!client->slots || !client->buffers) return sf_no_memory(error);
    TAILQ_INIT(&client->free);
    TAILQ_INIT(&client->submitted);
    TAILQ_INIT(&client->ended);
    for (size_t i = 0; i < count; i++) TAILQ_INSERT_TAIL(&client->free, &client->slots[i], link);
    return true;
}

sf_client *sf_client_open(const char *server, int32_t queue_size, sf_error *error) {
    if (!server || queue_size < 0) {
        sf_bad_input(error, "a client needs a server's name, and a queue size of 0 or more");
        return NULL;
    }
    sf_client *client = calloc(1, sizeof *client);
    if (!client) {
        sf_no_memory(error);
        return NULL;
    }
    uint32_t slots = queue_size ? (uint32_t)queue_size : DEFAULT_QUEUE_SIZE;
    if (sf_link_open(&client->link, server, slots, error) && read_catalogue(client, error) &&
        make_slots(client, error))
        return client;
    sf_client_close(client);
    return NULL;
}

const sf_server_info *sf_client_server(const sf_client *client) {
    return &client->server;
}

const sf_served_model *sf_client_model(const sf_client *client, int32_t index) {
    return index >= 0 && index < client->server.model_count ? &client->models[index] : NULL;
}

int32_t sf_client_find_model(const sf_client *client, const char *name) {
    for (int32_t i = 0; i < client->server.model_count; i++)
        if (strcmp(client->models[i].name, name) == 0) return i;
    return -1;
}

const char *sf_client_status_text(sf_client_status status) {
    static const char *const texts[] = {
        [SF_CLIENT_OK] = "ok",
        [SF_CLIENT_PENDING] = "no outcome yet",
        [SF_CLIENT_FULL] = "the client's queue is full",
        [SF_CLIENT_REJECTED] = "the server's queue is full",
        [SF_CLIENT_DROPPED] = "the policy dropped the job",
        [SF_CLIENT_GONE] = "the server is gone",
        [SF_CLIENT_MISUSE] = "a bad argument, or the job is in no state for this call",
        [SF_CLIENT_CANCELLED] = "the job was cancelled",
        [SF_CLIENT_TOO_LARGE] = "the job is larger than every profile of its model",
    };
    return (size_t)status < SF_COUNT(texts) ? texts[status] : "unknown status";
}

void sf_client_disconnect(sf_client *client) {
    if (!client->failure) client->failure = "the client has disconnected";
    shutdown(client->link.socket, SHUT_RDWR);
}

void sf_client_close(sf_client *client) {
    if (!client) return;
    sf_link_close(&client->link);
    free(client->buffers);
    free(client->slots);
    free(client->tensors);
    free(client->term_names);
    free(client->models);
    free(client);
}

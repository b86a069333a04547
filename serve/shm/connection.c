#include "serve/shm/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *slot_memory(const sf_connection *connection, uint32_t slot) {
    return connection->memory + connection->layout.buffers + slot * connection->layout.slot_bytes;
}

// Sealed, since a client that shrank the file would make the server's next access a SIGBUS.
static bool map(sf_connection *connection, sf_error *error) {
    int file = connection->file = memfd_create("sofrito", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t bytes = connection->layout.bytes;
    void *memory = MAP_FAILED;
    if (file >= 0 && ftruncate(file, (off_t)bytes) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return sf_fail(error, "it cannot make %s of shared memory: %s",
                       sf_rough_bytes((double)bytes).text, strerror(errno));
    connection->memory = memory;
    // Page faults are taken here, where they hold up neither the dispatcher nor the driver.
    size_t used = connection->catalogue->pins ? bytes : connection->layout.buffers;
    for (size_t at = 0; at < used; at += (size_t)getpagesize()) connection->memory[at] = 0;
    memcpy(connection->memory + connection->layout.catalogue, connection->catalogue->header,
           connection->catalogue->catalogue_bytes);
    sf_control *control = memory;
    control->submission_times = sf_catalogue_submission_times(&connection->layout);
    control->features = SF_HAS_TENSORS | SF_HAS_CANCELLING;
    connection->rings = sf_rings_at(connection->memory, &connection->layout);
    return true;
}

static bool pin(sf_connection *connection, sf_error *error) {
    return !connection->catalogue->pins ||
           sf_pins_add(&connection->pins, slot_memory(connection, 0), connection->layout.slots,
                       connection->layout.slot_bytes, error);
}

static bool make_jobs(sf_connection *connection, sf_error *error) {
    size_t slots = connection->layout.slots;
    connection->jobs = calloc(slots, sizeof *connection->jobs);
    connection->buffers = calloc(slots * connection->catalogue->header->most_buffers + 1,
                                 sizeof *connection->buffers);
    return (connection->jobs && connection->buffers) || sf_no_memory(error);
}

sf_connection *sf_connection_open(int socket, const sf_catalogue *catalogue, uint32_t slots,
                                  sf_error *error) {
    sf_connection *connection = malloc(sizeof *connection);
    if (!connection) {
        sf_no_memory(error);
        return NULL;
    }
    *connection = (sf_connection){
        .socket = socket, .catalogue = catalogue, .layout = sf_catalogue_layout(catalogue, slots)};
    if (map(connection, error) && make_jobs(connection, error) && pin(connection, error))
        return connection;
    sf_connection_close(connection);
    return NULL;
}

void sf_connection_welcome(sf_connection *connection) {
    sf_welcome welcome = {SF_PROTOCOL_VERSION, .layout = connection->layout};
    if (!sf_welcome_send(connection->socket, &welcome, connection->file))
        shutdown(connection->socket, SHUT_RDWR);
    close(connection->file);
    connection->file = -1;
}

static const char *fault_of(const sf_connection *connection, sf_job_request request) {
    if (connection->waiting > connection->layout.slots)
        return "it made more requests than it has slots";
    if (request.slot >= connection->layout.slots) return "it named a slot that it does not have";
    if (request.model >= connection->catalogue->header->model_count)
        return "it named an unknown model";
    return connection->jobs[request.slot].open ? "it named a slot whose job has not ended" : NULL;
}

static const char *read_phases(const sf_connection *connection, sf_job_request request,
                               sf_phase *phases) {
    const sf_steps *steps = &connection->catalogue->models[request.model].steps;
    const volatile sf_wire_choice *choices =
        sf_slot_choices(connection->memory, &connection->layout, request.slot);
    bool has_steps = steps->term_count == 0;
    for (int32_t i = 0; i < steps->term_count; i++) {
        sf_wire_choice choice = choices[i];
        if (choice.count > SF_MOST_STEPS_OF_TERM) return "it asked for too many steps";
        phases[i] = sf_term_choice(steps, i, choice.size, choice.count);
        has_steps |= phases[i].steps > 0;
    }
    return has_steps ? NULL : "it asked for a job of no steps";
}

static void cancel_if_marked(sf_connection *connection, uint32_t slot) {
    sf_connection_job *job = &connection->jobs[slot];
    if (job->open && *sf_slot_cancelled(connection->memory, &connection->layout, slot))
        sf_served_job_cancel(&job->served);
}

void sf_connection_cancel_marked(sf_connection *connection) {
    uint32_t count = connection->rings.control->cancellations;
    if (count == connection->cancellations) return;
    connection->cancellations = count;
    for (uint32_t i = 0; i < connection->layout.slots; i++) cancel_if_marked(connection, i);
}

sf_connection_job *sf_connection_take(sf_connection *connection, sf_front_end *front_end,
                                      sf_phase phases[SF_MOST_TERMS], const char **fault) {
    sf_job_request request = sf_rings_take_request(&connection->rings);
    if ((*fault = fault_of(connection, request)) ||
        (*fault = read_phases(connection, request, phases)))
        return NULL;
    connection->waiting--;
    connection->open_jobs++;
    const sf_catalogue_header *catalogue = connection->catalogue->header;
    void **buffers = &connection->buffers[(size_t)request.slot * catalogue->most_buffers];
    sf_place_buffers(catalogue, request.model, slot_memory(connection, request.slot), buffers);
    sf_connection_job *job = &connection->jobs[request.slot];
    *job = (sf_connection_job){
        .served.front_end = front_end,
        .served.model = (int32_t)request.model,
        .served.payload = {.inputs = (const void *const *)buffers,
                           .outputs = buffers + catalogue->models[request.model].input_count},
        .connection = connection,
        .open = true,
    };
    for (uint32_t i = 0; i < catalogue->models[request.model].term_count; i++)
        job->too_large |= phases[i].profile == SF_TOO_LARGE;
    cancel_if_marked(connection, request.slot);
    return job;
}

static void notify(const sf_connection_job *job, sf_notice notice) {
    notice.slot = (uint32_t)(job - job->connection->jobs);
    if (!job->connection->disconnected) sf_rings_notify(&job->connection->rings, notice);
}

void sf_connection_alert(sf_connection_job *job) {
    notify(job, (sf_notice){.kind = SF_NOTICE_ENDING, .cpu = (uint16_t)sched_getcpu()});
}

static sf_notice_kind kind_of(const sf_connection_job *job, sf_outcome outcome) {
    if (outcome == SF_OUTCOME_DONE) return SF_NOTICE_DONE;
    if (outcome == SF_OUTCOME_REJECTED)
        return job->too_large ? SF_NOTICE_TOO_LARGE : SF_NOTICE_REJECTED;
    return job->served.state == SF_SERVED_WITHDRAWN ? SF_NOTICE_CANCELLED : SF_NOTICE_DROPPED;
}

void sf_connection_answer(sf_connection_job *job, const sf_job_row *row) {
    notify(job,
           (sf_notice){
               .kind = kind_of(job, row->outcome),
               .job = row->job,
               .latency_ns = row->finish_ns - row->arrival_ns,
               .first_step_ns = row->steps > 0 ? row->first_step_ns - row->arrival_ns : SF_ABSENT,
           });
    job->open = false;
    job->connection->open_jobs--;
}

void sf_connection_disconnect(sf_connection *connection, const char *reason) {
    if (!connection->disconnected)
        sf_rings_announce(&connection->rings, SF_CLOSED_FOR_GOOD, reason);
    connection->disconnected = true;
    connection->waiting = 0;
    for (uint32_t i = 0; i < connection->layout.slots; i++)
        if (connection->jobs[i].open) sf_served_job_withdraw(&connection->jobs[i].served);
}

void sf_connection_close(sf_connection *connection) {
    if (!connection) return;
    while (sf_pins_drop_one(&connection->pins)) continue;
    if (connection->memory) munmap(connection->memory, connection->layout.bytes);
    if (connection->file >= 0) close(connection->file);
    free(connection->buffers);
    free(connection->jobs);
    free(connection);
}

#include "serve/shm/intake.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

bool sf_intake_init(sf_intake *intake, sf_listener *listener, sf_dispatcher *dispatcher,
                    int32_t queue_size, sf_error *error) {
    size_t seats = (size_t)listener->seat_count;
    *intake = (sf_intake){
        .listener = listener,
        .dispatcher = dispatcher,
        .queue_size = queue_size,
        .seats = calloc(seats, sizeof *intake->seats),
        .polled = calloc(seats + 1, sizeof *intake->polled),
    };
    const sf_plan *plan = sf_dispatcher_plan(dispatcher);
    return ((intake->seats && intake->polled) || sf_no_memory(error)) &&
           sf_alerts_init(&intake->alerts, plan->program_count, (size_t)queue_size, error);
}

static void ending(void *context, int64_t due_ns, void *cookie) {
    sf_intake *intake = context;
    sf_alerts_set(&intake->alerts, cookie, sf_dispatcher_now_ns(intake->dispatcher), due_ns);
}

static void finished(void *context, const sf_job_row *row, void *cookie) {
    sf_intake *intake = context;
    sf_connection_job *job = cookie;
    sf_connection_answer(job, row);
    sf_alerts_clear(&intake->alerts, job, row->finish_ns);
    intake->has_leavers |= job->connection->dismissed && job->connection->open_jobs == 0;
}

sf_finish_hook sf_intake_hook(sf_intake *intake) {
    return (sf_finish_hook){finished, intake, ending};
}

bool sf_intake_look(sf_intake *intake) {
    bool found = intake->has_leavers || intake->listener->changes != intake->changes;
    for (int32_t i = 0; i < intake->seat_count; i++) {
        sf_connection *connection = intake->seats[i]->connection;
        if (connection->dismissed) continue;
        connection->waiting = sf_rings_requests_waiting(&connection->rings);
        found |= connection->waiting > 0;
    }
    return found;
}

static bool is_orphan(const void *cookie) {
    return ((const sf_connection_job *)cookie)->connection->dismissed;
}

static bool dismiss(sf_intake *intake, sf_connection *connection, const char *reason,
                    sf_error *error) {
    if (connection->dismissed) return true;
    sf_connection_dismiss(connection, reason);
    intake->has_leavers = true;
    return connection->open_jobs == 0 ||
           sf_dispatcher_withdraw(intake->dispatcher, is_orphan, error);
}

static bool expel(sf_intake *intake, sf_connection *connection, const char *fault,
                  sf_error *error) {
    intake->faulty_clients++;
    intake->last_fault = fault;
    char reason[SF_REASON_BYTES];
    snprintf(reason, sizeof reason,
             "the server cut this client off: %s; look for a write past the end of a buffer",
             fault);
    return dismiss(intake, connection, reason, error);
}

static bool take_one(sf_intake *intake, sf_connection *connection, sf_error *error) {
    const char *fault;
    sf_phase phases[SF_MOST_TERMS];
    sf_connection_job *job = sf_connection_take(connection, phases, &fault);
    if (!job) return expel(intake, connection, fault, error);
    sf_dispatcher *dispatcher = intake->dispatcher;
    sf_arrival arrival = {sf_dispatcher_now_ns(dispatcher), job->model,
                          connection->catalogue->models[job->model].steps.term_count, SF_ABSENT,
                          phases};
    if (sf_dispatcher_open_jobs(dispatcher) < intake->queue_size) {
        if (sf_dispatcher_submit(dispatcher, &arrival, &job->payload, job, error)) return true;
        // A job that the dispatcher finds absurd is no reason to end the others.
        if (error->kind != SF_ERROR_INPUT) return false;
    }
    sf_connection_answer(job, &(sf_job_row){SF_ABSENT, .outcome = SF_OUTCOME_REJECTED});
    return sf_dispatcher_reject(dispatcher, &arrival, error);
}

// One request from each client in turn, so that none is favoured when the queue is nearly full.
static bool take_requests(sf_intake *intake, sf_error *error) {
    for (int32_t idle = 0; idle < intake->seat_count;) {
        intake->turn = intake->turn + 1 < intake->seat_count ? intake->turn + 1 : 0;
        sf_connection *connection = intake->seats[intake->turn]->connection;
        idle = connection->waiting ? 0 : idle + 1;
        if (connection->waiting && !take_one(intake, connection, error)) return false;
    }
    return true;
}

static bool review_seats(sf_intake *intake, sf_error *error) {
    sf_listener *listener = intake->listener;
    intake->changes = listener->changes;
    intake->seat_count = 0;
    for (sf_seat *seat = listener->seats; seat < listener->seats + listener->seat_count; seat++) {
        if (seat->state != SF_SEAT_TAKEN) continue;
        if (seat->hung_up &&
            !dismiss(intake, seat->connection, "the client has disconnected", error))
            return false;
        if (seat->connection->dismissed && seat->connection->open_jobs == 0)
            sf_listener_vacate(listener, seat);
        else
            intake->seats[intake->seat_count++] = seat;
    }
    intake->has_leavers = false;
    return true;
}

bool sf_intake_take(sf_intake *intake, sf_error *error) {
    if (!take_requests(intake, error)) return false;
    return (!intake->has_leavers && intake->listener->changes == intake->changes) ||
           review_seats(intake, error);
}

static void say_asleep(sf_intake *intake, bool asleep) {
    for (int32_t i = 0; i < intake->seat_count; i++)
        atomic_store(&intake->seats[i]->connection->rings.control->server_sleeps, asleep);
}

void sf_intake_sleep(sf_intake *intake, int timeout_ms) {
    int32_t count = intake->seat_count;
    for (int32_t i = 0; i < count; i++)
        intake->polled[i] = (struct pollfd){intake->seats[i]->connection->socket, POLLIN};
    intake->polled[count] = (struct pollfd){intake->listener->news, POLLIN};
    say_asleep(intake, true);
    if (!sf_intake_look(intake)) {
        sf_listener_set_idle(intake->listener, true);
        poll(intake->polled, (nfds_t)count + 1, timeout_ms);
        sf_listener_set_idle(intake->listener, false);
    }
    say_asleep(intake, false);
    for (int32_t i = 0; i < count; i++)
        if (intake->polled[i].revents) recv(intake->polled[i].fd, &(char){0}, 1, MSG_DONTWAIT);
    if (intake->polled[count].revents) eventfd_read(intake->listener->news, &(eventfd_t){0});
}

void sf_intake_drain(sf_intake *intake) {
    intake->queue_size = 0;
    for (int32_t i = 0; i < intake->seat_count; i++) {
        sf_connection *connection = intake->seats[i]->connection;
        if (!connection->dismissed) sf_rings_announce(&connection->rings, SF_DRAINING, NULL);
    }
}

void sf_intake_dismiss_all(sf_intake *intake, const char *reason) {
    sf_listener *listener = intake->listener;
    for (sf_seat *seat = listener->seats; seat < listener->seats + listener->seat_count; seat++)
        if (seat->state == SF_SEAT_TAKEN) sf_connection_dismiss(seat->connection, reason);
}

void sf_intake_free(sf_intake *intake) {
    sf_alerts_free(&intake->alerts);
    free(intake->polled);
    free(intake->seats);
}

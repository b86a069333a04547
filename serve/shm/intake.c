#include "serve/shm/intake.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static sf_intake *own(sf_front_end *front_end) {
    return (sf_intake *)front_end;
}

static bool begin(sf_front_end *front_end, sf_error *error) {
    sf_intake *intake = own(front_end);
    return sf_listener_start(intake->listener, intake->catalogue, error);
}

static void disconnect(sf_intake *intake, sf_connection *connection, const char *reason) {
    intake->may_release |= !connection->disconnected;
    sf_connection_disconnect(connection, reason);
}

static void cut_off(sf_intake *intake, sf_connection *connection, const char *fault) {
    intake->faulty_clients++;
    intake->last_fault = fault;
    char reason[SF_REASON_BYTES];
    snprintf(reason, sizeof reason,
             "the server cut this client off: %s; look for a write past the end of a buffer",
             fault);
    disconnect(intake, connection, reason);
}

static bool peers_have_changed(const sf_intake *intake) {
    return intake->may_release || intake->listener->changes != intake->changes;
}

// Takes in new clients, and gives the listener back those that are gone and have no open job.
static void review_peers(sf_intake *intake) {
    sf_listener *listener = intake->listener;
    intake->changes = listener->changes;
    intake->peer_count = 0;
    for (sf_peer *peer = listener->peers; peer < listener->peers + listener->peer_count; peer++) {
        if (peer->state != SF_PEER_ACTIVE) continue;
        if (peer->hung_up) disconnect(intake, peer->connection, "the client has disconnected");
        if (peer->connection->disconnected && peer->connection->open_jobs == 0)
            sf_listener_release(listener, peer);
        else
            intake->peers[intake->peer_count++] = peer;
    }
    intake->may_release = false;
}

static void look(sf_front_end *front_end) {
    sf_intake *intake = own(front_end);
    sf_alerts_send(&intake->alerts, sf_dispatcher_now_ns(intake->dispatcher));
    if (peers_have_changed(intake)) review_peers(intake);
    for (int32_t i = 0; i < intake->peer_count; i++) {
        sf_connection *connection = intake->peers[i]->connection;
        sf_connection_cancel_marked(connection);
        connection->waiting = sf_connection_count_requests(connection);
        intake->has_requests |= connection->waiting > 0;
    }
}

// Clients whose times are equal take turns, so that none is favoured when the queue is nearly full.
static bool peek(sf_front_end *front_end, int64_t *submitted_ns) {
    sf_intake *intake = own(front_end);
    if (!intake->has_requests) return false;
    intake->has_requests = false;
    for (int32_t i = 0, peer = intake->turn; i < intake->peer_count; i++) {
        peer = peer + 1 < intake->peer_count ? peer + 1 : 0;
        const sf_connection *connection = intake->peers[peer]->connection;
        if (connection->waiting == 0) continue;
        int64_t time_ns = sf_rings_next_submitted_ns(&connection->rings);
        if (intake->has_requests && time_ns >= *submitted_ns) continue;
        intake->has_requests = true;
        intake->turn = peer;
        *submitted_ns = time_ns;
    }
    return intake->has_requests;
}

static sf_served_job *take(sf_front_end *front_end, sf_arrival *arrival) {
    sf_intake *intake = own(front_end);
    sf_connection *connection = intake->peers[intake->turn]->connection;
    const char *fault;
    sf_connection_job *job = sf_connection_take(connection, front_end, intake->phases, &fault);
    if (!job) {
        cut_off(intake, connection, fault);
        return NULL;
    }
    arrival->model = job->served.model;
    arrival->phase_count = intake->catalogue->models[job->served.model].steps.term_count;
    arrival->phases = intake->phases;
    return &job->served;
}

static void ending(sf_served_job *served, int64_t due_ns) {
    sf_intake *intake = own(served->front_end);
    sf_alerts_set(&intake->alerts, (sf_connection_job *)served,
                  sf_dispatcher_now_ns(intake->dispatcher), due_ns);
}

static void finished(sf_served_job *served, const sf_job_row *row) {
    sf_intake *intake = own(served->front_end);
    sf_connection_job *job = (sf_connection_job *)served;
    sf_connection_answer(job, row);
    sf_alerts_clear(&intake->alerts, job, row->finish_ns);
    intake->may_release |= job->connection->disconnected && job->connection->open_jobs == 0;
}

static int32_t fall_asleep(sf_front_end *front_end, struct pollfd *files, bool *has_news) {
    sf_intake *intake = own(front_end);
    for (int32_t i = 0; i < intake->peer_count; i++) {
        const sf_connection *connection = intake->peers[i]->connection;
        // The socket of a client that is gone is always readable.
        files[i] = (struct pollfd){connection->disconnected ? -1 : connection->socket, POLLIN};
        atomic_store(&connection->rings.control->server_sleeps, true);
        *has_news |= sf_connection_count_requests(connection) > 0;
    }
    files[intake->peer_count] = (struct pollfd){intake->listener->wakes_dispatcher, POLLIN};
    *has_news |= peers_have_changed(intake);
    sf_listener_set_idle(intake->listener, !*has_news);
    return intake->peer_count + 1;
}

static void wake(sf_front_end *front_end, const struct pollfd *files) {
    sf_intake *intake = own(front_end);
    sf_listener_set_idle(intake->listener, false);
    for (int32_t i = 0; i < intake->peer_count; i++) {
        atomic_store(&intake->peers[i]->connection->rings.control->server_sleeps, false);
        if (files[i].revents) recv(files[i].fd, &(char){0}, 1, MSG_DONTWAIT);
    }
    if (files[intake->peer_count].revents)
        eventfd_read(intake->listener->wakes_dispatcher, &(eventfd_t){0});
}

static void drain(sf_front_end *front_end) {
    sf_intake *intake = own(front_end);
    sf_listener_shut(intake->listener);
    for (int32_t i = 0; i < intake->peer_count; i++) {
        sf_connection *connection = intake->peers[i]->connection;
        if (!connection->disconnected) sf_rings_announce(&connection->rings, SF_DRAINING, NULL);
    }
}

static void end(sf_front_end *front_end, const sf_error *failure) {
    sf_listener *listener = own(front_end)->listener;
    char reason[SF_REASON_BYTES] = "the server has stopped";
    if (failure) snprintf(reason, sizeof reason, "the server failed: %.1000s", failure->message);
    for (sf_peer *peer = listener->peers; peer < listener->peers + listener->peer_count; peer++)
        if (peer->state == SF_PEER_ACTIVE) sf_connection_disconnect(peer->connection, reason);
    sf_listener_shut(listener);
}

bool sf_intake_init(sf_intake *intake, sf_listener *listener, const sf_catalogue *catalogue,
                    sf_dispatcher *dispatcher, int32_t queue_size, sf_error *error) {
    static const sf_front_end_ops ops = {begin,    look,        peek, take,  ending,
                                         finished, fall_asleep, wake, drain, end};
    *intake = (sf_intake){
        .front_end = {&ops, listener->peer_count + 1},
        .listener = listener,
        .catalogue = catalogue,
        .dispatcher = dispatcher,
        .peers = calloc((size_t)listener->peer_count, sizeof *intake->peers),
    };
    return (intake->peers || sf_no_memory(error)) &&
           sf_alerts_init(&intake->alerts, (int32_t)catalogue->header->model_count,
                          (size_t)queue_size, error);
}

void sf_intake_warn(const sf_intake *intake, const sf_warnings *warnings) {
    if (intake->faulty_clients > 0)
        sf_warn(warnings,
                "clients cut off for writing nonsense into shared memory: %" PRId64
                " (the last because %s)",
                intake->faulty_clients, intake->last_fault);
}

void sf_intake_free(sf_intake *intake) {
    sf_alerts_free(&intake->alerts);
    free(intake->peers);
}

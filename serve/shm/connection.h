// The server's record of one client. The listener's thread makes and frees it, and the dispatcher's
// thread has it in between.
#ifndef SF_SERVE_SHM_CONNECTION_H
#define SF_SERVE_SHM_CONNECTION_H

#include "base/heap.h"
#include "client/rings.h"
#include "serve/front_end.h"
#include "serve/shm/catalogue.h"
#include "serve/shm/pins.h"

typedef struct sf_connection sf_connection;

// The job in one of a connection's slots.
typedef struct sf_connection_job {
    sf_served_job served;
    sf_connection *connection;
    bool open; // taken, and without an outcome
    bool too_large;

    // For serve/shm/alerts.h, from the launch of its last slice.
    sf_heap_node alert;
    int64_t launched_ns, estimate_ns;
} sf_connection_job;

struct sf_connection {
    int socket; // borrowed
    int file;   // of its memory, until the client has it
    const sf_catalogue *catalogue;
    sf_layout layout;
    char *memory;
    sf_pins pins;
    sf_connection *next_retired;
    sf_connection_job *jobs; // by slot
    void **buffers;          // `most_buffers` for each slot

    // The dispatcher's.
    sf_rings rings;
    uint32_t waiting; // requests seen and not yet taken
    uint32_t open_jobs;
    uint32_t cancellations; // the client's count, as last seen
    bool disconnected;      // it gets nothing more, and is released once it has no open job
};

// Makes and pins the client's memory.
sf_connection *sf_connection_open(int socket, const sf_catalogue *catalogue, uint32_t slots,
                                  sf_error *error);

// Sends the client its memory, or hangs up if it cannot.
void sf_connection_welcome(sf_connection *connection);

// How many requests have not been taken. The client may have written any number.
static inline uint32_t sf_connection_count_requests(const sf_connection *connection) {
    return connection->disconnected ? 0 : sf_rings_requests_waiting(&connection->rings);
}

// Takes the next request, if it makes sense, and fills a phase for each term of its model.
// If not, gives NULL and says what is wrong with it.
sf_connection_job *sf_connection_take(sf_connection *connection, sf_front_end *front_end,
                                      sf_phase phases[SF_MOST_TERMS], const char **fault);

// Cancels the open jobs that the client has marked since the last call.
void sf_connection_cancel_marked(sf_connection *connection);

void sf_connection_alert(sf_connection_job *job);

// Tells the client the job's outcome, and gives it the slot back.
void sf_connection_answer(sf_connection_job *job, const sf_job_row *row);

// Tells the client that its open jobs are lost, and why, and withdraws them. Only the
// first reason counts.
void sf_connection_disconnect(sf_connection *connection, const char *reason);

// Once the GPU is done with its buffers. Takes NULL.
void sf_connection_close(sf_connection *connection);

#endif

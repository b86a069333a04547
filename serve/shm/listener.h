// A thread that lets clients in and clears up after them, so that the dispatcher's thread never
// waits for a handshake, maps memory or pins it. The two meet only in the seats.
#ifndef SF_SERVE_SHM_LISTENER_H
#define SF_SERVE_SHM_LISTENER_H

#include "serve/shm/access.h"
#include "serve/shm/connection.h"

#include <poll.h>
#include <pthread.h>

typedef enum sf_seat_state {
    SF_SEAT_FREE,
    SF_SEAT_GREETING, // connected, with its hello to come
    SF_SEAT_TAKEN,    // its connection is the dispatcher's
    SF_SEAT_LEFT,     // the dispatcher has given it back
} sf_seat_state;

typedef struct sf_seat {
    _Atomic sf_seat_state state;
    atomic_bool hung_up;
    sf_connection *connection;

    // The listener's.
    int socket;
    int64_t connected_ns;
} sf_seat;

typedef struct sf_listener {
    sf_seat *seats;
    int32_t seat_count;
    _Atomic uint32_t changes; // counts up when a seat is taken, or its client hangs up
    int news;                 // an eventfd, written to at each change

    // Its own.
    sf_access access;
    const sf_catalogue *catalogue;
    int socket, bell;
    struct pollfd *polled;
    atomic_bool shut, idle;
    sf_connection *retired; // their clients are gone, and their memory is yet to be unpinned
    _Atomic int64_t retired_bytes;
    bool started;
    pthread_t thread;
} sf_listener;

// Takes the name; clients wait for an answer until the listener is started. `group` is as for
// sf_access_init. The listener must not move. Close it after a failure too.
bool sf_listener_open(sf_listener *listener, const char *name, const char *group,
                      int32_t most_clients, sf_error *error);

// The catalogue outlives the listener.
bool sf_listener_start(sf_listener *listener, const sf_catalogue *catalogue, sf_error *error);

// Gives back a seat whose connection has no open job.
void sf_listener_vacate(sf_listener *listener, sf_seat *seat);

// Says whether the dispatcher has nothing to launch, which is when the listener unpins memory.
void sf_listener_set_idle(sf_listener *listener, bool idle);

// Has the thread give up the name and end. It does not wait.
void sf_listener_shut(sf_listener *listener);

// Waits for the thread, dismisses the connections that are left, and frees them.
void sf_listener_close(sf_listener *listener);

#endif

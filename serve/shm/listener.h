// A thread that accepts clients and cleans up after them, so that the dispatcher's thread never
// waits for a handshake, maps memory or pins it. The two share only the table of peers.
#ifndef SF_SERVE_SHM_LISTENER_H
#define SF_SERVE_SHM_LISTENER_H

#include "serve/shm/access.h"
#include "serve/shm/connection.h"

#include <poll.h>
#include <pthread.h>

typedef enum sf_peer_state {
    SF_PEER_FREE,
    SF_PEER_HANDSHAKING, // connected, with its hello to come
    SF_PEER_ACTIVE,      // its connection is the dispatcher's
    SF_PEER_RELEASED,    // the dispatcher has given it back
} sf_peer_state;

// An entry for one client's socket.
typedef struct sf_peer {
    _Atomic sf_peer_state state;
    atomic_bool hung_up;
    sf_connection *connection;

    // The listener's.
    int socket;
    int64_t connected_ns;
} sf_peer;

typedef struct sf_listener {
    sf_peer *peers;
    int32_t peer_count;
    _Atomic uint32_t changes; // counts up when a peer becomes active, or hangs up
    int wakes_dispatcher;     // an eventfd, written to at each change

    // Its own.
    sf_access access;
    const sf_catalogue *catalogue;
    int socket;
    int wakes_listener; // an eventfd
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

// Gives back a peer whose connection has no open job.
void sf_listener_release(sf_listener *listener, sf_peer *peer);

// Says whether the dispatcher has nothing to launch, which is when the listener unpins memory.
void sf_listener_set_idle(sf_listener *listener, bool idle);

// Has the thread give up the name and end. It does not wait.
void sf_listener_shut(sf_listener *listener);

// Waits for the thread, disconnects the connections that are left, and frees them.
void sf_listener_close(sf_listener *listener);

#endif

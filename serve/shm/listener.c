#include "serve/shm/listener.h"

#include "base/array.h"
#include "base/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

// A connection that says nothing for this long is refused.
#define HANDSHAKE_NS (2 * SF_SECOND)
// A server that is never idle unpins all the same, once the memory of past clients comes to this.
#define MOST_RETIRED_BYTES INT64_C(1000000000)
// Each counts as this much at least, which bounds their number too.
#define LEAST_RETIRED_BYTES INT64_C(4000000)

enum { WAKE_UP, LISTENER, FIRST_PEER };
enum { HANDSHAKE_POLL_MS = 500, RETRY_US = 10000 };

static bool take_name(sf_listener *listener, const char *name, sf_error *error) {
    sf_address address;
    if (!sf_address_of(name, &address, error)) return false;
    listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->socket >= 0 &&
        bind(listener->socket, (struct sockaddr *)&address.socket, address.length) == 0 &&
        listen(listener->socket, SOMAXCONN) == 0)
        return true;
    if (errno == EADDRINUSE)
        return sf_fail(error, "a server named \"%s\" is running; stop it, or choose another --name",
                       name);
    return sf_fail(error, "cannot listen for clients: %s", strerror(errno));
}

bool sf_listener_open(sf_listener *listener, const char *name, const char *group,
                      int32_t most_clients, sf_error *error) {
    *listener = (sf_listener){
        .peers = calloc((size_t)most_clients, sizeof *listener->peers),
        .polled = calloc((size_t)most_clients + FIRST_PEER, sizeof *listener->polled),
        .socket = -1,
        .wakes_listener = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .wakes_dispatcher = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (!listener->peers || !listener->polled || listener->wakes_listener < 0 ||
        listener->wakes_dispatcher < 0)
        return sf_fail(error, "cannot make room for clients: %s", strerror(errno));
    listener->peer_count = most_clients;
    return sf_access_init(&listener->access, group, error) && take_name(listener, name, error);
}

static void refuse(int socket, const sf_error *error) {
    sf_welcome welcome = {SF_PROTOCOL_VERSION};
    snprintf(welcome.refusal, sizeof welcome.refusal, "%.1000s", error->message);
    sf_welcome_send(socket, &welcome, -1);
}

static void tell_dispatcher(sf_listener *listener) {
    atomic_fetch_add(&listener->changes, 1);
    eventfd_write(listener->wakes_dispatcher, 1);
}

static int64_t weight_of(const sf_connection *connection) {
    return sf_max((int64_t)connection->layout.bytes, LEAST_RETIRED_BYTES);
}

static void retire(sf_listener *listener, sf_connection *connection) {
    connection->next_retired = listener->retired;
    listener->retired = connection;
    listener->retired_bytes += weight_of(connection);
}

static bool may_unpin(const sf_listener *listener) {
    return listener->retired && (listener->idle || listener->retired_bytes > MOST_RETIRED_BYTES);
}

static void unpin_some(sf_listener *listener) {
    sf_connection *connection = listener->retired;
    if (sf_pins_drop_one(&connection->pins)) return;
    listener->retired = connection->next_retired;
    listener->retired_bytes -= weight_of(connection);
    sf_connection_close(connection);
}

static void free_peer(sf_listener *listener, sf_peer *peer) {
    if (peer->connection && peer->connection->pins.pieces > 0)
        retire(listener, peer->connection);
    else
        sf_connection_close(peer->connection);
    close(peer->socket);
    peer->connection = NULL;
    peer->hung_up = false;
    peer->state = SF_PEER_FREE;
}

static bool add_peer(sf_listener *listener, int socket, sf_error *error) {
    for (sf_peer *peer = listener->peers; peer < listener->peers + listener->peer_count; peer++) {
        if (peer->state != SF_PEER_FREE) continue;
        peer->socket = socket;
        peer->connected_ns = sf_clock_ns();
        peer->state = SF_PEER_HANDSHAKING;
        return true;
    }
    return sf_fail(error, "it has %d clients, the most that its --clients allows; try again later",
                   listener->peer_count);
}

static void accept_peer(sf_listener *listener) {
    int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    sf_error error;
    if (socket < 0) {
        usleep(RETRY_US); // out of descriptors, say, with the client still waiting
    } else if (!sf_access_check(&listener->access, socket, &error) ||
               !add_peer(listener, socket, &error)) {
        refuse(socket, &error);
        close(socket);
    }
}

static bool read_hello(int socket, sf_hello *hello, sf_error *error) {
    if (recv(socket, hello, sizeof *hello, 0) != sizeof *hello)
        return sf_fail(error, "it got no hello from the client");
    return hello->version == SF_PROTOCOL_VERSION ||
           sf_fail(error,
                   "it speaks protocol %d and the client %u; use the client library of Sofrito %s",
                   SF_PROTOCOL_VERSION, hello->version, SF_VERSION);
}

static void shake_hands(sf_listener *listener, sf_peer *peer) {
    while (listener->retired_bytes > MOST_RETIRED_BYTES) unpin_some(listener);
    sf_hello hello;
    sf_error error;
    if (read_hello(peer->socket, &hello, &error))
        peer->connection =
            sf_connection_open(peer->socket, listener->catalogue, hello.slots, &error);
    if (peer->connection) {
        // In this order, a server that stops has seen every job that was submitted before.
        peer->state = SF_PEER_ACTIVE;
        tell_dispatcher(listener);
        sf_connection_welcome(peer->connection);
    } else {
        refuse(peer->socket, &error);
        free_peer(listener, peer);
    }
}

static void update_peer(sf_listener *listener, sf_peer *peer, bool has_event) {
    sf_peer_state state = peer->state;
    if (state == SF_PEER_RELEASED) {
        free_peer(listener, peer);
    } else if (state == SF_PEER_HANDSHAKING) {
        if (has_event || sf_clock_ns() - peer->connected_ns > HANDSHAKE_NS)
            shake_hands(listener, peer);
    } else if (state == SF_PEER_ACTIVE && has_event) {
        peer->hung_up = true;
        tell_dispatcher(listener);
    }
}

// Gives how many entries it has polled: those up to the last that is in use.
static int32_t wait_for_events(sf_listener *listener) {
    struct pollfd *polled = listener->polled;
    polled[WAKE_UP] = (struct pollfd){listener->wakes_listener, POLLIN};
    polled[LISTENER] = (struct pollfd){listener->socket, POLLIN};
    int timeout_ms = -1;
    int32_t count = 0;
    for (int32_t i = 0; i < listener->peer_count; i++) {
        const sf_peer *peer = &listener->peers[i];
        sf_peer_state state = peer->state;
        bool handshaking = state == SF_PEER_HANDSHAKING,
             watched = state == SF_PEER_ACTIVE && !peer->hung_up;
        polled[FIRST_PEER + i] = (struct pollfd){handshaking || watched ? peer->socket : -1,
                                                 handshaking ? POLLIN : POLLRDHUP};
        if (handshaking) timeout_ms = HANDSHAKE_POLL_MS;
        if (state != SF_PEER_FREE) count = i + 1;
    }
    if (may_unpin(listener)) timeout_ms = 0;
    if (poll(polled, (nfds_t)count + FIRST_PEER, timeout_ms) < 0) usleep(RETRY_US);
    eventfd_read(listener->wakes_listener, &(eventfd_t){0});
    return count;
}

static void *listen_until_shut(void *context) {
    sf_listener *listener = context;
    while (!listener->shut) {
        int32_t count = wait_for_events(listener);
        for (int32_t i = 0; i < count && !listener->shut; i++)
            update_peer(listener, &listener->peers[i], listener->polled[FIRST_PEER + i].revents);
        if (listener->polled[LISTENER].revents) accept_peer(listener);
        if (may_unpin(listener)) unpin_some(listener);
    }
    close(listener->socket);
    listener->socket = -1;
    return NULL;
}

bool sf_listener_start(sf_listener *listener, const sf_catalogue *catalogue, sf_error *error) {
    listener->catalogue = catalogue;
    return listener->started =
               sf_thread_start(&listener->thread, listen_until_shut, listener, error);
}

void sf_listener_release(sf_listener *listener, sf_peer *peer) {
    peer->state = SF_PEER_RELEASED;
    eventfd_write(listener->wakes_listener, 1);
}

void sf_listener_set_idle(sf_listener *listener, bool idle) {
    listener->idle = idle;
    if (idle && listener->retired_bytes > 0) eventfd_write(listener->wakes_listener, 1);
}

void sf_listener_shut(sf_listener *listener) {
    listener->shut = true;
    eventfd_write(listener->wakes_listener, 1);
}

void sf_listener_close(sf_listener *listener) {
    sf_listener_shut(listener);
    if (listener->started) pthread_join(listener->thread, NULL);
    for (sf_peer *peer = listener->peers; peer < listener->peers + listener->peer_count; peer++) {
        if (peer->connection) sf_connection_disconnect(peer->connection, "the server has stopped");
        if (peer->state != SF_PEER_FREE) free_peer(listener, peer);
    }
    while (listener->retired) unpin_some(listener);
    if (listener->socket >= 0) close(listener->socket);
    if (listener->wakes_listener >= 0) close(listener->wakes_listener);
    if (listener->wakes_dispatcher >= 0) close(listener->wakes_dispatcher);
    free(listener->polled);
    free(listener->peers);
}

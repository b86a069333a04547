#include "serve/shm/listener.h"

#include "base/array.h"
#include "base/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

// A connection that says nothing for this long loses its seat.
#define GREETING_NS (2 * SF_SECOND)
// A server that is never idle unpins all the same, once the memory of past clients comes to this.
#define MOST_RETIRED_BYTES INT64_C(1000000000)
// Each counts as this much at least, which bounds their number too.
#define LEAST_RETIRED_BYTES INT64_C(4000000)

enum { BELL, LISTENER, FIRST_SEAT };
enum { GREETING_POLL_MS = 500, RETRY_US = 10000 };
enum { OWN_FILES = 256 }; // room for the log's and the CUDA driver's

// Without a file for its socket, a client could be neither let in nor told why not.
static bool allow_files(int32_t most_clients, sf_error *error) {
    struct rlimit files;
    rlim_t needed = (rlim_t)most_clients + OWN_FILES;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= needed) return true;
    files.rlim_cur = needed;
    return setrlimit(RLIMIT_NOFILE, &files) == 0 ||
           sf_bad_input(error,
                        "%d clients need %ju open files, and `ulimit -Hn` allows %ju; lower "
                        "--clients, or raise that limit",
                        most_clients, (uintmax_t)needed, (uintmax_t)files.rlim_max);
}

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
        .seats = calloc((size_t)most_clients, sizeof *listener->seats),
        .polled = calloc((size_t)most_clients + FIRST_SEAT, sizeof *listener->polled),
        .socket = -1,
        .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (!listener->seats || !listener->polled || listener->bell < 0 || listener->news < 0)
        return sf_fail(error, "cannot make room for clients: %s", strerror(errno));
    listener->seat_count = most_clients;
    return allow_files(most_clients, error) && sf_access_init(&listener->access, group, error) &&
           take_name(listener, name, error);
}

static void refuse(int socket, const sf_error *error) {
    sf_welcome welcome = {SF_PROTOCOL_VERSION};
    snprintf(welcome.refusal, sizeof welcome.refusal, "%.1000s", error->message);
    sf_welcome_send(socket, &welcome, -1);
}

static void tell_dispatcher(sf_listener *listener) {
    atomic_fetch_add(&listener->changes, 1);
    eventfd_write(listener->news, 1);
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

static void clear(sf_listener *listener, sf_seat *seat) {
    if (seat->connection && seat->connection->pins.pieces > 0)
        retire(listener, seat->connection);
    else
        sf_connection_close(seat->connection);
    close(seat->socket);
    seat->connection = NULL;
    seat->hung_up = false;
    seat->state = SF_SEAT_FREE;
}

static bool find_seat(sf_listener *listener, int socket, sf_error *error) {
    for (sf_seat *seat = listener->seats; seat < listener->seats + listener->seat_count; seat++) {
        if (seat->state != SF_SEAT_FREE) continue;
        seat->socket = socket;
        seat->connected_ns = sf_clock_ns();
        seat->state = SF_SEAT_GREETING;
        return true;
    }
    return sf_fail(error, "it has %d clients, the most that its --clients allows; try again later",
                   listener->seat_count);
}

static void answer_knock(sf_listener *listener) {
    int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    sf_error error;
    if (socket < 0) {
        usleep(RETRY_US); // out of descriptors, say, with the knock still there
    } else if (!sf_access_check(&listener->access, socket, &error) ||
               !find_seat(listener, socket, &error)) {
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

static void greet(sf_listener *listener, sf_seat *seat) {
    while (listener->retired_bytes > MOST_RETIRED_BYTES) unpin_some(listener);
    sf_hello hello;
    sf_error error;
    if (read_hello(seat->socket, &hello, &error))
        seat->connection =
            sf_connection_open(seat->socket, listener->catalogue, hello.slots, &error);
    if (seat->connection) {
        // In this order, a server that stops has seen every job that was submitted before.
        seat->state = SF_SEAT_TAKEN;
        tell_dispatcher(listener);
        sf_connection_welcome(seat->connection);
    } else {
        refuse(seat->socket, &error);
        clear(listener, seat);
    }
}

static void tend(sf_listener *listener, sf_seat *seat, bool stirred) {
    sf_seat_state state = seat->state;
    if (state == SF_SEAT_LEFT) {
        clear(listener, seat);
    } else if (state == SF_SEAT_GREETING) {
        if (stirred || sf_clock_ns() - seat->connected_ns > GREETING_NS) greet(listener, seat);
    } else if (state == SF_SEAT_TAKEN && stirred) {
        seat->hung_up = true;
        tell_dispatcher(listener);
    }
}

// Gives how many seats it has looked at: those up to the last that is in use.
static int32_t wait_for_stir(sf_listener *listener) {
    struct pollfd *polled = listener->polled;
    polled[BELL] = (struct pollfd){listener->bell, POLLIN};
    polled[LISTENER] = (struct pollfd){listener->socket, POLLIN};
    int timeout_ms = -1;
    int32_t count = 0;
    for (int32_t i = 0; i < listener->seat_count; i++) {
        const sf_seat *seat = &listener->seats[i];
        sf_seat_state state = seat->state;
        bool greeting = state == SF_SEAT_GREETING,
             watched = state == SF_SEAT_TAKEN && !seat->hung_up;
        polled[FIRST_SEAT + i] =
            (struct pollfd){greeting || watched ? seat->socket : -1, greeting ? POLLIN : POLLRDHUP};
        if (greeting) timeout_ms = GREETING_POLL_MS;
        if (state != SF_SEAT_FREE) count = i + 1;
    }
    if (may_unpin(listener)) timeout_ms = 0;
    if (poll(polled, (nfds_t)count + FIRST_SEAT, timeout_ms) < 0) usleep(RETRY_US);
    eventfd_read(listener->bell, &(eventfd_t){0});
    return count;
}

static void *keep_listener(void *context) {
    sf_listener *listener = context;
    while (!listener->shut) {
        int32_t count = wait_for_stir(listener);
        for (int32_t i = 0; i < count && !listener->shut; i++)
            tend(listener, &listener->seats[i], listener->polled[FIRST_SEAT + i].revents);
        if (listener->polled[LISTENER].revents) answer_knock(listener);
        if (may_unpin(listener)) unpin_some(listener);
    }
    close(listener->socket);
    listener->socket = -1;
    return NULL;
}

bool sf_listener_start(sf_listener *listener, const sf_catalogue *catalogue, sf_error *error) {
    listener->catalogue = catalogue;
    return listener->started = sf_thread_start(&listener->thread, keep_listener, listener, error);
}

void sf_listener_vacate(sf_listener *listener, sf_seat *seat) {
    seat->state = SF_SEAT_LEFT;
    eventfd_write(listener->bell, 1);
}

void sf_listener_set_idle(sf_listener *listener, bool idle) {
    listener->idle = idle;
    if (idle && listener->retired_bytes > 0) eventfd_write(listener->bell, 1);
}

void sf_listener_shut(sf_listener *listener) {
    listener->shut = true;
    eventfd_write(listener->bell, 1);
}

void sf_listener_close(sf_listener *listener) {
    sf_listener_shut(listener);
    if (listener->started) pthread_join(listener->thread, NULL);
    for (sf_seat *seat = listener->seats; seat < listener->seats + listener->seat_count; seat++) {
        if (seat->connection) sf_connection_dismiss(seat->connection, "the server has stopped");
        if (seat->state != SF_SEAT_FREE) clear(listener, seat);
    }
    while (listener->retired) unpin_some(listener);
    if (listener->socket >= 0) close(listener->socket);
    if (listener->bell >= 0) close(listener->bell);
    if (listener->news >= 0) close(listener->news);
    free(listener->polled);
    free(listener->seats);
}

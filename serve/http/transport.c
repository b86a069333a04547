#include "serve/http/transport.h"

#include "base/array.h"
#include "base/units.h"
#include "serve/http/grpc.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"
#define FAREWELL_NS (5 * SF_SECOND) // for the last responses, when the server stops
#define LINGER_NS SF_SECOND         // for a client to read a refusal while it is still sending

// All bodies share the room of so many of the largest. A small one, which is this part of the
// largest, is always let in, so that clients that stall cannot shut the others out.
enum { BODIES_AT_ONCE = 16, SMALL_BODY_PART = 64 };
enum { HEADER_BYTES = 64 << 10, STACK_BYTES = 512 << 10 };

// One request and its response.
typedef struct exchange {
    char *body;
    size_t length, capacity;
    int refusal; // the status that it is answered with if it is past a limit, or 0
    sf_error reason;
    bool was_read; // to its end
    sf_unsent_response response;
} exchange;

// A connection's context is its address if the connection is one too many.
static char past_limit;

#define refuse(self, status, ...) \
    ((self)->refusal = (status), sf_error_set(&(self)->reason, SF_ERROR_INPUT, __VA_ARGS__))

static int socket_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event) {
    sf_transport *transport = context;
    _Atomic int64_t *count = &transport->service->connections;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (*own != &past_limit) --*count;
        return;
    }
    if (*count < transport->limits.most_connections)
        ++*count;
    else
        *own = &past_limit;
    sf_grpc_turn_away(socket_of(connection));
}

static void refuse_size(const sf_transport *transport, exchange *self) {
    refuse(self, MHD_HTTP_CONTENT_TOO_LARGE,
           "the body is larger than the server's --http-body of %s; send fewer rows, or binary "
           "tensors",
           sf_rough_bytes((double)transport->limits.body_bytes).text);
}

static void check_headers(const sf_transport *transport, struct MHD_Connection *connection,
                          exchange *self) {
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *encoding = header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context)
        refuse(self, MHD_HTTP_SERVICE_UNAVAILABLE,
               "the server has %d connections, the most that its --http-connections allows; try "
               "again later",
               transport->limits.most_connections);
    else if (length && strtoll(length, NULL, 10) > transport->limits.body_bytes)
        refuse_size(transport, self);
    else if (encoding && strcasecmp(encoding, "identity") != 0)
        refuse(self, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
               "the Content-Encoding %.40s is not supported; send the body uncompressed", encoding);
}

static void drop_body(sf_transport *transport, exchange *self) {
    transport->body_bytes -= (int64_t)self->length;
    free(self->body);
    self->body = NULL;
    self->length = self->capacity = 0;
}

// Only bytes that have come take room, so a client cannot claim it with a header alone.
static void add_to_body(sf_transport *transport, exchange *self, const char *bytes, size_t count) {
    int64_t most = transport->limits.body_bytes;
    int64_t length = (int64_t)(self->length + count);
    bool has_room =
        transport->body_bytes / BODIES_AT_ONCE < most || length <= most / SMALL_BODY_PART;
    if (length > most) {
        refuse_size(transport, self);
    } else if (!has_room || !SF_RESERVE(self->body, self->capacity, length)) {
        refuse(self, MHD_HTTP_SERVICE_UNAVAILABLE,
               "the server has no room for more large bodies; try again later");
    } else {
        memcpy(self->body + self->length, bytes, count);
        self->length += count;
        transport->body_bytes += (int64_t)count;
    }
    if (self->refusal) drop_body(transport, self);
}

static void write_answer(sf_transport *transport, struct MHD_Connection *connection,
                         sf_http_call call, const exchange *self, sf_http_answer *answer) {
    const char *json_length = header(connection, JSON_LENGTH_HEADER);
    call.body = (sf_http_body){self->body ? self->body : "", (int64_t)self->length, SF_ABSENT};
    call.socket = socket_of(connection);
    sf_error error;
    if (self->refusal)
        sf_http_answer_error(answer, self->refusal, "%s", self->reason.message);
    else if (json_length && (!sf_parse_integer(json_length, &call.body.json_length, &error) ||
                             call.body.json_length < 0))
        sf_http_answer_error(answer, MHD_HTTP_BAD_REQUEST,
                             JSON_LENGTH_HEADER " must be a number of bytes, not \"%.40s\"",
                             json_length);
    else
        sf_route_call(transport->service, call, answer);
}

static bool add_headers(struct MHD_Response *response, const sf_http_answer *answer, bool is_last) {
    char json_length[24];
    snprintf(json_length, sizeof json_length, "%" PRId64, answer->json_length);
    const char *headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, answer->content_type},
        {JSON_LENGTH_HEADER, answer->json_length ? json_length : NULL},
        {MHD_HTTP_HEADER_ALLOW, answer->allow},
        {MHD_HTTP_HEADER_CONNECTION, is_last ? "close" : NULL},
    };
    for (size_t i = 0; i < SF_COUNT(headers); i++)
        if (headers[i][1] && !MHD_add_response_header(response, headers[i][0], headers[i][1]))
            return false;
    return true;
}

// If memory runs out, the connection is closed with no response.
static enum MHD_Result respond(sf_transport *transport, struct MHD_Connection *connection,
                               sf_http_call call, exchange *self) {
    char *body = NULL;
    size_t length = 0;
    sf_http_answer answer = {MHD_HTTP_OK, open_memstream(&body, &length)};
    if (!answer.body) return MHD_NO;
    write_answer(transport, connection, call, self, &answer);
    drop_body(transport, self);
    answer.failed |= ferror(answer.body) != 0;
    answer.failed |= fclose(answer.body) != 0;
    struct MHD_Response *response =
        answer.failed ? NULL : MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }
    sf_unsent_add(&transport->unsent, &self->response, socket_of(connection), (int64_t)length);
    transport->service->answers[answer.status]++;
    bool is_last = self->refusal || transport->service->intake.stopping;
    bool ok = add_headers(response, &answer, is_last) &&
              MHD_queue_response(connection, (unsigned)answer.status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

// It is called after the headers, for each piece of the body, and at the body's end. A response
// can be given only at the first call or the last.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_bytes, void **own) {
    (void)version;
    sf_transport *transport = context;
    exchange *self = *own;
    if (!self) {
        if (!(self = *own = calloc(1, sizeof *self))) return MHD_NO;
        check_headers(transport, connection, self);
        if (!self->refusal) return MHD_YES;
    } else if (*piece_bytes > 0) {
        if (!self->refusal) add_to_body(transport, self, piece, *piece_bytes);
        *piece_bytes = 0;
        return MHD_YES;
    } else if (!self->was_read) {
        self->was_read = true;
        transport->owed++;
    }
    return respond(transport, connection, (sf_http_call){method, path}, self);
}

// To close a socket with bytes unread resets the connection, and most clients then lose the
// response, since they read nothing until they have sent it all.
static void linger(int socket) {
    char unwanted[16 << 10];
    shutdown(socket, SHUT_WR);
    for (int64_t end_ns = sf_clock_ns() + LINGER_NS, left_ns;
         (left_ns = end_ns - sf_clock_ns()) > 0;)
        if (poll(&(struct pollfd){socket, POLLIN}, 1, (int)(left_ns / SF_MS)) <= 0 ||
            recv(socket, unwanted, sizeof unwanted, MSG_DONTWAIT) <= 0)
            return;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **own,
                           enum MHD_RequestTerminationCode how) {
    sf_transport *transport = context;
    exchange *self = *own;
    if (!self) return;
    drop_body(transport, self);
    sf_unsent_remove(&transport->unsent, &self->response);
    if (self->was_read)
        transport->owed--;
    else if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        linger(socket_of(connection));
    free(self);
    *own = NULL;
}

bool sf_transport_start(sf_transport *transport, int listener, sf_error *error) {
    const sf_http_config *limits = &transport->limits;
    // Its threads inherit the mask, and signals are for the program's own.
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    // clang-format off
    transport->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
        NULL, NULL, on_request, transport,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(limits->most_connections + SF_HTTP_SPARE_CONNECTIONS),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)sf_divide_up(limits->idle_ns, SF_SECOND),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, transport,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, transport,
        MHD_OPTION_END);
    // clang-format on
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return transport->daemon || sf_fail(error, "libmicrohttpd cannot start its thread");
}

void sf_transport_stop(sf_transport *transport) {
    int64_t end_ns = sf_clock_ns() + FAREWELL_NS;
    while (transport->owed > 0 && sf_clock_ns() < end_ns) usleep(1000);
    MHD_stop_daemon(transport->daemon);
}

#include "serve/http/grpc.h"

#include "base/array.h"
#include "base/thread.h"
#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

// The frames are those of RFC 9113, and the header block that of RFC 7541.
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define REASON \
    "gRPC and HTTP/2 are left out of this server; use HTTP/1.1, as tritonclient.http does"
#define UNIMPLEMENTED                        \
    "\x08\003501"                            \
    "\0\014content-type\020application/grpc" \
    "\0\013grpc-status\00212"                \
    "\0\014grpc-message\124" REASON
#define PATIENCE_NS (2 * SF_SECOND) // then the connection is closed

_Static_assert(sizeof REASON - 1 == 0124, "the header block gives its length");

enum { HEADERS = 1, RST_STREAM = 3, SETTINGS = 4 };
enum { END_STREAM = 1, END_HEADERS = 4 };
enum { MOST_AT_ONCE = 16 };

typedef struct frame_header {
    uint8_t length[3], type, flags, stream[4];
} frame_header;

static atomic_int at_once;

// On the stream of `frame`.
static void send_frame(int socket, frame_header frame, uint8_t type, uint8_t flags,
                       const char *payload, uint8_t length) {
    frame_header header = {{0, 0, length}, type, flags};
    memcpy(header.stream, frame.stream, sizeof header.stream);
    send(socket, &header, sizeof header, MSG_DONTWAIT | MSG_NOSIGNAL);
    send(socket, payload, length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

// Discards the bytes if `bytes` is NULL.
static bool receive(int socket, uint8_t *bytes, int64_t count, int64_t end_ns) {
    for (ssize_t got; count > 0; count -= got) {
        uint8_t unwanted[4096];
        int64_t left_ms = (end_ns - sf_clock_ns()) / SF_MS;
        if (left_ms <= 0 || poll(&(struct pollfd){socket, POLLIN}, 1, (int)left_ms) <= 0)
            return false;
        got = recv(socket, bytes ? bytes : unwanted, (size_t)sf_min(count, sizeof unwanted), 0);
        if (got <= 0) return false;
        if (bytes) bytes += got;
    }
    return true;
}

static void *refuse_calls(void *context) {
    int socket = (int)(intptr_t)context;
    int64_t end_ns = sf_clock_ns() + PATIENCE_NS;
    frame_header frame = {0};
    send_frame(socket, frame, SETTINGS, 0, "", 0);
    int64_t payload_bytes = sizeof PREFACE - 1;
    while (receive(socket, NULL, payload_bytes, end_ns) &&
           receive(socket, (uint8_t *)&frame, sizeof frame, end_ns)) {
        payload_bytes = frame.length[0] << 16 | frame.length[1] << 8 | frame.length[2];
        if (frame.type != HEADERS) continue;
        send_frame(socket, frame, HEADERS, END_STREAM | END_HEADERS, UNIMPLEMENTED,
                   sizeof UNIMPLEMENTED - 1);
        // With no error: the client may stop sending.
        if (!(frame.flags & END_STREAM)) send_frame(socket, frame, RST_STREAM, 0, "\0\0\0", 4);
    }
    close(socket);
    at_once--;
    return NULL;
}

void sf_grpc_turn_away(int socket) {
    char start[sizeof "PRI *"] = "";
    recv(socket, start, sizeof start - 1, MSG_PEEK | MSG_DONTWAIT);
    if (strcmp(start, "PRI *") != 0 || at_once >= MOST_AT_ONCE) return;
    int own = fcntl(socket, F_DUPFD_CLOEXEC, 0), dead_end = open("/dev/null", O_WRONLY | O_CLOEXEC);
    void *context = (void *)(intptr_t)own; // NOLINT(performance-no-int-to-ptr)
    pthread_t thread;
    at_once++;
    if (own >= 0 && dead_end >= 0 && dup3(dead_end, socket, O_CLOEXEC) >= 0 &&
        sf_thread_start(&thread, refuse_calls, context, &(sf_error){0})) {
        pthread_detach(thread);
    } else {
        at_once--;
        close(own);
    }
    close(dead_end);
}

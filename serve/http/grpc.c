#include "serve/http/grpc.h"

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#define PREFACE "PRI * HTTP/2.0"
#define REASON                                                                         \
    "gRPC and HTTP/2 are left out of this server; use a client for HTTP/1.1, such as " \
    "tritonclient.http"

// From RFC 9113.
enum { SETTINGS = 4, GOAWAY = 7, HTTP_1_1_REQUIRED = 13 };

typedef struct frame_header {
    uint8_t length[3], type, flags, stream[4];
} frame_header;

static const struct {
    frame_header settings, goaway;
    uint8_t last_stream[4], code[4];
    char reason[sizeof REASON];
} refusal = {
    .settings = {.type = SETTINGS},
    .goaway = {{0, 0, 8 + sizeof REASON - 1}, GOAWAY},
    .code = {0, 0, 0, HTTP_1_1_REQUIRED},
    .reason = REASON,
};

void sf_grpc_turn_away(int socket) {
    char start[sizeof PREFACE] = "";
    recv(socket, start, sizeof start - 1, MSG_PEEK | MSG_DONTWAIT);
    if (strcmp(start, PREFACE) != 0) return;
    send(socket, &refusal, sizeof refusal - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(socket, SHUT_WR);
}

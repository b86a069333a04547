// HTTP/1.1, through libmicrohttpd. Each connection has a thread, which reads a request, sleeps
// while its jobs run, and writes the response. So no client can hold up another.
#ifndef SF_SERVE_HTTP_TRANSPORT_H
#define SF_SERVE_HTTP_TRANSPORT_H

#include "serve/http/http.h"
#include "serve/http/service.h"
#include "serve/http/unsent.h"

typedef struct sf_transport {
    sf_http_service *service;
    sf_http_config limits;
    sf_unsent unsent;
    struct MHD_Daemon *daemon;
    _Atomic int64_t body_bytes; // of all the requests that are being read or answered
    _Atomic int64_t owed;       // requests that have been read, and whose response is not yet sent
} sf_transport;

// Takes over the listening socket, unless it fails. The transport must not move.
bool sf_transport_start(sf_transport *transport, int listener, sf_error *error);

// Once no job is open: gives the responses a few seconds to be sent, and closes the connections.
void sf_transport_stop(sf_transport *transport);

#endif

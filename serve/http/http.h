// The HTTP front end: the Open Inference Protocol (KServe v2) as Triton speaks it, and /metrics.
//
// Open it, start it once the engine is open, run the engine with its front end, and close it.
#ifndef SF_SERVE_HTTP_HTTP_H
#define SF_SERVE_HTTP_HTTP_H

#include "serve/engine.h"
#include "serve/tensors.h"

// So many connections past the limit are told so. Any more are closed.
enum { SF_HTTP_SPARE_CONNECTIONS = 64 };

typedef struct sf_http_config {
    const char *address; // [ADDRESS:]PORT
    int32_t most_connections;
    int64_t body_bytes;
    int64_t idle_ns; // a connection that neither sends nor reads for this long is closed
} sf_http_config;

// The most that it keeps open.
static inline int64_t sf_http_files(const sf_http_config *config) {
    return 2 * (int64_t)config->most_connections + SF_HTTP_SPARE_CONNECTIONS;
}

typedef struct sf_http sf_http;

// Takes the port. Clients wait until it is started.
sf_http *sf_http_open(const sf_http_config *config, const sf_warnings *warnings, sf_error *error);

const char *sf_http_url(const sf_http *http);

// All of it outlives the front end.
typedef struct sf_http_models {
    sf_engine *engine;
    const sf_signature *signatures; // by model
    int64_t buffer_bytes;           // the most that all requests' tensors may take
    int32_t queue_size;
} sf_http_models;

// Gives NULL on failure.
sf_front_end *sf_http_start(sf_http *http, const sf_http_models *models, sf_error *error);

// After the engine has run, if it was started, and before the engine is freed. Takes NULL too.
void sf_http_close(sf_http *http);

#endif

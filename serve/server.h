// A server: it holds a workload's models, and schedules the jobs of <sofrito/client.h>'s clients
// and of HTTP clients as one run. The workload's own arrivals are not used.
#ifndef SF_SERVE_SERVER_H
#define SF_SERVE_SERVER_H

#include "serve/http/http.h"

#include <stdatomic.h>

// What it points to outlives the server.
typedef struct sf_server_config {
    const sf_run_request *request;
    const char *name;  // for shared-memory clients, or NULL to take none
    const char *group; // whose members may connect too, or NULL
    const char *database;
    const char *experiment; // or NULL for the next number
    int64_t log_bytes;      // past this the oldest jobs are deleted; 0 keeps them all
    int32_t most_clients;
    int32_t queue_size;   // the most jobs without an outcome, of all clients
    int64_t client_bytes; // the most that one client's buffers may take; HTTP counts as one
    sf_http_config http;  // its address is NULL to take no HTTP clients
} sf_server_config;

// The default limits.
sf_server_config sf_server_defaults(void);

typedef struct sf_server sf_server;

// Takes the name and the port, prepares the models and opens the run. Clients wait for
// sf_server_serve.
sf_server *sf_server_open(const sf_server_config *config, const sf_warnings *warnings,
                          sf_error *error);

int64_t sf_server_run_id(const sf_server *server);

// NULL if it takes no HTTP clients.
const char *sf_server_url(const sf_server *server);

// Dispatches on the caller's thread until `stop` is set, finishes the jobs that it has, closes the
// run and frees the server. Gives false, and leaves the run partial, if anything fails.
bool sf_server_serve(sf_server *server, const atomic_bool *stop, sf_error *error);

#endif

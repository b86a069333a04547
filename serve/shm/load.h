// The load generator: plays a workload's arrivals against a server, as one client, and logs each
// job as that client saw it. Latency runs from the planned arrival, also for a job that had to wait
// for a place in the client's queue.
#ifndef SF_SERVE_SHM_LOAD_H
#define SF_SERVE_SHM_LOAD_H

#include "testbed/run/run.h"

typedef struct sf_load_config {
    const char *workload;    // a file or a shipped example; the server has each of its models
    const sf_settings *keys; // override it
    const char *server;
    int32_t queue_size;         // as for sf_client_open
    sf_destination destination; // without an experiment, it takes the next number
} sf_load_config;

// `id` gets the run's, also if it stays partial, or 0 if it never opened.
bool sf_load(const sf_load_config *config, sf_play_control *control, int64_t *id,
             const sf_warnings *warnings, sf_error *error);

#endif

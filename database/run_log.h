// Writes one run into a run database, which it creates if need be. The run is partial from its
// opening until its last transaction, so no failure can pass it off as whole or harm another.
#ifndef SF_DATABASE_RUN_LOG_H
#define SF_DATABASE_RUN_LOG_H

#include "base/settings.h"
#include "database/events.h"
#include "traces/profile.h"

typedef struct sf_run_model {
    const char *name;
    int64_t alone_ns; // one job's time with the GPU to itself, the base of its slowdown
    const sf_profile *profiles;
    const char *const *profile_names;
    int32_t profile_count;
} sf_run_model;

typedef struct sf_run_header {
    const char *experiment;
    const char *backend;   // sim or gpu
    const char *execution; // sim, stand-in, real or mixed
    const char *device;    // the device file's name
    const char *gpu;       // the card's own name, live; else NULL
    const char *policy;    // the SPEC as the user gave it
    const char *workload;  // its name or path
    const char *workload_text;
    int64_t seed;
    double rate;    // offered jobs per second; NAN if there is none, as in a closed loop
    bool closed;    // arrivals wait for finishes, so the run cannot be overloaded
    int64_t warmup; // first jobs left out of the statistics
    sf_log_scope scope;
    int64_t max_bytes; // past this size the run's oldest jobs are deleted; 0 keeps them all
    bool scratch;      // open the file as SF_DATABASE_SCRATCH

    // Every effective option, by its KEY: rate, resnet18.share, policy.slots, connections.
    const sf_settings *options;
    const sf_settings *varied; // the keys that a sweep varies, as typed, and this run's values
    const sf_settings *inputs; // a hash in hex of each input: workload, device, policy, profiles

    uint64_t pairing;  // equal for the same jobs under the same policy, on whichever backend
    uint64_t identity; // equal only if a second run would repeat this one

    const sf_run_model *models;
    int32_t model_count;
} sf_run_header;

typedef struct sf_run_log sf_run_log;

// With `threaded`, events pass through a fixed ring to a writer thread: the sink then makes no
// system call, and waits if the ring is full.
sf_run_log *sf_run_log_open(const char *path, const sf_run_header *header, bool threaded,
                            sf_error *error);

int64_t sf_run_log_id(const sf_run_log *log);

sf_event_sink sf_run_log_sink(sf_run_log *log);

// How long the sink has waited for room in the ring.
int64_t sf_run_log_stalled_ns(const sf_run_log *log);

// The part of that before the last job's row. What a backend logs afterwards delays no job.
int64_t sf_run_log_delay_ns(const sf_run_log *log);

// Stores a warning with the run. Not for use while jobs run.
void sf_run_log_warn(sf_run_log *log, const char *message);

// Writes what is left and frees the log. The run is marked finished if `failure` is NULL; else it
// stays partial, with that reason.
bool sf_run_log_close(sf_run_log *log, const char *failure, sf_error *error);

#endif

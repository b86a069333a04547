// What describes a run, and is stored before its first event.
#ifndef SF_DATABASE_HEADER_H
#define SF_DATABASE_HEADER_H

#include "base/settings.h"
#include "database/database.h"
#include "database/events.h"
#include "devices/partition.h"
#include "traces/profile.h"

typedef struct sf_run_model {
    const char *name;
    int64_t alone_ns; // one job's time with the GPU to itself, the base of its slowdown
    const sf_profile *profiles;
    const char *const *profile_names;
    int32_t profile_count;
    const int32_t *batch_sizes; // by profile; NULL if every size is 1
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
    const sf_partition *partitions; // the first is number 1
    int32_t partition_count;
} sf_run_header;

// Adds a partial run, in one transaction, and gives its id.
bool sf_header_write(sf_database *database, const sf_run_header *header, int64_t *run,
                     sf_error *error);

// Within a transaction. `kind` is option, varied, input or note, and `settings` may be NULL.
bool sf_settings_write(sf_database *database, int64_t run, const char *kind,
                       const sf_settings *settings, sf_error *error);

#endif

// What the dispatcher asks of a backend. Every call comes from one thread at a time.
#ifndef SF_POLICIES_CORE_BACKEND_H
#define SF_POLICIES_CORE_BACKEND_H

#include "database/events.h"
#include "devices/device.h"
#include "devices/partition.h"
#include "traces/profile.h"

#include <sofrito/option.h>

// Consecutive stages that may be launched as a slice.
typedef struct sf_cut {
    int32_t first_stage, stages;
} sf_cut;

// One profile of one model, with every slice of it that a run may launch. Cuts may overlap.
typedef struct sf_program {
    const char *model_name;
    int32_t model;
    int32_t profile_index; // among its model's
    int32_t replicas;
    const sf_profile *profile;
    const sf_cut *cuts;
    int32_t cut_count;
    int32_t batch_size; // the rows of its tensors: the most jobs that take it together
    int32_t partition;  // where its slices run, or SF_ANY_PARTITION
    bool stretched;     // its launches have a `duration_ns`
} sf_program;

// Consecutive streams with the same priority and partition. They come into use from the first.
typedef struct sf_stream_group {
    int32_t first, count;
    int32_t priority; // from 0; higher is more urgent
    int32_t partition;
} sf_stream_group;

// Everything that a run may ask for, known before it starts. It outlives the run.
typedef struct sf_plan {
    const sf_program *programs;
    int32_t program_count;
    const sf_stream_group *stream_groups; // in order, with no gaps; at least one
    int32_t stream_group_count;
    const sf_partition *partitions; // partition p is partitions[p - 1]
    int32_t partition_count;
    sf_log_level log_level;
} sf_plan;

static inline int32_t sf_plan_stream_count(const sf_plan *plan) {
    const sf_stream_group *last = &plan->stream_groups[plan->stream_group_count - 1];
    return last->first + last->count;
}

static inline const sf_stream_group *sf_plan_group_of(const sf_plan *plan, int32_t stream) {
    const sf_stream_group *group = plan->stream_groups;
    while (stream >= group->first + group->count) group++;
    return group;
}

// In tokens of a KV cache. The two ranges do not overlap.
typedef struct sf_cache_move {
    int64_t from, to, tokens;
} sf_cache_move;

// What a real token model's step takes in place of its jobs' payloads. Before its first slice, the
// moves are made in order, in every plane of the cache.
typedef struct sf_step_io {
    const void *inputs; // pinned, for its graph's one input
    void *outputs;      // likewise
    void *cache;
    int64_t planes, plane_bytes, token_bytes;
    const sf_cache_move *moves;
    size_t move_count;
} sf_step_io;

// A stream's slices run, and complete, in the order of their launches.
typedef struct sf_launch {
    int32_t ticket; // names the slice until it completes; small, and reused afterwards
    int32_t program, cut, replica, stream;
    int64_t job, step; // the job in its batch's first row names the batch in the log
    bool first, last;  // of its batch's slices
    // Nothing waits on it. The backend may leave out its signal, and report it with the next slice
    // of its stream that is not quiet, or after a `flush`.
    bool quiet;
    bool logged; // put its kernels, and at SF_LOG_BLOCKS its blocks, into the sink
    // What each of the batch's first `rows` jobs was submitted with: its inputs and outputs. An
    // entry is NULL for a job that has none, or has been dropped. Later rows are padding.
    void *const *payloads;
    int32_t rows;
    // Unless it is 0, the stages are stretched to take this long alone. All of a step's slices are
    // stretched alike. Real kernels take what they take.
    int64_t duration_ns;
    const sf_step_io *step_io; // or NULL
} sf_launch;

typedef struct sf_backend sf_backend;

typedef struct sf_backend_ops {
    // Builds all that the plan needs. Once `finish` has returned, it may be called for another run.
    bool (*prepare)(sf_backend *backend, const sf_plan *plan, sf_error *error);

    // Sets the clock to 0. Kernel and block rows go to `sink`, at the latest during `finish`.
    bool (*start)(sf_backend *backend, sf_event_sink sink, sf_error *error);

    // The host's clock. In a simulation only `launch` and `wait` move it.
    int64_t (*now_ns)(sf_backend *backend);

    // Takes the host as long as the launch does.
    bool (*launch)(sf_backend *backend, const sf_launch *launch, sf_error *error);

    // Returns once the host has seen a slice complete, or the clock reaches `until_ns`; at once if
    // that is past. A live backend returns early, at least every 50 ms. Gives the tickets of all
    // the slices seen complete by then, valid until the next `wait`.
    // `until_ns` is SF_NEVER only while a slice is in flight.
    bool (*wait)(sf_backend *backend, int64_t until_ns, const int32_t **tickets, int32_t *count,
                 sf_error *error);

    // Ends a started run, even with slices in flight, and reports what may have bent its timings.
    bool (*finish)(sf_backend *backend, const sf_warnings *warnings, sf_error *error);

    void (*close)(sf_backend *backend);

    // No launch will follow on this stream for now, so its quiet slices must signal after all.
    bool (*flush)(sf_backend *backend, int32_t stream, sf_error *error);

    // Optional: the batch on this replica of the program's model has been dropped part of the way
    // through. Its slices in flight still complete, and no more will be launched.
    bool (*abandon)(sf_backend *backend, int32_t program, int32_t replica, sf_error *error);

    // For one of several GPUs in a fleet: no slice will be seen complete before this time.
    int64_t (*next_ns)(sf_backend *backend);
} sf_backend_ops;

// The first member of each backend's own struct.
struct sf_backend {
    const sf_backend_ops *ops;
    bool live;             // its clock is the wall's
    const char *execution; // sim, stand-in, real or mixed; known after `prepare`
    const char *gpu;       // the card's name, or NULL
    int64_t host_busy_ns;  // what launches have cost a simulated host since `start`
};

#endif

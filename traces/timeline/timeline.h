// What a profiler saw, whichever wrote the file: the stages that ran on the GPUs, the host calls
// that launched them, and named ranges of time. Spooled, since a trace may hold millions.
#ifndef SF_TRACES_TIMELINE_TIMELINE_H
#define SF_TRACES_TIMELINE_TIMELINE_H

#include "base/stage.h"
#include "traces/timeline/pool.h"

enum {
    SF_MOST_RECORDS = 100000000, // of each kind in a file: stages, launches, ranges, requests
    SF_UNKNOWN = -1,             // a number that the file does not give
    SF_ASSUMED_REGISTERS = 32,   // the most that never limit a kernel's occupancy
};

// Of one stage: far above real use, and few enough that a trace's blocks can be summed.
#define SF_MOST_BLOCKS (INT64_C(1) << 36)
#define SF_MOST_BYTES (INT64_C(1) << 50)

// No time in a file is this far from zero, so sums and differences of two do not overflow.
#define SF_TIME_LIMIT_NS (INT64_C(1) << 62)

#define SF_NO_KERNELS                                                                              \
    "holds no kernels; record them with torch.profiler.profile(activities=[ProfilerActivity.CPU, " \
    "ProfilerActivity.CUDA]), or with `nsys profile --trace=cuda --cuda-graph-trace=node`"

// One stream of one process on one GPU.
typedef struct sf_trace_stream {
    int64_t process, gpu, number;
} sf_trace_stream;

// A kernel's launch configuration. Any member may be SF_UNKNOWN.
typedef struct sf_geometry {
    int64_t blocks, threads, registers, shared_bytes;
} sf_geometry;

// What the repeats of a stage have in common.
typedef struct sf_shape {
    uint32_t name, stream;
    sf_stage_kind kind;
    sf_copy_direction direction;
    sf_geometry geometry;
    int64_t bytes; // or SF_UNKNOWN
} sf_shape;

// One stage as it ran.
typedef struct sf_activity {
    int64_t start_ns, duration_ns;
    uint32_t shape;
    uint32_t correlation; // with its launch; 0 if none
} sf_activity;

// What a host call does.
typedef enum sf_call {
    SF_CALL_OTHER, // it may have no stage, as a copy of no bytes has none
    SF_CALL_LAUNCH,
    SF_CALL_BEGIN_CAPTURE, // until the end, launches go into a graph, and run nothing
    SF_CALL_END_CAPTURE,
} sf_call;

typedef struct sf_caller {
    int64_t process, thread;
    int64_t call;         // an sf_call
    sf_geometry geometry; // where the launch gives it, as on ROCm; else zeros
} sf_caller;

typedef struct sf_launch_event {
    int64_t time_ns;
    uint32_t correlation;
    uint32_t caller : 30;
    // Once the timeline is finished:
    uint32_t has_stage : 1;
    uint32_t is_missing : 1; // it launched a kernel that the trace lacks
} sf_launch_event;

// An annotation or NVTX range.
typedef struct sf_range {
    int64_t start_ns, end_ns;
    int64_t process, thread; // on a GPU, `thread` is the GPU's number
    uint32_t label;
    bool on_gpu; // timed by its stages, not by the host's calls
} sf_range;

typedef struct sf_gpu_name {
    int64_t gpu;
    uint32_t label;
} sf_gpu_name;

// Start from {0}.
typedef struct sf_timeline {
    sf_spool activities; // once finished, by start
    sf_spool launches;   // once finished, by correlation
    sf_spool ranges;
    sf_gpu_name *gpus;
    size_t activity_count, launch_count, range_count, gpu_count, gpu_capacity;
    sf_id_pool streams;
    // Any of these may differ at each record, so they know only recent values.
    sf_id_pool names, labels, shapes, callers; // `labels` are the names of ranges and GPUs
    int64_t total_ns;                          // of every stage
    size_t unended;                            // stages whose end time was 0
    bool has_migrations;
    const char *no_kernels; // what to say if it has none, where the reader knows the cause
} sf_timeline;

// A stage, as a reader hands it over.
typedef struct sf_record {
    sf_stage_kind kind;
    const char *name;
    int64_t start_ns, duration_ns, correlation;
    sf_trace_stream stream;
    sf_geometry geometry;
    sf_copy_direction direction;
    int64_t bytes;
} sf_record;

// The product of a grid's or a block's three dimensions. Fails on one that no GPU could run.
bool sf_volume(const char *what, const int64_t size[3], int64_t *volume, sf_error *error);

// The same, of one to three numbers at the start of a text: "32,2,1" or "(128, 1, 1)".
bool sf_volume_in(const char *what, const char *text, int64_t *volume, sf_error *error);

// The direction in a name such as "Memcpy HtoD" or "[CUDA memcpy Device-to-Host]".
sf_copy_direction sf_direction_in(const char *name);

// By the name of a CUDA or HIP function.
sf_call sf_call_named(const char *name);

bool sf_timeline_add(sf_timeline *timeline, const sf_record *record, sf_error *error);
bool sf_timeline_add_launch(sf_timeline *timeline, const sf_caller *caller, int64_t correlation,
                            int64_t time_ns, sf_error *error);
bool sf_timeline_add_range(sf_timeline *timeline, const char *name, sf_range range,
                           sf_error *error);
bool sf_timeline_name_gpu(sf_timeline *timeline, int64_t gpu, const char *name, sf_error *error);

// Orders and joins what was added, and warns of what the profiler got wrong.
bool sf_timeline_finish(sf_timeline *timeline, const sf_warnings *warnings, sf_error *error);

void sf_timeline_free(sf_timeline *timeline);

// Why it may hold no kernels, and the way out.
const char *sf_timeline_no_kernels(const sf_timeline *timeline);

// NULL if the trace does not say.
const char *sf_timeline_gpu_name(const sf_timeline *timeline, int64_t gpu);
sf_launch_event *sf_launch_of(const sf_timeline *timeline, const sf_activity *activity);

// Whether the stage moves pages of managed memory, as a kernel's faults do.
bool sf_is_migration(const sf_timeline *timeline, const sf_shape *shape);

static inline sf_launch_event *sf_launch_at(const sf_timeline *timeline, size_t index) {
    return SF_SPOOL_ITEM(&timeline->launches, sf_launch_event, index);
}

static inline sf_activity *sf_activity_at(const sf_timeline *timeline, size_t index) {
    return SF_SPOOL_ITEM(&timeline->activities, sf_activity, index);
}

static inline const sf_range *sf_range_at(const sf_timeline *timeline, size_t index) {
    return SF_SPOOL_ITEM(&timeline->ranges, sf_range, index);
}

static inline const char *sf_label_at(const sf_timeline *timeline, uint32_t label) {
    return sf_id_pool_at(&timeline->labels, label);
}

static inline const char *sf_name_at(const sf_timeline *timeline, uint32_t name) {
    return sf_id_pool_at(&timeline->names, name);
}

static inline const sf_shape *sf_shape_of(const sf_timeline *timeline,
                                          const sf_activity *activity) {
    return sf_id_pool_at(&timeline->shapes, activity->shape);
}

// That of the activity at `index`.
static inline const sf_shape *sf_shape_at(const sf_timeline *timeline, size_t index) {
    return sf_shape_of(timeline, sf_activity_at(timeline, index));
}

static inline const sf_trace_stream *sf_stream_at(const sf_timeline *timeline, uint32_t stream) {
    return sf_id_pool_at(&timeline->streams, stream);
}

static inline const sf_caller *sf_caller_of(const sf_timeline *timeline,
                                            const sf_launch_event *launch) {
    return sf_id_pool_at(&timeline->callers, launch->caller);
}

#endif

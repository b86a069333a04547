#include "traces/timeline/timeline.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool sf_volume(const char *what, const int64_t size[3], int64_t *volume, sf_error *error) {
    *volume = 1;
    for (int i = 0; i < 3; i++)
        if (size[i] < 1 || __builtin_mul_overflow(*volume, size[i], volume) ||
            *volume > SF_MOST_BLOCKS)
            return sf_bad_input(error,
                                "a kernel's %s is %" PRId64 " x %" PRId64 " x %" PRId64
                                ", which is impossible",
                                what, size[0], size[1], size[2]);
    return true;
}

bool sf_volume_in(const char *what, const char *text, int64_t *volume, sf_error *error) {
    int64_t size[3] = {1, 1, 1};
    const char *at = text + (*text == '(');
    for (int i = 0; i < 3; i++) {
        char *end;
        size[i] = strtoll(at, &end, 10);
        at = end + (*end == ',');
        if (at == end) break;
    }
    if (*at && !strchr(") \n", *at))
        return sf_bad_input(error, "a kernel's %s is not one to three whole numbers", what);
    return sf_volume(what, size, volume, error);
}

sf_copy_direction sf_direction_in(const char *name) {
    if (strcasestr(name, "HtoD") || strcasestr(name, "HtoA") || strcasestr(name, "Host-to-") ||
        strcasestr(name, "HostToDevice") || strstr(name, "H2D"))
        return SF_HOST_TO_DEVICE;
    if (strcasestr(name, "DtoH") || strcasestr(name, "AtoH") || strcasestr(name, "-to-Host") ||
        strcasestr(name, "DeviceToHost") || strstr(name, "D2H"))
        return SF_DEVICE_TO_HOST;
    return SF_DEVICE_TO_DEVICE;
}

sf_call sf_call_named(const char *name) {
    if (strstr(name, "BeginCapture")) return SF_CALL_BEGIN_CAPTURE;
    if (strstr(name, "EndCapture")) return SF_CALL_END_CAPTURE;
    bool launches = strstr(name, "Launch") && (strstr(name, "Kernel") || strstr(name, "Graph"));
    return launches ? SF_CALL_LAUNCH : SF_CALL_OTHER;
}

bool sf_is_migration(const sf_timeline *timeline, const sf_shape *shape) {
    return shape->kind == SF_COPY && strcasestr(sf_name_at(timeline, shape->name), "unified");
}

const char *sf_timeline_no_kernels(const sf_timeline *timeline) {
    return timeline->no_kernels ? timeline->no_kernels : SF_NO_KERNELS;
}

static bool check_room(size_t count, const char *what, sf_error *error) {
    return count < SF_MOST_RECORDS ||
           sf_bad_input(error, "more than %d %s, the limit; record a shorter trace",
                        SF_MOST_RECORDS, what);
}

static bool check_size(const char *what, int64_t value, int64_t most, sf_error *error) {
    return (value >= SF_UNKNOWN && value <= most) ||
           sf_bad_input(error, "a stage has %" PRId64 " %s, which is impossible", value, what);
}

static bool check_geometry(const sf_geometry *geometry, sf_error *error) {
    return check_size("threads per block", geometry->threads, INT32_MAX, error) &&
           check_size("registers", geometry->registers, INT32_MAX, error) &&
           check_size("bytes of shared memory", geometry->shared_bytes, INT32_MAX, error);
}

static bool is_time(int64_t ns) {
    return ns > -SF_TIME_LIMIT_NS && ns < SF_TIME_LIMIT_NS;
}

static bool check_times(const sf_timeline *timeline, const sf_activity *stage, sf_error *error) {
    if (stage->duration_ns < 0)
        return sf_bad_input(error, "a stage lasts %" PRId64 " ns, which is impossible",
                            stage->duration_ns);
    return (is_time(stage->start_ns) && is_time(stage->duration_ns) &&
            is_time(stage->start_ns + stage->duration_ns) &&
            is_time(timeline->total_ns + stage->duration_ns)) ||
           sf_bad_input(error, "a stage's time is beyond 146 years, the limit");
}

static bool add_name(sf_id_pool *pool, const char *name, uint32_t *id, sf_error *error) {
    return sf_id_pool_add_recent(pool, name, strlen(name), id, error);
}

bool sf_timeline_add(sf_timeline *timeline, const sf_record *record, sf_error *error) {
    sf_shape shape = {.kind = record->kind};
    if (record->kind == SF_KERNEL)
        shape.geometry = record->geometry;
    else
        shape.bytes = record->bytes;
    if (record->kind == SF_COPY) shape.direction = record->direction;
    // CUPTI leaves a time at zero if it could not take it.
    bool is_unended = record->start_ns > 0 && record->duration_ns == -record->start_ns;
    sf_activity activity = {record->start_ns, is_unended ? 0 : record->duration_ns,
                            .correlation = (uint32_t)record->correlation};
    if (!check_room(timeline->activity_count, "stages", error) ||
        !check_times(timeline, &activity, error) || !check_geometry(&shape.geometry, error) ||
        !check_size("bytes", shape.bytes, SF_MOST_BYTES, error) ||
        !add_name(&timeline->names, record->name, &shape.name, error) ||
        !sf_id_pool_add(&timeline->streams, &record->stream, sizeof record->stream, &shape.stream,
                        error) ||
        !sf_id_pool_add_recent(&timeline->shapes, &shape, sizeof shape, &activity.shape, error) ||
        !sf_spool_append(&timeline->activities, &timeline->activity_count, &activity,
                         sizeof activity, error))
        return false;
    timeline->total_ns += activity.duration_ns;
    timeline->has_migrations |= sf_is_migration(timeline, &shape);
    timeline->unended += is_unended;
    return true;
}

bool sf_timeline_add_launch(sf_timeline *timeline, const sf_caller *caller, int64_t correlation,
                            int64_t time_ns, sf_error *error) {
    if ((uint32_t)correlation == 0) return true;
    uint32_t id;
    if (!check_room(timeline->launch_count, "launches", error) ||
        !check_geometry(&caller->geometry, error) ||
        !sf_id_pool_add_recent(&timeline->callers, caller, sizeof *caller, &id, error))
        return false;
    sf_launch_event launch = {time_ns, (uint32_t)correlation, id};
    return sf_spool_append(&timeline->launches, &timeline->launch_count, &launch, sizeof launch,
                           error);
}

bool sf_timeline_add_range(sf_timeline *timeline, const char *name, sf_range range,
                           sf_error *error) {
    if (!is_time(range.start_ns) || !is_time(range.end_ns) || range.end_ns < range.start_ns)
        return true;
    return check_room(timeline->range_count, "annotations", error) &&
           add_name(&timeline->labels, name, &range.label, error) &&
           sf_spool_append(&timeline->ranges, &timeline->range_count, &range, sizeof range, error);
}

bool sf_timeline_name_gpu(sf_timeline *timeline, int64_t gpu, const char *name, sf_error *error) {
    enum { MOST_NAMED = 1024 };
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i].gpu == gpu) return true;
    if (!*name || timeline->gpu_count == MOST_NAMED) return true;
    sf_gpu_name named = {gpu};
    if (!add_name(&timeline->labels, name, &named.label, error)) return false;
    if (!SF_RESERVE(timeline->gpus, timeline->gpu_capacity, timeline->gpu_count + 1))
        return sf_no_memory(error);
    timeline->gpus[timeline->gpu_count++] = named;
    return true;
}

const char *sf_timeline_gpu_name(const sf_timeline *timeline, int64_t gpu) {
    bool all_alike = timeline->gpu_count > 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (timeline->gpus[i].gpu == gpu) return sf_label_at(timeline, timeline->gpus[i].label);
        all_alike &= timeline->gpus[i].label == timeline->gpus[0].label;
    }
    // ROCm numbers the GPU of a stage differently from those in its list.
    return all_alike ? sf_label_at(timeline, timeline->gpus[0].label) : NULL;
}

// Walks from the launch `at` for as long as the correlation holds, to one by this process.
static sf_launch_event *walk_launches(const sf_timeline *timeline, int64_t at, int direction,
                                      uint32_t correlation, int64_t process) {
    enum { MOST_PROCESSES = 256 };
    for (int i = 0; i < MOST_PROCESSES && at >= 0 && (size_t)at < timeline->launch_count; i++) {
        sf_launch_event *launch = sf_launch_at(timeline, (size_t)at);
        if (launch->correlation != correlation) break;
        if (sf_caller_of(timeline, launch)->process == process) return launch;
        at += direction;
    }
    return NULL;
}

// Processes number their launches alike, and so do traces that were joined. Of those that share the
// number, the stage's is the last before it, unless the host's clock runs ahead of the GPU's.
sf_launch_event *sf_launch_of(const sf_timeline *timeline, const sf_activity *activity) {
    int64_t after = 0;
    for (int64_t high = (int64_t)timeline->launch_count; after < high;) {
        int64_t middle = after + (high - after) / 2;
        const sf_launch_event *launch = sf_launch_at(timeline, (size_t)middle);
        if (launch->correlation != activity->correlation
                ? launch->correlation < activity->correlation
                : launch->time_ns <= activity->start_ns)
            after = middle + 1;
        else
            high = middle;
    }
    int64_t process = sf_stream_at(timeline, sf_shape_of(timeline, activity)->stream)->process;
    sf_launch_event *before =
        walk_launches(timeline, after - 1, -1, activity->correlation, process);
    return before ? before : walk_launches(timeline, after, 1, activity->correlation, process);
}

void sf_timeline_free(sf_timeline *timeline) {
    sf_spool_free(&timeline->activities);
    sf_spool_free(&timeline->launches);
    sf_spool_free(&timeline->ranges);
    free(timeline->gpus);
    sf_id_pool_free(&timeline->names);
    sf_id_pool_free(&timeline->labels);
    sf_id_pool_free(&timeline->streams);
    sf_id_pool_free(&timeline->shapes);
    sf_id_pool_free(&timeline->callers);
    *timeline = (sf_timeline){0};
}

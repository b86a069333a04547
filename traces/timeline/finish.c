// Puts a timeline in order once it is read.
#include "traces/timeline/timeline.h"

#include "base/array.h"
#include "traces/text/names.h"
#include "traces/timeline/faults.h"
#include "traces/timeline/regroup.h"

#include <stdlib.h>

static int by_start(const void *left, const void *right) {
    const sf_activity *a = left, *b = right;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    if (a->correlation != b->correlation) return a->correlation < b->correlation ? -1 : 1;
    if (a->duration_ns != b->duration_ns) return a->duration_ns < b->duration_ns ? -1 : 1;
    return (a->shape > b->shape) - (a->shape < b->shape);
}

static int by_correlation(const void *left, const void *right) {
    const sf_launch_event *a = left, *b = right;
    if (a->correlation != b->correlation) return a->correlation < b->correlation ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

// ROCm gives a kernel's grid on its launch, and only the launch tells what the grid counts.
static bool join_launch_geometry(sf_timeline *timeline, sf_error *error) {
    bool any = false;
    for (uint32_t i = 0; i < timeline->callers.count; i++)
        any |= ((const sf_caller *)sf_id_pool_at(&timeline->callers, i))->geometry.blocks > 0;
    for (size_t i = 0; any && i < timeline->activity_count; i++) {
        sf_activity *activity = sf_activity_at(timeline, i);
        sf_shape shape = *sf_shape_of(timeline, activity);
        const sf_launch_event *launch =
            shape.kind == SF_KERNEL ? sf_launch_of(timeline, activity) : NULL;
        if (!launch) continue;
        sf_geometry given = sf_caller_of(timeline, launch)->geometry;
        if (given.blocks <= 0) continue;
        given.registers = shape.geometry.registers;
        given.shared_bytes = sf_max(given.shared_bytes, shape.geometry.shared_bytes);
        shape.geometry = given;
        if (!sf_id_pool_add_recent(&timeline->shapes, &shape, sizeof shape, &activity->shape,
                                   error))
            return false;
    }
    return true;
}

static bool order_stages(sf_timeline *timeline, sf_error *error) {
    size_t count = timeline->activity_count;
    return sf_spool_is_sorted(&timeline->activities, count, sizeof(sf_activity), by_start) ||
           (sf_spool_sort(&timeline->activities, count, sizeof(sf_activity), by_start, error) &&
            sf_regroup_shapes(timeline, error));
}

static void clean_names(const sf_id_pool *pool) {
    for (uint32_t i = 0; i < pool->count; i++) sf_name_clean(sf_id_pool_at(pool, i));
}

bool sf_timeline_finish(sf_timeline *timeline, const sf_warnings *warnings, sf_error *error) {
    clean_names(&timeline->names);
    clean_names(&timeline->labels);
    if (!sf_spool_sort(&timeline->launches, timeline->launch_count, sizeof(sf_launch_event),
                       by_correlation, error))
        return false;
    sf_date_undated(timeline, warnings);
    return order_stages(timeline, error) && join_launch_geometry(timeline, error) &&
           sf_check_durations(timeline, warnings, error) &&
           sf_mark_missing_kernels(timeline, warnings, error);
}

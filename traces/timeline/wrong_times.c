// Stages whose times cannot be right.
#include "traces/timeline/faults.h"

#include "base/array.h"
#include "base/units.h"
#include "traces/text/names.h"

#include <stdlib.h>

// CUPTI leaves a time at zero if it could not take it. That shows where the clock is far from zero.
void sf_date_undated(sf_timeline *timeline, const sf_warnings *warnings) {
    if (timeline->unended > 0)
        sf_warn(warnings,
                "stages not timed, since the profiler left their end at 0: %zu; each is kept with "
                "no duration",
                timeline->unended);
    int64_t first_ns = INT64_MAX, previous_ns = 0;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        int64_t start_ns = sf_activity_at(timeline, i)->start_ns;
        if (start_ns != 0) first_ns = sf_min(first_ns, start_ns);
    }
    if (first_ns == INT64_MAX || first_ns < 600 * SF_SECOND) return;
    size_t undated = 0;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        sf_activity *activity = sf_activity_at(timeline, i);
        if (activity->start_ns == 0) {
            const sf_launch_event *launch = sf_launch_of(timeline, activity);
            int64_t start_ns = launch ? launch->time_ns : previous_ns;
            activity->start_ns = sf_clamp(start_ns, first_ns, SF_TIME_LIMIT_NS - 1);
            if (activity->duration_ns >= first_ns) activity->duration_ns = 0;
            undated++;
        }
        previous_ns = activity->start_ns;
    }
    if (undated > 0)
        sf_warn(warnings,
                "stages with a start time of 0, which the profiler failed to time: %zu; each is "
                "placed at its launch, or by its neighbour in the file",
                undated);
}

typedef struct suspects {
    const char *are, *so;
    size_t count;
    const sf_activity *longest;
} suspects;

static void suspect(suspects *found, const sf_activity *stage) {
    found->count++;
    if (!found->longest || stage->duration_ns > found->longest->duration_ns) found->longest = stage;
}

static void report(const sf_timeline *timeline, const suspects *found,
                   const sf_warnings *warnings) {
    if (!found->longest) return;
    char name[60];
    sf_name_shorten(sf_name_at(timeline, sf_shape_of(timeline, found->longest)->name), name,
                    sizeof name);
    sf_warn(warnings,
            "%s: %zu, the longest \"%s\" at %s; %s, their durations are wrong, but are kept",
            found->are, found->count, name, sf_rough_duration(found->longest->duration_ns).text,
            found->so);
}

static bool outlasts(const sf_activity *stage, const sf_activity *next) {
    // Old traces round to microseconds, and a kernel may overlap its successor's start.
    const int64_t slack_ns = 2 * SF_US;
    return stage->start_ns + stage->duration_ns - slack_ns > next->start_ns + next->duration_ns;
}

// A tenth of a second longer than it would take at 100 MB/s, a hundredth of PCIe's speed.
static bool crawls(const sf_timeline *timeline, const sf_activity *stage) {
    const sf_shape *shape = sf_shape_of(timeline, stage);
    return shape->kind != SF_KERNEL && shape->bytes != SF_UNKNOWN &&
           stage->duration_ns > SF_SECOND / 10 + 10 * shape->bytes;
}

bool sf_check_durations(const sf_timeline *timeline, const sf_warnings *warnings, sf_error *error) {
    const char *unless = "unless a graph ran them side by side";
    suspects kernels = {"kernels that outlast their successors on one stream", unless},
             transfers = {"copies and memsets that outlast their successors on one stream", unless},
             slow = {"copies and memsets that move under 100 MB/s", "unless the GPU stalled"};
    const sf_activity **last = calloc(timeline->streams.count + 1, sizeof *last);
    if (!last) return sf_no_memory(error);
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_activity *next = sf_activity_at(timeline, i);
        const sf_shape *shape = sf_shape_of(timeline, next);
        if (sf_is_migration(timeline, shape)) continue;
        const sf_activity *before = last[shape->stream];
        last[shape->stream] = next;
        if (before && outlasts(before, next))
            suspect(sf_shape_of(timeline, before)->kind == SF_KERNEL ? &kernels : &transfers,
                    before);
        else if (before && crawls(timeline, before))
            suspect(&slow, before);
    }
    for (uint32_t stream = 0; stream < timeline->streams.count; stream++)
        if (last[stream] && crawls(timeline, last[stream])) suspect(&slow, last[stream]);
    free(last);
    report(timeline, &kernels, warnings);
    report(timeline, &transfers, warnings);
    report(timeline, &slow, warnings);
    return true;
}

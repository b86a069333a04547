// Launches whose kernels the trace lacks. A profiler drops records when its buffers fill.
#include "traces/timeline/faults.h"

#include "base/array.h"

#include <stdlib.h>

typedef struct process {
    // Of its stages that have a launch:
    bool has_stages;
    int64_t last_launch_ns, last_end_ns;

    // As its launches are passed:
    uint32_t correlation; // the latest that is accounted for
    int64_t captures;
    bool is_cut_short; // the recording ended while the GPU was still behind
} process;

typedef struct processes {
    sf_id_pool numbers;
    sf_spool items;
} processes;

static process *process_of(processes *all, const sf_timeline *timeline,
                           const sf_launch_event *launch, sf_error *error) {
    int64_t number = sf_caller_of(timeline, launch)->process;
    uint32_t id;
    return sf_id_pool_add(&all->numbers, &number, sizeof number, &id, error) &&
                   sf_spool_reserve(&all->items, all->numbers.count * sizeof(process), error)
               ? SF_SPOOL_ITEM(&all->items, process, id)
               : NULL;
}

static bool mark_stages(const sf_timeline *timeline, processes *all, sf_error *error) {
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_activity *stage = sf_activity_at(timeline, i);
        sf_launch_event *launch = sf_launch_of(timeline, stage);
        if (!launch) continue;
        launch->has_stage = true;
        process *p = process_of(all, timeline, launch, error);
        if (!p) return false;
        if (!p->has_stages) *p = (process){true, INT64_MIN, INT64_MIN};
        p->last_launch_ns = sf_max(p->last_launch_ns, launch->time_ns);
        p->last_end_ns = sf_max(p->last_end_ns, stage->start_ns + stage->duration_ns);
    }
    return true;
}

// One launch may be listed under two names, of which only one is joined to its stage.
static bool has_stage(const sf_timeline *timeline, size_t first) {
    enum { MOST_ALIKE = 256 };
    const sf_launch_event *launch = sf_launch_at(timeline, first);
    for (size_t i = first; i < timeline->launch_count && i < first + MOST_ALIKE; i++) {
        const sf_launch_event *alike = sf_launch_at(timeline, i);
        if (alike->correlation != launch->correlation) break;
        if (alike->has_stage &&
            sf_caller_of(timeline, alike)->process == sf_caller_of(timeline, launch)->process)
            return true;
    }
    return false;
}

// A process numbers its calls in the order in which it makes them.
static bool mark_missing(const sf_timeline *timeline, processes *all, size_t *lost,
                         sf_error *error) {
    for (size_t i = 0; i < timeline->launch_count; i++) {
        sf_launch_event *launch = sf_launch_at(timeline, i);
        int64_t call = sf_caller_of(timeline, launch)->call;
        if (call == SF_CALL_OTHER) continue;
        process *p = process_of(all, timeline, launch, error);
        if (!p) return false;
        if (p->correlation == launch->correlation) continue;
        p->correlation = launch->correlation;
        p->captures += (call == SF_CALL_BEGIN_CAPTURE) - (call == SF_CALL_END_CAPTURE);
        p->captures = sf_max(p->captures, 0);
        if (call != SF_CALL_LAUNCH || p->captures > 0 || has_stage(timeline, i)) continue;
        launch->is_missing = true;
        bool is_at_end = p->has_stages && launch->time_ns > p->last_launch_ns;
        p->is_cut_short |= is_at_end && launch->time_ns < p->last_end_ns;
        *lost += !(is_at_end && p->is_cut_short);
    }
    return true;
}

bool sf_mark_missing_kernels(sf_timeline *timeline, const sf_warnings *warnings, sf_error *error) {
    processes all = {0};
    size_t lost = 0;
    bool ok = timeline->launch_count == 0 ||
              (mark_stages(timeline, &all, error) && mark_missing(timeline, &all, &lost, error));
    sf_id_pool_free(&all.numbers);
    sf_spool_free(&all.items);
    if (!ok || lost == 0) return ok;
    if (timeline->activity_count > 0)
        sf_warn(warnings,
                "%zu %s no kernel: the profiler lost some, so a job may come out short; record "
                "fewer steps, after a warm-up",
                lost, lost == 1 ? "launch has" : "launches have");
    else if (!timeline->no_kernels)
        timeline->no_kernels = "holds launches, but the profiler lost all their kernels; look for "
                               "its CUPTI errors, or for a second profiler, and record again";
    return true;
}

#include "traces/timeline/job.h"

#include "base/array.h"
#include "base/units.h"
#include "traces/timeline/choice.h"

#include <inttypes.h>
#include <stdlib.h>

// A kernel of unknown shape is taken to fill a large GPU about once.
enum { ASSUMED_BLOCKS = 1024, ASSUMED_THREADS = 256 };

// What a profile assumes or drops, as counts of stages.
typedef struct losses {
    size_t no_registers, no_shared_memory, no_bytes;
    size_t gaps, overlaps, streams;
    int64_t gap_ns, overlap_ns, end_ns;
} losses;

static int64_t known_or(int64_t value, int64_t assumed) {
    return value == SF_UNKNOWN ? assumed : value;
}

static sf_stage stage_of(const sf_timeline *timeline, const sf_activity *activity, losses *lost) {
    const sf_shape *shape = sf_shape_of(timeline, activity);
    const sf_geometry *geometry = &shape->geometry;
    lost->no_registers += geometry->registers == SF_UNKNOWN;
    lost->no_shared_memory += geometry->shared_bytes == SF_UNKNOWN;
    lost->no_bytes += shape->bytes == SF_UNKNOWN;
    return (sf_stage){
        .kind = shape->kind,
        .name = sf_name_at(timeline, shape->name),
        .duration_ns = activity->duration_ns,
        .blocks = known_or(geometry->blocks, ASSUMED_BLOCKS),
        .threads = (int32_t)known_or(geometry->threads, ASSUMED_THREADS),
        .registers = (int32_t)known_or(geometry->registers, SF_ASSUMED_REGISTERS),
        .shared_bytes = (int32_t)known_or(geometry->shared_bytes, 0),
        .direction = shape->direction,
        .bytes = known_or(shape->bytes, 0),
    };
}

static void count_gap(const sf_activity *activity, losses *lost) {
    int64_t end_ns = activity->start_ns + activity->duration_ns;
    if (lost->streams == 0) lost->end_ns = activity->start_ns;
    int64_t gap_ns = activity->start_ns - lost->end_ns;
    lost->gaps += gap_ns > 0;
    lost->gap_ns += sf_max(gap_ns, 0);
    lost->overlaps += gap_ns < 0;
    lost->overlap_ns += sf_clamp(-gap_ns, 0, activity->duration_ns);
    lost->end_ns = sf_max(lost->end_ns, end_ns);
}

static bool put_stages(const sf_choice *choice, const sf_job_sink *sink, losses *lost,
                       sf_error *error) {
    const sf_timeline *timeline = choice->split.timeline;
    bool *stream_seen = calloc(timeline->streams.count, sizeof *stream_seen);
    if (!stream_seen) return sf_no_memory(error);
    sf_job_origin origin = {sf_timeline_gpu_name(timeline, choice->gpu),
                            (int64_t)choice->without_grid};
    bool ok = sink->begin(sink->context, origin, error);
    for (size_t i = 0; ok && i < timeline->activity_count; i++) {
        if (!sf_choice_takes(choice, i)) continue;
        const sf_activity *activity = sf_activity_at(timeline, i);
        count_gap(activity, lost);
        bool *seen = &stream_seen[sf_shape_of(timeline, activity)->stream];
        lost->streams += !*seen;
        *seen = true;
        sf_stage stage = stage_of(timeline, activity, lost);
        ok = sink->put(sink->context, &stage, error);
    }
    free(stream_seen);
    return ok;
}

static void report_taken(const sf_choice *choice, const losses *lost, sf_whole_traces *wholes,
                         const sf_warnings *warnings) {
    size_t all_stages = choice->split.timeline->activity_count;
    if (wholes && choice->iteration == 0 && choice->stages == all_stages) {
        wholes->count++;
        wholes->stages += all_stages;
        wholes->gaps += lost->gaps;
        if (__builtin_add_overflow(wholes->gap_ns, lost->gap_ns, &wholes->gap_ns))
            wholes->gap_ns = INT64_MAX;
        return;
    }
    char taken[200];
    sf_choice_describe(choice, taken, sizeof taken);
    sf_warn(warnings, "took %s: %zu of %zu stages, %s; host gaps dropped: %zu, %s", taken,
            choice->stages, all_stages, sf_rough_duration(choice->duration_ns).text, lost->gaps,
            sf_rough_duration(lost->gap_ns).text);
}

static void report_choice(const sf_choice *choice, const sf_warnings *warnings) {
    if (choice->elsewhere > 0)
        sf_warn(warnings,
                "took the busiest GPU and process (gpu %" PRId64 ", process %" PRId64
                "); stages of others left out: %zu",
                choice->gpu, choice->process, choice->elsewhere);
    if (choice->repeat.is_doubtful && choice->iteration == 0 && choice->repeat.period > 1)
        sf_warn(warnings,
                "%zu stages repeat %zu times, and were taken for layers; if they are whole jobs, "
                "set iteration to typical",
                choice->repeat.period, choice->repeat.count);
    if (choice->split.unlaunched > 0)
        sf_warn(warnings,
                "stages with no launch event, put in or out of a range by their place: %zu",
                choice->split.unlaunched);
    if (choice->split.adopted > 0)
        sf_warn(warnings, "stages between the iterations' ranges, taken as part of them: %zu",
                choice->split.adopted);
    if (choice->migrations > 0)
        sf_warn(warnings,
                "page migrations left out, since the kernels that waited hold their time: %zu",
                choice->migrations);
    sf_choice_warn(choice, warnings);
}

static void report_losses(const sf_choice *choice, const losses *lost,
                          const sf_warnings *warnings) {
    if (lost->streams > 1)
        sf_warn(warnings, "streams serialised into one chain: %zu", lost->streams);
    if (lost->overlaps > 0)
        sf_warn(warnings, "stages that overlapped, and now run in turn: %zu, which adds %s",
                lost->overlaps, sf_rough_duration(lost->overlap_ns).text);
    if (choice->without_grid > 0)
        sf_warn(warnings, "kernels with no grid, assumed to be %d blocks of %d threads: %zu",
                ASSUMED_BLOCKS, ASSUMED_THREADS, choice->without_grid);
    if (lost->no_registers > 0)
        sf_warn(warnings, "kernels with no register count, assumed to use %d: %zu",
                SF_ASSUMED_REGISTERS, lost->no_registers);
    if (lost->no_shared_memory > 0)
        sf_warn(warnings, "kernels with no shared memory size, assumed to use none: %zu",
                lost->no_shared_memory);
    if (lost->no_bytes > 0)
        sf_warn(warnings, "copies and memsets with no size, kept with 0 bytes: %zu",
                lost->no_bytes);
}

bool sf_timeline_job(const sf_timeline *timeline, const sf_keys *keys, const sf_job_sink *sink,
                     const sf_warnings *warnings, sf_error *error) {
    sf_choice choice;
    losses lost = {0};
    bool ok = sf_choose(timeline, keys, &choice, error) && put_stages(&choice, sink, &lost, error);
    if (ok) {
        report_taken(&choice, &lost, sink->wholes, warnings);
        report_choice(&choice, warnings);
        report_losses(&choice, &lost, warnings);
    }
    sf_choice_free(&choice);
    return ok;
}

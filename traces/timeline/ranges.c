// Which annotation a stage belongs to. The GPU runs behind the host, so a range on the host holds
// the stages that were launched in it, whenever they ran.
#include "traces/timeline/iterations.h"

#include <stdlib.h>

typedef struct range_index {
    const sf_timeline *timeline;
    sf_spool ranges; // by process, thread and start; none lies within another
    sf_spool parts;  // uint32_t: of each range; 0 until it has a stage
    size_t count;
    bool on_gpu;
    const sf_launch_event **latest; // by stream
    bool *is_launched;              // by stream: whether any of its stages has a launch
} range_index;

static int compare(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_place(const void *left, const void *right) {
    const sf_range *a = left, *b = right;
    if (a->process != b->process) return compare(a->process, b->process);
    if (a->thread != b->thread) return compare(a->thread, b->thread);
    if (a->start_ns != b->start_ns) return compare(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? compare(b->end_ns, a->end_ns) : compare(a->label, b->label);
}

static bool same_thread(const sf_range *a, const sf_range *b) {
    return a->process == b->process && a->thread == b->thread;
}

static sf_range *indexed(const range_index *index, size_t at) {
    return SF_SPOOL_ITEM(&index->ranges, sf_range, at);
}

static bool keep_outermost(range_index *index, sf_error *error) {
    size_t count = index->count;
    if (!sf_spool_sort(&index->ranges, count, sizeof(sf_range), by_place, error)) return false;
    index->count = 0;
    for (size_t i = 0; i < count; i++) {
        const sf_range *outer = index->count ? indexed(index, index->count - 1) : NULL;
        sf_range range = *indexed(index, i);
        if (!outer || !same_thread(outer, &range) || outer->end_ns < range.end_ns)
            *indexed(index, index->count++) = range;
    }
    return true;
}

static bool gather_side(range_index *index, sf_label_test wanted, bool on_gpu, sf_error *error) {
    const sf_timeline *timeline = index->timeline;
    index->on_gpu = on_gpu;
    for (size_t i = 0; i < timeline->range_count; i++) {
        const sf_range *range = sf_range_at(timeline, i);
        if (range->on_gpu == on_gpu && wanted.accepts(wanted.context, timeline, range->label) &&
            !sf_spool_append(&index->ranges, &index->count, range, sizeof *range, error))
            return false;
    }
    return true;
}

// A range may be there twice, as the host's and as the GPU's. Launches make the host's exact.
static bool gather_ranges(range_index *index, sf_label_test wanted, sf_error *error) {
    bool gpu_first = index->timeline->launch_count == 0;
    if (!gather_side(index, wanted, gpu_first, error) ||
        (index->count == 0 && !gather_side(index, wanted, !gpu_first, error)))
        return false;
    return keep_outermost(index, error);
}

// How many ranges come no later than a moment on a thread.
static size_t count_until(const range_index *index, sf_range moment) {
    size_t low = 0;
    moment.end_ns = INT64_MIN;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_place(indexed(index, middle), &moment) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The place of the range that holds the moment, counted from 1; 0 if none does.
static size_t range_at(const range_index *index, sf_range moment) {
    size_t at = count_until(index, moment);
    bool has_own = (at > 0 && same_thread(indexed(index, at - 1), &moment)) ||
                   (at < index->count && same_thread(indexed(index, at), &moment));
    if (!has_own && !index->on_gpu) {
        // A thread with no such range works for one that has, as autograd's does.
        at = count_until(index, (sf_range){.process = moment.process, .thread = INT64_MIN});
        if (at == index->count || indexed(index, at)->process != moment.process) return 0;
        moment.thread = indexed(index, at)->thread;
        at = count_until(index, moment);
    }
    const sf_range *range = at > 0 ? indexed(index, at - 1) : NULL;
    return range && same_thread(range, &moment) && moment.start_ns <= range->end_ns ? at : 0;
}

// Call it on each activity in order.
static size_t range_of(range_index *index, const sf_activity *activity, bool *guessed) {
    const sf_timeline *timeline = index->timeline;
    uint32_t stream = sf_shape_of(timeline, activity)->stream;
    const sf_trace_stream *place = sf_stream_at(timeline, stream);
    sf_range moment = {activity->start_ns, .process = place->process, .thread = place->gpu};
    *guessed = false;
    if (index->on_gpu) return range_at(index, moment);

    const sf_launch_event *launch = sf_launch_of(timeline, activity);
    *guessed = !launch;
    if (!index->is_launched[stream]) return range_at(index, moment);
    // A stage with no launch goes with the one before it on its stream. With none before, it was
    // launched before the recording began.
    if (launch) index->latest[stream] = launch;
    if (!(launch = index->latest[stream])) return 0;
    moment.start_ns = launch->time_ns;
    moment.thread = sf_caller_of(timeline, launch)->thread;
    return range_at(index, moment);
}

static bool has_evidence(range_index *index, const sf_split *split, sf_evidence needed) {
    const sf_timeline *timeline = index->timeline;
    size_t inside = 0, tail = 0, last_gap = 0, last_range = 0;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        bool guessed;
        size_t range = range_of(index, sf_activity_at(timeline, i), &guessed);
        if (!*sf_part_at(split, i)) continue;
        if (range && range != last_range) last_gap = last_range ? tail : 0;
        if (range) last_range = range;
        inside += range != 0;
        tail = range ? 0 : tail + (sf_shape_at(timeline, i)->kind == SF_KERNEL);
        if (inside >= needed.least_stages && !needed.reach_the_end) break;
    }
    for (uint32_t stream = 0; stream < timeline->streams.count; stream++)
        index->latest[stream] = NULL;
    return inside >= needed.least_stages &&
           (!needed.reach_the_end || tail <= last_gap || tail >= inside / index->count);
}

static bool assign_parts(range_index *index, sf_split *split, uint32_t outside, sf_error *error) {
    if (!sf_spool_reserve(&split->labels, index->count * sizeof(uint32_t), error) ||
        !sf_spool_reserve(&index->parts, index->count * sizeof(uint32_t), error))
        return false;
    split->unlaunched = 0;
    for (size_t i = 0; i < index->timeline->activity_count; i++) {
        bool guessed;
        size_t range = range_of(index, sf_activity_at(index->timeline, i), &guessed);
        if (!*sf_part_at(split, i)) continue;
        uint32_t *part = range ? SF_SPOOL_ITEM(&index->parts, uint32_t, range - 1) : NULL;
        if (part && !*part) {
            *SF_SPOOL_ITEM(&split->labels, uint32_t, split->count++) =
                indexed(index, range - 1)->label;
            *part = split->count;
        }
        *sf_part_at(split, i) = part ? *part : outside;
        split->unlaunched += guessed;
    }
    return true;
}

static bool count_missing(const range_index *index, sf_split *split, sf_error *error) {
    const sf_timeline *timeline = index->timeline;
    sf_spool_free(&split->missing);
    for (size_t i = 0; !index->on_gpu && i < timeline->launch_count; i++) {
        const sf_launch_event *launch = sf_launch_at(timeline, i);
        if (!launch->is_missing) continue;
        const sf_caller *caller = sf_caller_of(timeline, launch);
        size_t range = range_at(index, (sf_range){launch->time_ns, .process = caller->process,
                                                  .thread = caller->thread});
        uint32_t part = range ? *SF_SPOOL_ITEM(&index->parts, uint32_t, range - 1) : 0;
        if (!part) continue;
        if (!sf_spool_reserve(&split->missing, split->count * sizeof(uint32_t), error))
            return false;
        ++*SF_SPOOL_ITEM(&split->missing, uint32_t, part - 1);
    }
    return true;
}

bool sf_split_by_ranges(sf_split *split, sf_label_test wanted, sf_evidence needed,
                        sf_error *error) {
    const sf_timeline *timeline = split->timeline;
    range_index index = {timeline, .latest = calloc(timeline->streams.count, sizeof *index.latest),
                         .is_launched = calloc(timeline->streams.count, sizeof *index.is_launched)};
    bool ok = ((index.latest && index.is_launched) || sf_no_memory(error)) &&
              gather_ranges(&index, wanted, error);
    split->count = 0;
    for (size_t i = 0; ok && index.count > 0 && i < timeline->activity_count; i++) {
        const sf_activity *activity = sf_activity_at(timeline, i);
        bool *is_launched = &index.is_launched[sf_shape_of(timeline, activity)->stream];
        *is_launched = *is_launched || sf_launch_of(timeline, activity);
    }
    if (ok && index.count > 0 && has_evidence(&index, split, needed)) {
        ok = assign_parts(&index, split, needed.are_whole_jobs ? SF_BETWEEN : 0, error) &&
             count_missing(&index, split, error);
        if (ok && needed.are_whole_jobs) sf_split_adopt(split);
    }
    sf_spool_free(&index.ranges);
    sf_spool_free(&index.parts);
    free(index.latest);
    free(index.is_launched);
    return ok;
}

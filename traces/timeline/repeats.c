// Finds iterations that nothing marks, as a run of stages that repeats. A model's layers repeat
// too, and taking one for the job is the worse mistake, so a repeat needs evidence.
#include "traces/timeline/iterations.h"

#include "base/array.h"
#include "base/units.h"

#include <stdlib.h>

enum {
    MOST_SEARCHED = 1 << 20, // the stream's last stages
    LONGEST_LAYER = 200,     // stages
};

// The busiest stream's stages.
typedef struct sequence {
    const sf_timeline *timeline;
    uint32_t stream;
    sf_activity *items; // copied, since the search reads them at random
    uint32_t *symbols;
    size_t count;
    bool by_name; // shapes may differ, as they do while a decoder's cache grows
} sequence;

// Stages [start, end) equal those one period on, as far as these are within it.
typedef struct run {
    size_t start, end, period;
} run;

static uint32_t symbol_of(const sequence *s, const sf_activity *activity) {
    return s->by_name ? sf_shape_of(s->timeline, activity)->name : activity->shape;
}

static const sf_activity *item(const sequence *s, size_t i) {
    return &s->items[i];
}

static uint32_t symbol(const sequence *s, size_t i) {
    return s->symbols[i];
}

static bool is_in(const sequence *s, const sf_split *split, size_t activity) {
    return *sf_part_at(split, activity) && sf_shape_at(s->timeline, activity)->stream == s->stream;
}

static bool gather(const sf_split *split, sequence *s, sf_error *error) {
    const sf_timeline *timeline = s->timeline;
    size_t *counts = calloc(timeline->streams.count, sizeof *counts);
    if (!counts) return sf_no_memory(error);
    for (size_t i = 0; i < timeline->activity_count; i++) {
        uint32_t stream = sf_shape_at(timeline, i)->stream;
        if (*sf_part_at(split, i) && ++counts[stream] > counts[s->stream]) s->stream = stream;
    }
    s->count = counts[s->stream] < MOST_SEARCHED ? counts[s->stream] : MOST_SEARCHED;
    free(counts);
    s->items = calloc(s->count + 1, sizeof *s->items);
    s->symbols = calloc(s->count + 1, sizeof *s->symbols);
    if (!s->items || !s->symbols) return sf_no_memory(error);
    for (size_t i = timeline->activity_count, left = s->count; left > 0 && i-- > 0;)
        if (is_in(s, split, i)) s->items[--left] = *sf_activity_at(timeline, i);
    return true;
}

static void take_symbols(const sequence *s) {
    for (size_t i = 0; i < s->count; i++) s->symbols[i] = symbol_of(s, item(s, i));
}

// Improves on `best` with the longest run through the middle of the stages from `first` on.
static void find_run(const sequence *s, size_t first, run *best) {
    size_t length = s->count - first, budget = 16 * length + (1 << 20);
    for (size_t period = 1; 2 * period <= length && best->end - best->start < s->count; period++) {
        size_t start = first + (length - period) / 2, end = start;
        bool within_best = start >= best->start && start + period < best->end;
        if (within_best && period % best->period == 0 && 2 * period <= best->end - best->start)
            continue;
        while (end + period < s->count && symbol(s, end) == symbol(s, end + period)) end++;
        while (start > 0 && symbol(s, start - 1) == symbol(s, start - 1 + period)) start--;
        if (end - start >= period && end + period - start > best->end - best->start)
            *best = (run){start, end + period, period};
        if (end - start > budget) return;
        budget -= end - start;
    }
}

static bool has_kernel(const sequence *s, size_t start, size_t end) {
    for (size_t i = start; i < end; i++)
        if (sf_shape_of(s->timeline, item(s, i))->kind == SF_KERNEL) return true;
    return false;
}

static bool has_host_copy(const sequence *s, run r) {
    for (size_t i = r.start; i < r.start + r.period; i++)
        if (sf_shape_of(s->timeline, item(s, i))->direction != SF_DEVICE_TO_DEVICE) return true;
    return false;
}

// The least idle time before the stages that are whole periods after `first`.
static int64_t pause_before(const sequence *s, run r, size_t first) {
    int64_t least_ns = INT64_MAX;
    for (size_t i = first > r.start ? first : first + r.period; i < r.end; i += r.period) {
        const sf_activity *before = item(s, i - 1);
        least_ns = sf_min(least_ns,
                          sf_max(item(s, i)->start_ns - before->start_ns, 0) - before->duration_ns);
    }
    return sf_max(least_ns, 0);
}

// An iteration starts after the longest pause. `stands_out` if that dwarfs every other.
static size_t find_start(const sequence *s, run r, bool *stands_out) {
    int64_t longest_ns = 0, second_ns = 0;
    size_t start = r.start;
    for (size_t i = r.start; i < r.start + r.period; i++) {
        int64_t pause_ns = pause_before(s, r, i);
        second_ns = sf_max(second_ns, sf_min(pause_ns, longest_ns));
        if (pause_ns > longest_ns) start = i;
        longest_ns = sf_max(longest_ns, pause_ns);
    }
    *stands_out = longest_ns >= 100 * SF_US && longest_ns / 10 >= second_ns;
    size_t rest = (r.end - r.start) % r.period;
    bool is_whole = rest == 0 && r.start == 0 && r.end == s->count;
    if (*stands_out && !is_whole) return start;
    return r.end == s->count && r.start > 0 ? r.start + rest : r.start;
}

static bool is_convincing(const sequence *s, run r, bool has_pause) {
    size_t length = r.end - r.start, count = length / r.period;
    if (r.period == 1 || (count < 3 && r.period < 4) || !has_kernel(s, r.start, r.start + r.period))
        return false;
    bool is_most = 2 * length >= s->count;
    if (has_pause || has_host_copy(s, r) || r.period > LONGEST_LAYER)
        return is_most || (count >= 3 && 8 * length >= s->count);
    // Layers have a stem before them and a head after. Iterations have at most a warm-up.
    return is_most && !s->by_name && !has_kernel(s, r.end, s->count) &&
           (!has_kernel(s, 0, r.start) || r.start >= r.period);
}

// Knuth, Morris and Pratt's step: how much of the pattern is matched once `next` follows.
static size_t advance(const sequence *pattern, const uint32_t *fallback, size_t matched,
                      uint32_t next) {
    while (matched > 0 && symbol(pattern, matched) != next) matched = fallback[matched - 1];
    return matched + (symbol(pattern, matched) == next);
}

// Numbers each occurrence of the pattern, with what other streams ran meanwhile.
static void mark_occurrences(const sequence *pattern, const uint32_t *fallback, uint32_t *recent,
                             sf_split *split) {
    size_t matched = 0, seen = 0, marked = 0, unbroken_at = 0, period = pattern->count;
    for (size_t i = 0; i < split->timeline->activity_count; i++) {
        if (!is_in(pattern, split, i)) continue;
        recent[seen++ % period] = (uint32_t)i;
        matched = advance(pattern, fallback, matched,
                          symbol_of(pattern, sf_activity_at(split->timeline, i)));
        if (matched < period) continue;
        for (; marked < recent[seen % period]; marked++)
            if (*sf_part_at(split, marked))
                *sf_part_at(split, marked) = seen == unbroken_at ? split->count : 0;
        split->count++;
        for (; marked <= i; marked++)
            if (*sf_part_at(split, marked)) *sf_part_at(split, marked) = split->count;
        matched = 0;
        unbroken_at = seen + period;
    }
    bool is_last = seen + period == unbroken_at;
    for (; marked < split->timeline->activity_count; marked++)
        if (*sf_part_at(split, marked)) *sf_part_at(split, marked) = is_last ? split->count : 0;
}

static bool split_at(sequence pattern, sf_split *split, sf_error *error) {
    uint32_t *fallback = calloc(2 * pattern.count, sizeof *fallback);
    if (!fallback) return sf_no_memory(error);
    take_symbols(&pattern);
    for (size_t i = 1; i < pattern.count; i++)
        fallback[i] = (uint32_t)advance(&pattern, fallback, fallback[i - 1], symbol(&pattern, i));
    mark_occurrences(&pattern, fallback, fallback + pattern.count, split);
    free(fallback);
    return true;
}

// Sets `pattern` to one repeat, if there is a convincing one or no other yet.
static void find_repeat(const sequence *s, sf_repeat *repeat, sequence *pattern) {
    take_symbols(s);
    run r = {0};
    // A long start-up may push the iterations towards the end.
    for (size_t tail = s->count; tail > s->count / 8; tail /= 2) find_run(s, s->count - tail, &r);
    if (r.period == 0) return;
    bool has_pause;
    size_t start = find_start(s, r, &has_pause);
    bool is_doubtful = !is_convincing(s, r, has_pause);
    if (is_doubtful && (repeat->period > 0 || 2 * (r.end - r.start) < s->count)) return;
    *repeat = (sf_repeat){r.period, (r.end - start) / r.period, is_doubtful};
    *pattern = (sequence){s->timeline,        s->stream, s->items + start,
                          s->symbols + start, r.period,  s->by_name};
}

bool sf_split_by_repeats(sf_split *split, bool forced, sf_repeat *repeat, sf_error *error) {
    *repeat = (sf_repeat){0};
    split->count = 0;
    sequence s = {split->timeline}, pattern = {0};
    bool ok = gather(split, &s, error);
    if (ok) {
        find_repeat(&s, repeat, &pattern);
        s.by_name = true;
        if (repeat->period == 0 || repeat->is_doubtful) find_repeat(&s, repeat, &pattern);
        ok = pattern.count == 0 || (repeat->is_doubtful && !forced) ||
             split_at(pattern, split, error);
    }
    free(s.items);
    free(s.symbols);
    return ok;
}

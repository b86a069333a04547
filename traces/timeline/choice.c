#include "traces/timeline/choice.h"

#include "base/array.h"
#include "base/units.h"
#include "traces/timeline/families.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const sf_trace_stream *stream_of(const sf_timeline *timeline, size_t activity) {
    return sf_stream_at(timeline, sf_shape_at(timeline, activity)->stream);
}

static bool is_kernel(const sf_timeline *timeline, size_t activity) {
    return sf_shape_at(timeline, activity)->kind == SF_KERNEL;
}

static bool no_kernels(const sf_timeline *timeline, sf_error *error) {
    for (size_t i = 0; i < timeline->activity_count; i++)
        if (is_kernel(timeline, i))
            return sf_bad_input(error, "no kernel is in the part chosen; `sofrito inspect` shows "
                                       "the trace's streams, GPUs, ranges and span");
    return sf_bad_input(error, "%s", sf_timeline_no_kernels(timeline));
}

// A negative number stands for any.
static bool has_stream(const sf_timeline *timeline, sf_trace_stream wanted) {
    for (uint32_t i = 0; i < timeline->streams.count; i++) {
        const sf_trace_stream *stream = sf_stream_at(timeline, i);
        if ((wanted.process < 0 || stream->process == wanted.process) &&
            (wanted.gpu < 0 || stream->gpu == wanted.gpu) &&
            (wanted.number < 0 || stream->number == wanted.number))
            return true;
    }
    return false;
}

static bool no_such(const char *what, int64_t number, sf_error *error) {
    return sf_bad_input(error, "has no %s %" PRId64 "; `sofrito inspect` shows what it has", what,
                        number);
}

static bool check_streams(const sf_timeline *timeline, const sf_keys *keys, sf_error *error) {
    if (!has_stream(timeline, (sf_trace_stream){keys->process, -1, -1}))
        return no_such("process", keys->process, error);
    if (!has_stream(timeline, (sf_trace_stream){-1, keys->gpu, -1}))
        return no_such("gpu", keys->gpu, error);
    int64_t stream;
    for (const char *list = keys->streams; sf_next_stream(&list, &stream);)
        if (!has_stream(timeline, (sf_trace_stream){-1, -1, stream}))
            return no_such("stream", stream, error);
    return true;
}

static void keep_streams_and_window(sf_split *split, const sf_keys *keys) {
    const sf_timeline *timeline = split->timeline;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_trace_stream *stream = stream_of(timeline, i);
        int64_t ns = sf_activity_at(timeline, i)->start_ns - sf_activity_at(timeline, 0)->start_ns;
        *sf_part_at(split, i) = (keys->gpu < 0 || stream->gpu == keys->gpu) &&
                                (keys->process < 0 || stream->process == keys->process) &&
                                sf_keys_take_stream(keys, stream->number) &&
                                ns >= keys->window.from_ns && ns < keys->window.until_ns;
    }
}

// Only * is special, since names are full of brackets.
static bool matches(const char *pattern, const char *name) {
    const char *star = NULL, *resume = NULL;
    while (*name) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*pattern == *name) {
            pattern++, name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool no_such_range(const sf_timeline *timeline, const char *pattern, sf_error *error) {
    sf_families families;
    char list[1024] = "";
    bool ok = sf_families_find(timeline, &families, error);
    for (uint32_t i = 0; ok && i < families.count && i < 6; i++) {
        const sf_family *family = &families.items[i];
        bool varies = sf_family_varies(timeline, family);
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s\"%.60s%s%.60s\"", i ? ", " : "",
                 sf_label_at(timeline, family->first_label), varies ? "\" to \"" : "",
                 varies ? sf_label_at(timeline, family->last_label) : "");
    }
    if (ok)
        sf_bad_input(error, "no range is named \"%.200s\"; the trace has %s%s", pattern,
                     *list ? list : "none", families.count > 6 ? " and more" : "");
    sf_families_free(&families);
    return false;
}

static bool label_matches(const void *pattern, const sf_timeline *timeline, uint32_t label) {
    return matches(pattern, sf_label_at(timeline, label));
}

static bool split_by_name(sf_split *split, const char *pattern, sf_error *error) {
    const sf_timeline *timeline = split->timeline;
    if (!sf_split_by_ranges(split, (sf_label_test){label_matches, pattern}, (sf_evidence){1},
                            error))
        return false;
    if (split->count > 0) return true;
    for (size_t i = 0; i < timeline->range_count; i++)
        if (label_matches(pattern, timeline, sf_range_at(timeline, i)->label))
            return sf_bad_input(error, "\"%.200s\" launched none of the stages chosen", pattern);
    return no_such_range(timeline, pattern, error);
}

typedef struct stream_load {
    int64_t process, gpu, ns;
} stream_load;

static int by_gpu(const void *left, const void *right) {
    const stream_load *a = left, *b = right;
    if (a->gpu != b->gpu) return a->gpu < b->gpu ? -1 : 1;
    return (a->process > b->process) - (a->process < b->process);
}

// A job is one process's work on one GPU.
static bool keep_busiest_gpu(sf_choice *choice, sf_error *error) {
    const sf_timeline *timeline = choice->split.timeline;
    const sf_split *split = &choice->split;
    stream_load *loads = calloc(timeline->streams.count, sizeof *loads), most = {0};
    if (!loads) return sf_no_memory(error);
    for (size_t i = 0; i < timeline->activity_count; i++) {
        if (!*sf_part_at(split, i) || !is_kernel(timeline, i)) continue;
        stream_load *load = &loads[sf_shape_at(timeline, i)->stream];
        *load = (stream_load){stream_of(timeline, i)->process, stream_of(timeline, i)->gpu,
                              load->ns + sf_activity_at(timeline, i)->duration_ns + 1};
    }
    qsort(loads, timeline->streams.count, sizeof *loads, by_gpu);
    for (uint32_t i = 0; i < timeline->streams.count; i++) {
        if (i > 0 && by_gpu(&loads[i], &loads[i - 1]) == 0) loads[i].ns += loads[i - 1].ns;
        if (loads[i].ns > most.ns) most = loads[i];
    }
    free(loads);
    choice->process = most.process;
    choice->gpu = most.gpu;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_trace_stream *stream = stream_of(timeline, i);
        if (!*sf_part_at(split, i) || (stream->process == most.process && stream->gpu == most.gpu))
            continue;
        *sf_part_at(split, i) = 0;
        choice->elsewhere++;
    }
    return most.ns > 0 || no_kernels(timeline, error);
}

// A kernel's time holds that of the pages that it waited for.
static void drop_migrations(sf_choice *choice) {
    const sf_timeline *timeline = choice->split.timeline;
    int64_t kernels_end_ns = INT64_MIN;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_activity *stage = sf_activity_at(timeline, i);
        if (!*sf_part_at(&choice->split, i)) continue;
        if (is_kernel(timeline, i)) {
            kernels_end_ns = sf_max(kernels_end_ns, stage->start_ns + stage->duration_ns);
        } else if (stage->start_ns < kernels_end_ns &&
                   sf_is_migration(timeline, sf_shape_of(timeline, stage))) {
            *sf_part_at(&choice->split, i) = 0;
            choice->migrations++;
        }
    }
}

static bool narrow(sf_choice *choice, const sf_keys *keys, sf_error *error) {
    keep_streams_and_window(&choice->split, keys);
    char step[64];
    snprintf(step, sizeof step, SF_PROFILER_STEP "%" PRId64, keys->profiler_step);
    if ((keys->profiler_step >= 0 && !split_by_name(&choice->split, step, error)) ||
        (keys->annotation && !split_by_name(&choice->split, keys->annotation, error)) ||
        !keep_busiest_gpu(choice, error))
        return false;
    if (choice->split.timeline->has_migrations) drop_migrations(choice);
    return true;
}

static bool find_iterations(sf_choice *choice, const sf_keys *keys, sf_error *error) {
    sf_split *split = &choice->split;
    // Those of other GPUs are not to be counted.
    if (keys->annotation)
        return !choice->elsewhere || split_by_name(split, keys->annotation, error);
    split->count = 0;
    sf_spool_free(&split->missing);
    bool is_asked = keys->iteration != SF_ITERATION_UNSET;
    if (!is_asked && (keys->profiler_step >= 0 || keys->profile_window)) return true;
    if (!sf_split_by_markers(split, keys->profiler_step < 0, error)) return false;
    return split->count > 0 || sf_split_by_repeats(split, is_asked, &choice->repeat, error);
}

static bool pick_iteration(sf_choice *choice, const sf_keys *keys, sf_error *error) {
    if (keys->iteration == SF_ITERATION_ALL) return true;
    if (!find_iterations(choice, keys, error)) return false;
    const sf_split *split = &choice->split;
    if (keys->iteration > sf_max(split->count, 1))
        return sf_bad_input(error, "there is no iteration %" PRId64 "; found only %" PRId64,
                            keys->iteration, sf_max(split->count, 1));
    if (split->count == 0) return true;
    choice->iteration = (uint32_t)keys->iteration;
    choice->is_typical = keys->iteration <= 0;
    if (choice->is_typical && !sf_split_typical(split, &choice->iteration, error)) return false;
    if (choice->repeat.period == 0)
        choice->marker = sf_label_at(
            split->timeline, *SF_SPOOL_ITEM(&split->labels, uint32_t, choice->iteration - 1));
    return true;
}

bool sf_choose(const sf_timeline *timeline, const sf_keys *keys, sf_choice *choice,
               sf_error *error) {
    *choice = (sf_choice){.split = {timeline}};
    if (timeline->activity_count == 0) return no_kernels(timeline, error);
    if (!check_streams(timeline, keys, error) ||
        !sf_spool_reserve(&choice->split.parts, timeline->activity_count * sizeof(uint32_t),
                          error) ||
        !narrow(choice, keys, error) || !pick_iteration(choice, keys, error))
        return false;
    for (size_t i = 0; i < timeline->activity_count; i++) {
        if (!sf_choice_takes(choice, i)) continue;
        choice->stages++;
        choice->kernels += is_kernel(timeline, i);
        const sf_geometry *geometry = &sf_shape_at(timeline, i)->geometry;
        choice->without_grid += geometry->blocks == SF_UNKNOWN || geometry->threads == SF_UNKNOWN;
        choice->duration_ns += sf_activity_at(timeline, i)->duration_ns;
    }
    return choice->kernels > 0 || no_kernels(timeline, error);
}

void sf_choice_describe(const sf_choice *choice, char *text, size_t size) {
    char marker[100] = " (found by their repeating)";
    if (choice->marker) snprintf(marker, sizeof marker, " (%.80s)", choice->marker);
    if (choice->iteration > 0)
        snprintf(text, size, "iteration %" PRIu32 " of %" PRIu32 "%s%s", choice->iteration,
                 choice->split.count, marker,
                 choice->is_typical && choice->split.count > 1 ? ", a typical one" : "");
    else if (choice->stages + choice->elsewhere + choice->migrations ==
             choice->split.timeline->activity_count)
        snprintf(text, size, "the whole trace");
    else
        snprintf(text, size, "the part chosen");
}

void sf_choice_warn(const sf_choice *choice, const sf_warnings *warnings) {
    const sf_split *split = &choice->split;
    if (choice->iteration == 0) return;
    if (sf_missing_in(split, choice->iteration) > 0)
        sf_warn(warnings,
                "the iteration taken is short: %" PRIu32 " of its launches have no kernel",
                sf_missing_in(split, choice->iteration));
    if (split->between_ns / split->count > choice->duration_ns / 10)
        sf_warn(warnings,
                "%s of GPU time lies between the iterations, and is left out; if it is part of the "
                "job, choose with profile_window",
                sf_rough_duration(split->between_ns).text);
}

void sf_choice_free(sf_choice *choice) {
    sf_spool_free(&choice->split.parts);
    sf_spool_free(&choice->split.labels);
    sf_spool_free(&choice->split.missing);
    *choice = (sf_choice){0};
}

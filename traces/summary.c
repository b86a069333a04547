#include "traces/summary.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

static bool lay_out(const sf_profile *profile, sf_timeline *timeline, sf_error *error) {
    for (int32_t i = 0; i < profile->stage_count; i++) {
        const sf_stage *stage = &profile->stages[i];
        sf_record record = {stage->kind, stage->name, timeline->total_ns, stage->duration_ns,
                            .geometry.blocks = stage->blocks};
        if (!sf_timeline_add(timeline, &record, error)) return false;
    }
    return true;
}

static void count_stage(sf_totals *totals, const sf_shape *shape, int64_t duration_ns) {
    totals->copies += shape->kind == SF_COPY;
    totals->memsets += shape->kind == SF_MEMSET;
    if (shape->kind != SF_KERNEL) return;
    totals->kernels++;
    totals->kernel_ns += duration_ns;
    totals->blocks += sf_max(shape->geometry.blocks, 0);
}

static void count_stages(const sf_timeline *timeline, const sf_spool *by_name,
                         sf_trace_summary *summary) {
    for (size_t i = 0; i < timeline->activity_count; i++) {
        const sf_activity *activity = sf_activity_at(timeline, i);
        const sf_shape *shape = sf_shape_of(timeline, activity);
        int64_t end_ns = activity->start_ns + activity->duration_ns;
        summary->span_ns = sf_max(summary->span_ns, end_ns - sf_activity_at(timeline, 0)->start_ns);
        count_stage(&summary->totals, shape, activity->duration_ns);
        summary->streams[shape->stream].stream = *sf_stream_at(timeline, shape->stream);
        count_stage(&summary->streams[shape->stream].totals, shape, activity->duration_ns);
        if (shape->kind != SF_KERNEL) continue;
        summary->without_grid += shape->geometry.blocks == SF_UNKNOWN;
        sf_kernel_totals *named = SF_SPOOL_ITEM(by_name, sf_kernel_totals, shape->name);
        named->count++;
        named->total_ns += activity->duration_ns;
    }
}

static int by_stream(const void *left, const void *right) {
    const sf_trace_stream *a = left, *b = right;
    if (a->gpu != b->gpu) return a->gpu < b->gpu ? -1 : 1;
    if (a->process != b->process) return a->process < b->process ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static int longest_first(const void *left, const void *right) {
    const sf_kernel_totals *a = left, *b = right;
    if (a->total_ns != b->total_ns) return a->total_ns > b->total_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void find_top(const sf_timeline *timeline, const sf_spool *by_name,
                     sf_trace_summary *summary) {
    for (uint32_t i = 0; i < timeline->names.count; i++) {
        sf_kernel_totals named = *SF_SPOOL_ITEM(by_name, sf_kernel_totals, i);
        if (named.count == 0) continue;
        named.name = sf_name_at(timeline, i);
        size_t kept = (size_t)sf_min((int64_t)++summary->name_count, SF_TOP_KERNELS);
        sf_kernel_totals *last = &summary->top[kept - 1];
        if (last->name && longest_first(&named, last) >= 0) continue;
        *last = named;
        qsort(summary->top, kept, sizeof *summary->top, longest_first);
    }
}

bool sf_trace_summarize(const sf_trace *trace, sf_trace_summary *summary, sf_error *error) {
    *summary = (sf_trace_summary){0};
    if (!lay_out(&trace->profile, &summary->of_profile, error)) return false;
    const sf_timeline *timeline =
        trace->kind == SF_TRACE_PROFILE ? &summary->of_profile : &trace->timeline;
    summary->streams = calloc(timeline->streams.count + 1, sizeof *summary->streams);
    if (!summary->streams) return sf_no_memory(error);
    sf_spool by_name = {0};
    if (!sf_spool_reserve(&by_name, timeline->names.count * sizeof(sf_kernel_totals), error))
        return false;
    count_stages(timeline, &by_name, summary);
    find_top(timeline, &by_name, summary);
    sf_spool_free(&by_name);
    if (timeline->names.count > SF_POOL_RECENT)
        sf_warn(&trace->warnings, "over %d kernel names, so one's launches may be listed in parts",
                SF_POOL_RECENT);

    summary->stream_count = timeline->streams.count;
    qsort(summary->streams, summary->stream_count, sizeof *summary->streams, by_stream);
    int64_t gpu = 0;
    for (size_t i = 0; i < summary->stream_count; i++) {
        if (summary->streams[i].totals.kernels == 0) continue;
        summary->gpus_with_kernels +=
            summary->streams_with_kernels++ == 0 || summary->streams[i].stream.gpu != gpu;
        gpu = summary->streams[i].stream.gpu;
    }
    return true;
}

void sf_trace_summary_free(sf_trace_summary *summary) {
    free(summary->streams);
    sf_timeline_free(&summary->of_profile);
    *summary = (sf_trace_summary){0};
}

#include "analysis/export.h"

#include "analysis/fleet.h"
#include "analysis/json.h"
#include "base/array.h"
#include "database/spans.h"

// Each kind of track of each GPU is a process to the viewer.
enum { JOBS = 1, STREAMS, SMS, POLICY, KINDS = POLICY };

// Spans on one track must not overlap, so a stream or an SM has a track for each of its lanes.
enum { MOST_LANES = 64 };

typedef struct timeline {
    sf_json json;
    int64_t owner; // the stream or SM of the lanes
    int process, lanes;
    int64_t lane_end_ns[MOST_LANES];
} timeline;

static int process_of(int kind, int32_t gpu_index) {
    return kind + KINDS * (gpu_index & 0xffff);
}

static void begin_event(sf_json *json, const char *phase, const char *name, int process) {
    sf_json_object(json, NULL);
    sf_json_text(json, "ph", phase);
    sf_json_text(json, "name", name);
    sf_json_integer(json, "pid", process);
}

static void put_us(sf_json *json, const char *key, int64_t ns) {
    sf_json_real(json, key, (double)ns / 1e3);
}

static void name_track(sf_json *json, int process, int64_t thread, const char *name) {
    begin_event(json, "M", thread ? "thread_name" : "process_name", process);
    sf_json_integer(json, "tid", thread);
    sf_json_object(json, "args");
    sf_json_text(json, "name", name);
    sf_json_object_end(json);
    sf_json_object_end(json);
}

static void end_with_arguments(sf_json *json, const sf_logged_span *span) {
    sf_json_object(json, "args");
    for (int i = 0; i < span->field_count; i++) {
        const sf_span_field *field = &span->fields[i];
        switch (field->type) {
        case SF_FIELD_INTEGER: sf_json_integer(json, field->name, field->integer); break;
        case SF_FIELD_REAL: sf_json_real(json, field->name, field->real); break;
        case SF_FIELD_TEXT: sf_json_text(json, field->name, field->text); break;
        }
    }
    sf_json_object_end(json);
    sf_json_object_end(json);
}

static void begin_job_event(sf_json *json, const char *phase, const sf_logged_span *job,
                            int64_t ns) {
    char id[24];
    snprintf(id, sizeof id, "0x%llx", (unsigned long long)job->track);
    begin_event(json, phase, job->name, process_of(JOBS, job->gpu_index));
    sf_json_text(json, "cat", "job");
    sf_json_object(json, "id2");
    sf_json_text(json, "local", id);
    sf_json_object_end(json);
    put_us(json, "ts", ns);
}

// The viewer lays out overlapping jobs by itself.
static void put_job(void *context, const sf_logged_span *job) {
    timeline *out = context;
    begin_job_event(&out->json, "b", job, job->start_ns);
    end_with_arguments(&out->json, job);
    begin_job_event(&out->json, "e", job, job->end_ns);
    sf_json_object_end(&out->json);
}

typedef struct track_kind {
    int process, first_lane, lanes;
    const char *category, *prefix, *suffix;
} track_kind;

// Takes the first lane that is free. If none is, the span starts when the last lane's ends.
static void put_span(timeline *out, const sf_logged_span *span, const track_kind *kind) {
    int64_t owner = span->track, start_ns = span->start_ns;
    int process = process_of(kind->process, span->gpu_index);
    if (owner != out->owner || process != out->process) out->lanes = 0;
    out->process = process;
    out->owner = owner;
    int lane = 0;
    while (lane < out->lanes && lane + 1 < kind->lanes && out->lane_end_ns[lane] > start_ns) lane++;
    int64_t thread = 100 * ((int64_t)kind->process * 100000 + owner) + kind->first_lane + lane;
    if (lane == out->lanes) {
        char name[64];
        snprintf(name, sizeof name, "%s %03lld%s", kind->prefix, (long long)owner, kind->suffix);
        name_track(&out->json, process, thread, name);
        out->lane_end_ns[out->lanes++] = 0;
    }
    start_ns = sf_max(start_ns, out->lane_end_ns[lane]);
    out->lane_end_ns[lane] = sf_max(span->end_ns, start_ns);
    begin_event(&out->json, "X", span->name, process);
    sf_json_text(&out->json, "cat", kind->category);
    sf_json_integer(&out->json, "tid", thread);
    put_us(&out->json, "ts", start_ns);
    put_us(&out->json, "dur", out->lane_end_ns[lane] - start_ns);
    end_with_arguments(&out->json, span);
}

static void put_slice(void *out, const sf_logged_span *span) {
    put_span(out, span, &(track_kind){STREAMS, 0, 1, "slice", "stream", ""});
}

static void put_kernel(void *out, const sf_logged_span *span) {
    put_span(out, span, &(track_kind){STREAMS, 1, MOST_LANES, "kernel", "stream", " kernels"});
}

static void put_blocks(void *out, const sf_logged_span *span) {
    put_span(out, span, &(track_kind){SMS, 0, MOST_LANES, "blocks", "SM", ""});
}

static void put_counter(void *context, const sf_logged_span *span) {
    timeline *out = context;
    begin_event(&out->json, "C", span->name, process_of(POLICY, span->gpu_index));
    put_us(&out->json, "ts", span->start_ns);
    end_with_arguments(&out->json, span);
}

static sf_span_visitor *const visitors[] = {
    [SF_EVENT_JOB] = put_job,      [SF_EVENT_SLICE] = put_slice,     [SF_EVENT_KERNEL] = put_kernel,
    [SF_EVENT_BLOCK] = put_blocks, [SF_EVENT_COUNTER] = put_counter,
};

static void name_processes(sf_json *json, const sf_stored_run *run, int32_t gpu_index) {
    static const struct {
        const char *name;
        sf_log_level needs;
    } kinds[] = {[JOBS] = {"jobs"},
                 [STREAMS] = {"streams", SF_LOG_SLICES},
                 [SMS] = {"SMs", SF_LOG_BLOCKS},
                 [POLICY] = {"policy"}};
    for (int kind = JOBS; kind <= KINDS; kind++) {
        char name[32];
        snprintf(name, sizeof name, "GPU %d %s", gpu_index, kinds[kind].name);
        if (run->scope.level >= kinds[kind].needs)
            name_track(json, process_of(kind, gpu_index), 0,
                       sf_is_of_fleet(run) ? name : kinds[kind].name);
    }
}

static bool put_events(timeline *out, sf_database *database, const sf_stored_run *run,
                       const sf_time_range *window, sf_error *error) {
    sf_gpu_span gpus = sf_gpus_of(run);
    for (int32_t i = 0; i < gpus.count; i++) name_processes(&out->json, run, gpus.first + i);
    for (sf_event_kind kind = 0; kind < SF_COUNT(visitors); kind++) {
        out->lanes = 0;
        if (!sf_spans_visit(database, run->id, kind, window, visitors[kind], out, error))
            return false;
    }
    return true;
}

bool sf_export(FILE *file, sf_database *database, const sf_stored_run *run,
               const sf_time_range *window, sf_error *error) {
    timeline out = {sf_json_begin(file, false)};
    sf_json_object(&out.json, NULL);
    sf_json_array(&out.json, "traceEvents");
    bool ok = put_events(&out, database, run, window, error);
    sf_json_array_end(&out.json);
    sf_json_text(&out.json, "displayTimeUnit", "ns");
    sf_json_object_end(&out.json);
    return sf_json_end(&out.json, error) && ok;
}

#include "analysis/export.h"

#include "analysis/json.h"
#include "base/array.h"
#include "database/sql.h"

// Each kind of track is a process to the viewer.
enum { JOBS = 1, STREAMS, SMS, POLICY };

// Spans on one track must not overlap, so a stream or an SM has a track for each of its lanes.
enum { MOST_LANES = 64 };

typedef struct timeline {
    sf_json json;
    sf_database *database;
    const sf_value *values; // ?1 is the run, and ?2 and ?3 the window
    int64_t owner;          // the stream or SM of the lanes
    int lanes;
    int64_t lane_end_ns[MOST_LANES];
} timeline;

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

// Every query gives a name, a start and an end, then a track. Later columns become arguments.
enum { NAME, START, END, TRACK, ARGUMENTS };

static void end_with_arguments(sf_json *json, const sf_query *row) {
    sf_json_object(json, "args");
    for (int i = ARGUMENTS; i < sqlite3_column_count(row->row); i++) {
        const char *key = sqlite3_column_name(row->row, i);
        switch (sqlite3_column_type(row->row, i)) {
        case SQLITE_INTEGER: sf_json_integer(json, key, sf_query_integer(row, i)); break;
        case SQLITE_FLOAT: sf_json_real(json, key, sqlite3_column_double(row->row, i)); break;
        case SQLITE_TEXT: sf_json_text(json, key, sf_query_text(row, i)); break;
        default: break;
        }
    }
    sf_json_object_end(json);
    sf_json_object_end(json);
}

// The viewer lays out overlapping jobs by itself.
static void put_job(timeline *out, const sf_query *row) {
    for (int column = START; column <= END; column++) {
        begin_event(&out->json, column == START ? "b" : "e", sf_query_text(row, NAME), JOBS);
        sf_json_text(&out->json, "cat", "job");
        sf_json_object(&out->json, "id2");
        sf_json_text(&out->json, "local", sf_query_text(row, TRACK));
        sf_json_object_end(&out->json);
        put_us(&out->json, "ts", sf_query_integer(row, column));
        if (column == START)
            end_with_arguments(&out->json, row);
        else
            sf_json_object_end(&out->json);
    }
}

typedef struct track_kind {
    int process, first_lane, lanes;
    const char *category, *prefix, *suffix;
} track_kind;

// Takes the first lane that is free. If none is, the span starts when the last lane's ends.
static void put_span(timeline *out, const sf_query *row, const track_kind *kind) {
    int64_t owner = sf_query_integer(row, TRACK), start_ns = sf_query_integer(row, START);
    if (owner != out->owner) out->lanes = 0;
    out->owner = owner;
    int lane = 0;
    while (lane < out->lanes && lane + 1 < kind->lanes && out->lane_end_ns[lane] > start_ns) lane++;
    int64_t thread = 100 * ((int64_t)kind->process * 100000 + owner) + kind->first_lane + lane;
    if (lane == out->lanes) {
        char name[64];
        snprintf(name, sizeof name, "%s %03lld%s", kind->prefix, (long long)owner, kind->suffix);
        name_track(&out->json, kind->process, thread, name);
        out->lane_end_ns[out->lanes++] = 0;
    }
    start_ns = sf_max(start_ns, out->lane_end_ns[lane]);
    out->lane_end_ns[lane] = sf_max(sf_query_integer(row, END), start_ns);
    begin_event(&out->json, "X", sf_query_text(row, NAME), kind->process);
    sf_json_text(&out->json, "cat", kind->category);
    sf_json_integer(&out->json, "tid", thread);
    put_us(&out->json, "ts", start_ns);
    put_us(&out->json, "dur", out->lane_end_ns[lane] - start_ns);
    end_with_arguments(&out->json, row);
}

static void put_slice(timeline *out, const sf_query *row) {
    put_span(out, row, &(track_kind){STREAMS, 0, 1, "slice", "stream", ""});
}

static void put_kernel(timeline *out, const sf_query *row) {
    put_span(out, row, &(track_kind){STREAMS, 1, MOST_LANES, "kernel", "stream", " kernels"});
}

static void put_blocks(timeline *out, const sf_query *row) {
    put_span(out, row, &(track_kind){SMS, 0, MOST_LANES, "blocks", "SM", ""});
}

static void put_counter(timeline *out, const sf_query *row) {
    begin_event(&out->json, "C", sf_query_text(row, NAME), POLICY);
    put_us(&out->json, "ts", sf_query_integer(row, START));
    end_with_arguments(&out->json, row);
}

#define FROM_JOBS " FROM job_rows j CROSS JOIN model_rows m USING(run, model)"
#define JOBS_IN_WINDOW " WHERE j.run = ?1 AND arrival_ns < ?3 AND arrival_ns + latency_ns >= ?2"
#define IN_WINDOW(start) " AND " start " < ?3 AND " start " + r.duration_ns >= ?2"

static const struct {
    void (*put)(timeline *out, const sf_query *row);
    const char *sql;
} sources[] = {
    {put_job,
     "SELECT name, arrival_ns, arrival_ns + latency_ns, printf('0x%x', job), job, steps, wait_ns,"
     " CASE outcome WHEN 0 THEN 'done' WHEN 1 THEN 'dropped' WHEN 2 THEN 'rejected'"
     " ELSE 'failed' END AS outcome" FROM_JOBS JOBS_IN_WINDOW},
    {put_slice, "SELECT name, dispatch_ns, dispatch_ns + duration_ns, stream,"
                " job, step, first_stage, stages, priority, dispatch_ns" FROM_JOBS
                " CROSS JOIN slice_rows r USING(run, job)" JOBS_IN_WINDOW IN_WINDOW(
                    "dispatch_ns") " ORDER BY stream, 3, 2"},
    {put_kernel,
     "SELECT coalesce(nullif(g.name, ''), m.name), start_ns, start_ns + r.duration_ns, stream,"
     " m.name AS model, j.job, s.step, r.stage, blocks, threads" FROM_JOBS
     " CROSS JOIN slice_rows s USING(run, job) CROSS JOIN kernel_rows r ON r.run = ?1 AND r.job = "
     "j.job"
     "  AND r.step = s.step AND r.stage BETWEEN first_stage AND first_stage + stages - 1"
     " LEFT JOIN profile_rows p ON p.run = ?1 AND p.model = j.model AND p.profile = s.profile"
     " LEFT JOIN stage_rows g ON g.content = p.content AND g.stage = r.stage" JOBS_IN_WINDOW
         IN_WINDOW("start_ns") " ORDER BY stream, 2"},
    // Blocks that start and end together on one SM are one span.
    {put_blocks,
     "SELECT name, start_ns, start_ns + duration_ns, sm, job, step, stage, count(*) AS "
     "blocks" FROM_JOBS " CROSS JOIN block_rows r USING(run, job)" JOBS_IN_WINDOW IN_WINDOW(
         "start_ns") " GROUP BY sm, start_ns, duration_ns, job, step, stage"
                     " ORDER BY sm, start_ns, duration_ns, job, step, stage"},
    {put_counter, "SELECT name, time_ns, 0, 0, value FROM counter_rows"
                  " WHERE run = ?1 AND time_ns >= ?2 AND time_ns < ?3 AND abs(value) < 9e999"},
};

static bool put_events(timeline *out, sf_log_level level, sf_error *error) {
    name_track(&out->json, JOBS, 0, "jobs");
    if (level >= SF_LOG_SLICES) name_track(&out->json, STREAMS, 0, "streams");
    if (level >= SF_LOG_BLOCKS) name_track(&out->json, SMS, 0, "SMs");
    name_track(&out->json, POLICY, 0, "policy");
    for (size_t i = 0; i < SF_COUNT(sources); i++) {
        out->lanes = 0;
        sf_query query = sf_query_open(out->database, sources[i].sql, out->values, error);
        while (sf_query_next(&query)) sources[i].put(out, &query);
        if (!sf_query_close(&query)) return false;
    }
    return true;
}

bool sf_export(FILE *file, sf_database *database, const sf_stored_run *run,
               const sf_time_range *window, sf_error *error) {
    timeline out = {sf_json_begin(file, false), database,
                    SF_VALUES(SF_INT(run->id), SF_INT(window->from_ns), SF_INT(window->until_ns))};
    sf_json_object(&out.json, NULL);
    sf_json_array(&out.json, "traceEvents");
    bool ok = put_events(&out, run->scope.level, error);
    sf_json_array_end(&out.json);
    sf_json_text(&out.json, "displayTimeUnit", "ns");
    sf_json_object_end(&out.json);
    return sf_json_end(&out.json, error) && ok;
}

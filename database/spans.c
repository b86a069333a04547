#include "database/spans.h"

#include "base/array.h"
#include "database/sql.h"
#include "database/window.h"

// Every query gives these columns. Later ones become fields.
enum { NAME, START, END, TRACK, GPU, FIELDS };

// clang-format off
#define SPAN(name, start, end, track) \
    "CREATE TEMP TABLE spans AS SELECT " name " AS span_name, " start " AS span_start, " \
    end " AS span_end, " track " AS span_track, coalesce(gpu_index, 0) AS span_gpu,"
#define FROM_JOBS " FROM job_rows j CROSS JOIN model_rows m USING(run, model)"
#define IN_WINDOW(start) " WHERE j.run = ?1" SF_BATCH_IN_WINDOW SF_ROW_IN_WINDOW(start)
#define ITS_BATCH " j.job - j.batch_lag AS batch, batch_jobs"
#define STEP_COUNTER(name, column) \
    " UNION ALL SELECT name || '" name "', start_ns, " column ", gpu_index" \
    " FROM step_rows CROSS JOIN model_rows USING(run, model) WHERE run = ?1"

// ?1 is the run, and ?2 and ?3 the window.
static const char *const queries[] = {
    [SF_EVENT_JOB] =
        SPAN("name", "arrival_ns", "arrival_ns + latency_ns", "job")
        " job, steps, wait_ns, CASE outcome WHEN 0 THEN 'done' WHEN 1 THEN 'dropped'"
        " WHEN 2 THEN 'rejected' ELSE 'failed' END AS outcome," ITS_BATCH
        ", prompt_tokens, cached_tokens, preemptions" FROM_JOBS
        " WHERE j.run = ?1 AND arrival_ns < ?3 AND arrival_ns + latency_ns >= ?2",
    [SF_EVENT_SLICE] =
        SPAN("m.name", "dispatch_ns", "dispatch_ns + duration_ns", "stream")
        " job, step, first_stage, stages, priority, dispatch_ns, job - r.batch_lag AS batch,"
        " batch_jobs, p.name AS partition"
        FROM_JOBS " CROSS JOIN slice_rows r USING(run, job)"
        " LEFT JOIN partition_rows p USING(run, partition)" IN_WINDOW("dispatch_ns")
        " ORDER BY span_gpu, stream, 3, 2",
    [SF_EVENT_KERNEL] =
        SPAN("coalesce(nullif(g.name, ''), m.name)", "start_ns", "start_ns + r.duration_ns", "stream")
        " m.name AS model, j.job, s.step, r.stage, blocks, threads," ITS_BATCH FROM_JOBS
        " CROSS JOIN slice_rows s USING(run, job)"
        " CROSS JOIN kernel_rows r ON r.run = ?1 AND r.job = j.job AND r.step = s.step"
        "  AND r.stage BETWEEN first_stage AND first_stage + stages - 1"
        " LEFT JOIN profile_rows p ON p.run = ?1 AND p.model = j.model AND p.profile = s.profile"
        " LEFT JOIN stage_rows g ON g.content = p.content AND g.stage = r.stage"
        IN_WINDOW("start_ns") " ORDER BY span_gpu, stream, 2",
    [SF_EVENT_BLOCK] =
        SPAN("name", "start_ns", "start_ns + duration_ns", "sm")
        " job, step, stage, count(*) AS blocks" FROM_JOBS
        " CROSS JOIN block_rows r USING(run, job)" IN_WINDOW("start_ns")
        " GROUP BY span_gpu, sm, start_ns, duration_ns, job, step, stage"
        " ORDER BY span_gpu, sm, start_ns, duration_ns, job, step, stage",
    [SF_EVENT_COUNTER] =
        SPAN("name", "time_ns", "time_ns", "0") " value FROM"
        " (SELECT name, time_ns, value, gpu_index FROM counter_rows WHERE run = ?1"
        STEP_COUNTER(" jobs in step", "jobs") STEP_COUNTER(" KV tokens", "kv_tokens") ")"
        " WHERE time_ns >= ?2 AND time_ns < ?3 AND abs(value) < 9e999",
};
// clang-format on

static sf_span_field field_of(const sf_query *row, int column) {
    const char *name = sqlite3_column_name(row->row, column);
    switch (sqlite3_column_type(row->row, column)) {
    case SQLITE_INTEGER:
        return (sf_span_field){name, SF_FIELD_INTEGER, .integer = sf_query_integer(row, column)};
    case SQLITE_FLOAT:
        return (sf_span_field){name, SF_FIELD_REAL,
                               .real = sqlite3_column_double(row->row, column)};
    default: return (sf_span_field){name, SF_FIELD_TEXT, .text = sf_query_text(row, column)};
    }
}

static void visit_row(const sf_query *row, sf_span_visitor *visit, void *context) {
    sf_logged_span span = {sf_query_text(row, NAME), sf_query_integer(row, START),
                           sf_query_integer(row, END), sf_query_integer(row, TRACK),
                           (int32_t)sf_query_integer(row, GPU)};
    int64_t columns = sf_min(sqlite3_column_count(row->row), FIELDS + SF_COUNT(span.fields));
    for (int i = FIELDS; i < columns; i++)
        if (!sf_query_is_null(row, i)) span.fields[span.field_count++] = field_of(row, i);
    visit(context, &span);
}

bool sf_spans_visit(sf_database *database, int64_t run, sf_event_kind kind,
                    const sf_time_range *window, sf_span_visitor *visit, void *context,
                    sf_error *error) {
    const sf_value *values =
        SF_VALUES(SF_INT(run), SF_INT(window->from_ns), SF_INT(window->until_ns));
    if (!sf_sql_run(database, "DROP TABLE IF EXISTS temp.spans", NULL, error) ||
        !sf_sql_run(database, queries[kind], values, error))
        return false;
    sf_query query = sf_query_open(database, "SELECT * FROM temp.spans", NULL, error);
    while (sf_query_next(&query)) visit_row(&query, visit, context);
    return sf_query_close(&query);
}

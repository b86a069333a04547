#include "database/jobs.h"

#include "base/array.h"
#include "database/sql.h"

// A reader keeps writers from committing, so it lets go after this many rows.
enum { ROWS_PER_LOCK = 1 << 16 };

typedef struct walk {
    sf_query query;
    const sf_stored_run *run;
    sf_job_visitor *visit;
    void *context;
    int64_t last_job, rows_left;
} walk;

enum {
    JOB,
    MODEL,
    OUTCOME,
    ARRIVAL,
    LATENCY,
    GPU_INDEX,
    STEPS,
    WAIT,
    REPLICA_WAIT,
    LATER_STEPS,
    ALLOWED,
    BATCH_LAG,
    BATCH_JOBS,
    BATCH_SIZE,
    SM_TIME,
    COLUMNS
};

static bool is_possible(const int64_t *row, const sf_stored_run *run) {
    return row[MODEL] >= 0 && row[MODEL] < run->model_count && row[ARRIVAL] >= 0 &&
           row[LATENCY] >= 0 && row[LATENCY] <= INT64_MAX - row[ARRIVAL];
}

static int64_t time_from(int64_t base_ns, int64_t offset_ns, sqlite3_value *stored) {
    bool absent = offset_ns == 0 && sqlite3_value_type(stored) == SQLITE_NULL;
    return absent ? SF_ABSENT : base_ns + offset_ns;
}

static void take_details(sf_job_row *job, const int64_t *row, sqlite3_value **values) {
    job->steps = row[STEPS];
    job->start_ns = time_from(job->arrival_ns, row[WAIT], values[WAIT]);
    job->first_step_ns = time_from(job->finish_ns, -row[LATER_STEPS], values[LATER_STEPS]);
    job->deadline_ns = time_from(job->arrival_ns, row[ALLOWED], values[ALLOWED]);
    job->replica_wait_ns = row[REPLICA_WAIT];
    if (row[BATCH_JOBS]) job->batch = job->job - row[BATCH_LAG];
    job->batch_jobs = (int32_t)row[BATCH_JOBS];
    job->batch_size = (int32_t)row[BATCH_SIZE];
    job->sm_ns = row[SM_TIME];
}

static bool visit_row(walk *at, int count, sqlite3_value **values) {
    int64_t row[COLUMNS] = {0};
    for (int i = 0; i < count && i < COLUMNS; i++) row[i] = sqlite3_value_int64(values[i]);
    if (!is_possible(row, at->run))
        return sf_bad_input(at->query.error, "%s: the database is corrupt at job %lld of run %lld",
                            at->query.database->path, (long long)row[JOB], (long long)at->run->id);
    sf_job_row job = {
        .job = row[JOB],
        .model = (int32_t)row[MODEL],
        .outcome = (sf_outcome)row[OUTCOME],
        .arrival_ns = row[ARRIVAL],
        .start_ns = SF_ABSENT,
        .first_step_ns = SF_ABSENT,
        .finish_ns = row[ARRIVAL] + row[LATENCY],
        .deadline_ns = SF_ABSENT,
        .source_row = SF_ABSENT,
        .batch = SF_ABSENT,
        .gpu_index = (int32_t)row[GPU_INDEX],
    };
    if (count == COLUMNS) take_details(&job, row, values);
    at->last_job = job.job;
    return at->visit(at->context, &job, at->query.error);
}

static void visit_stops(sqlite3_context *call, int count, sqlite3_value **values) {
    walk *at = sqlite3_user_data(call);
    at->query.ok = visit_row(at, count, values);
    sqlite3_result_int(call, !at->query.ok || --at->rows_left == 0);
}

// SQLite calls a function on each row much faster than it returns one. So the query's only result
// is a row at which to stop.
#define JOBS_SQL(details)                              \
    "SELECT 1 FROM job_rows WHERE run = ? AND job > ?" \
    " AND visit_stops(job, model, outcome, arrival_ns, latency_ns, gpu_index" details ")"

static bool visit_rows(sf_database *database, const char *sql, walk at, int64_t first_job,
                       sf_error *error) {
    if (sqlite3_create_function(database->connection, "visit_stops", -1,
                                SQLITE_UTF8 | SQLITE_DIRECTONLY, &at, visit_stops, NULL,
                                NULL) != SQLITE_OK)
        return sf_sql_fail(database, error);
    at.last_job = sf_max(first_job, 0) - 1;
    at.query = sf_query_open(database, sql, NULL, error);
    do {
        at.rows_left = ROWS_PER_LOCK;
        sf_query_bind(&at.query, SF_VALUES(SF_INT(at.run->id), SF_INT(at.last_job)));
    } while (sf_query_next(&at.query));
    return sf_query_close(&at.query);
}

bool sf_jobs_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                   sf_job_visitor *visit, void *context, sf_error *error) {
    const char *sql = JOBS_SQL(", steps, wait_ns, replica_wait_ns, later_steps_ns, allowed_ns,"
                               " batch_lag, batch_jobs, batch_size, sm_ns");
    return visit_rows(database, sql, (walk){.run = run, visit, context}, first_job, error);
}

bool sf_outcomes_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                       sf_job_visitor *visit, void *context, sf_error *error) {
    return visit_rows(database, JOBS_SQL(""), (walk){.run = run, visit, context}, first_job, error);
}

bool sf_job_span_read(sf_database *database, int64_t run, int64_t first_job, sf_job_span *span,
                      sf_error *error) {
#define ARRIVALS "SELECT arrival_ns FROM job_rows WHERE run = ? AND job >= ? ORDER BY job"
    const sf_value *values = SF_VALUES(SF_INT(run), SF_INT(first_job));
    return sf_sql_integer(database, ARRIVALS, values, &span->first_arrival_ns, error) &&
           sf_sql_integer(database, ARRIVALS " DESC", values, &span->last_arrival_ns, error);
}

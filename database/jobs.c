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
    STEPS,
    ARRIVAL,
    LATENCY,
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

static bool visit_row(walk *at, sqlite3_value **values) {
    int64_t row[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) row[i] = sqlite3_value_int64(values[i]);
    if (!is_possible(row, at->run))
        return sf_bad_input(at->query.error, "%s: the database is corrupt at job %lld of run %lld",
                            at->query.database->path, (long long)row[JOB], (long long)at->run->id);
    int64_t finish_ns = row[ARRIVAL] + row[LATENCY];
    sf_job_row job = {
        .job = row[JOB],
        .model = (int32_t)row[MODEL],
        .outcome = (sf_outcome)row[OUTCOME],
        .steps = row[STEPS],
        .arrival_ns = row[ARRIVAL],
        .start_ns = time_from(row[ARRIVAL], row[WAIT], values[WAIT]),
        .first_step_ns = time_from(finish_ns, -row[LATER_STEPS], values[LATER_STEPS]),
        .finish_ns = finish_ns,
        .deadline_ns = time_from(row[ARRIVAL], row[ALLOWED], values[ALLOWED]),
        .source_row = SF_ABSENT,
        .replica_wait_ns = row[REPLICA_WAIT],
        .batch = row[BATCH_JOBS] ? row[JOB] - row[BATCH_LAG] : SF_ABSENT,
        .batch_jobs = (int32_t)row[BATCH_JOBS],
        .batch_size = (int32_t)row[BATCH_SIZE],
        .sm_ns = row[SM_TIME],
    };
    at->last_job = job.job;
    return at->visit(at->context, &job, at->query.error);
}

static void visit_stops(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    walk *at = sqlite3_user_data(call);
    at->query.ok = visit_row(at, values);
    sqlite3_result_int(call, !at->query.ok || --at->rows_left == 0);
}

// SQLite calls a function on each row much faster than it returns one. So the query's only result
// is a row at which to stop.
bool sf_jobs_visit(sf_database *database, const sf_stored_run *run, int64_t first_job,
                   sf_job_visitor *visit, void *context, sf_error *error) {
    walk at = {
        .run = run, .visit = visit, .context = context, .last_job = sf_max(first_job, 0) - 1};
    if (sqlite3_create_function(database->connection, "visit_stops", COLUMNS,
                                SQLITE_UTF8 | SQLITE_DIRECTONLY, &at, visit_stops, NULL,
                                NULL) != SQLITE_OK)
        return sf_sql_fail(database, error);
    at.query =
        sf_query_open(database,
                      "SELECT 1 FROM job_rows WHERE run = ? AND job > ? AND visit_stops(job,"
                      " model, outcome, steps, arrival_ns, latency_ns, wait_ns, replica_wait_ns,"
                      " later_steps_ns, allowed_ns, batch_lag, batch_jobs, batch_size, sm_ns)",
                      NULL, error);
    do {
        at.rows_left = ROWS_PER_LOCK;
        sf_query_bind(&at.query, SF_VALUES(SF_INT(run->id), SF_INT(at.last_job)));
    } while (sf_query_next(&at.query));
    return sf_query_close(&at.query);
}

bool sf_job_span_read(sf_database *database, int64_t run, int64_t first_job, sf_job_span *span,
                      sf_error *error) {
#define ARRIVALS "SELECT arrival_ns FROM job_rows WHERE run = ? AND job >= ? ORDER BY job"
    const sf_value *values = SF_VALUES(SF_INT(run), SF_INT(first_job));
    return sf_sql_integer(database, ARRIVALS, values, &span->first_arrival_ns, error) &&
           sf_sql_integer(database, ARRIVALS " DESC", values, &span->last_arrival_ns, error);
}

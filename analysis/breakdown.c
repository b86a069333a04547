#include "analysis/breakdown.h"

#include "base/array.h"
#include "database/sql.h"

#define ITS_STAGES                                                               \
    " FROM kernel_rows k WHERE k.run = ?1 AND k.job = s.job AND k.step = s.step" \
    " AND stage >= first_stage AND stage < first_stage + stages"

// A slice whose stages were not timed counts as executing throughout.
static const char slices_sql[] =
    "SELECT job, model, arrival_ns, arrival_ns + latency_ns, dispatch_ns, dispatch_ns + "
    "duration_ns,"
    " coalesce((SELECT min(start_ns)" ITS_STAGES "), dispatch_ns),"
    " coalesce((SELECT max(start_ns + k.duration_ns)" ITS_STAGES "), dispatch_ns + duration_ns)"
    " FROM job_rows CROSS JOIN slice_rows s USING(run, job)"
    " WHERE run = ?1 AND job >= ?2 AND outcome = 0 AND model BETWEEN 0 AND ?5"
    " AND arrival_ns + wait_ns >= ?3 AND arrival_ns + latency_ns < ?4"
    " ORDER BY job, step, first_stage";

typedef struct walk {
    sf_breakdown *sum;
    int64_t job, now_ns, seen_ns, finish_ns;
} walk;

static void advance(walk *at, sf_part part, int64_t until_ns) {
    until_ns = sf_clamp(until_ns, at->now_ns, at->finish_ns);
    at->sum->total_ns[part] += (double)(until_ns - at->now_ns);
    at->now_ns = until_ns;
}

static void end_job(walk *at) {
    if (at->sum) advance(at, SF_NOTIFICATION, at->finish_ns);
}

static void add_slice(walk *at, const sf_query *row, sf_breakdown *by_model) {
    int64_t job = sf_query_integer(row, 0), dispatch_ns = sf_query_integer(row, 4);
    if (!at->sum || job != at->job) {
        end_job(at);
        *at = (walk){&by_model[sf_query_integer(row, 1)], job, .now_ns = sf_query_integer(row, 2),
                     .finish_ns = sf_query_integer(row, 3)};
        at->sum->jobs++;
    }
    advance(at, SF_NOTIFICATION, sf_min(at->seen_ns, dispatch_ns));
    advance(at, SF_WAITING, dispatch_ns);
    advance(at, SF_DISPATCH, sf_query_integer(row, 6));
    advance(at, SF_EXECUTION, sf_query_integer(row, 7));
    at->seen_ns = sf_query_integer(row, 5);
}

bool sf_break_down(sf_database *database, const sf_stored_run *run, sf_breakdown *by_model,
                   sf_error *error) {
    sf_query query =
        sf_query_open(database, slices_sql,
                      SF_VALUES(SF_INT(run->id), SF_INT(run->warmup), SF_INT(run->scope.from_ns),
                                SF_INT(run->scope.until_ns), SF_INT(run->model_count - 1)),
                      error);
    walk at = {0};
    while (sf_query_next(&query)) add_slice(&at, &query, by_model);
    end_job(&at);
    return sf_query_close(&query);
}

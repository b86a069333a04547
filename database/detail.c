#include "database/detail.h"

#include "database/sql.h"
#include "database/window.h"

bool sf_block_window(sf_database *database, int64_t run, int64_t from_ns, int64_t jobs,
                     sf_time_range *window, sf_error *error) {
    const char *sql =
        "SELECT min(start_ns), max(start_ns + duration_ns) FROM block_rows WHERE run = ?1"
        " AND job IN (SELECT job FROM job_rows j WHERE run = ?1 AND arrival_ns + latency_ns > ?2 "
        "AND EXISTS"
        "  (SELECT 1 FROM block_rows WHERE run = ?1 AND job = j.job) ORDER BY job LIMIT ?3)";
    const sf_value *values = SF_VALUES(SF_INT(run), SF_INT(from_ns), SF_INT(jobs));
    sf_query query = sf_query_open(database, sql, values, error);
    if (sf_query_next(&query))
        *window = (sf_time_range){sf_query_integer(&query, 0), sf_query_integer(&query, 1)};
    return sf_query_close(&query);
}

bool sf_blocks_visit(sf_database *database, const sf_stored_run *run, int32_t gpu_index,
                     const sf_time_range *window, sf_block_visitor *visit, void *context,
                     sf_error *error) {
    sf_query query =
        sf_query_open(database,
                      "SELECT model, job, sm, start_ns, start_ns + duration_ns"
                      " FROM job_rows CROSS JOIN block_rows r USING(run, job) WHERE run = ?1"
                      " AND ?5 IN (-1, coalesce(gpu_index, 0))"
                      " AND model BETWEEN 0 AND ?4" SF_BATCH_IN_WINDOW SF_ROW_IN_WINDOW("start_ns"),
                      SF_VALUES(SF_INT(run->id), SF_INT(window->from_ns), SF_INT(window->until_ns),
                                SF_INT(run->model_count - 1), SF_INT(gpu_index)),
                      error);
    while (sf_query_next(&query)) {
        sf_block_row block = {.job = sf_query_integer(&query, 1),
                              .sm = (int32_t)sf_query_integer(&query, 2),
                              .start_ns = sf_query_integer(&query, 3),
                              .end_ns = sf_query_integer(&query, 4)};
        query.ok = visit(context, (int32_t)sf_query_integer(&query, 0), &block, error);
    }
    return sf_query_close(&query);
}

#define ITS_STAGES                                                               \
    " FROM kernel_rows k WHERE k.run = ?1 AND k.job = s.job AND k.step = s.step" \
    " AND stage >= first_stage AND stage < first_stage + stages"

// A token model's jobs are left out: which steps each took part in is not logged.
static const char job_slices_sql[] =
    "WITH firsts AS MATERIALIZED (SELECT job - batch_lag AS batch, job AS first FROM job_rows f"
    "  WHERE run = ?1 AND batch_jobs > 1"
    "  AND EXISTS(SELECT 1 FROM slice_rows WHERE run = ?1 AND job = f.job))"
    " SELECT j.job, model, arrival_ns, arrival_ns + latency_ns, dispatch_ns,"
    " dispatch_ns + duration_ns, coalesce((SELECT min(start_ns)" ITS_STAGES "), dispatch_ns),"
    " coalesce((SELECT max(start_ns + k.duration_ns)" ITS_STAGES "), dispatch_ns + duration_ns)"
    " FROM job_rows j LEFT JOIN firsts ON batch = j.job - j.batch_lag"
    " CROSS JOIN slice_rows s ON s.run = ?1 AND s.job = coalesce(first, j.job)"
    " WHERE j.run = ?1 AND j.job >= ?2 AND outcome = 0 AND model BETWEEN 0 AND ?5"
    " AND arrival_ns + wait_ns >= ?3 AND arrival_ns + latency_ns < ?4"
    " AND prompt_tokens IS NULL ORDER BY j.job, step, first_stage";

bool sf_job_slices_visit(sf_database *database, const sf_stored_run *run,
                         sf_job_slice_visitor *visit, void *context, sf_error *error) {
    sf_query query =
        sf_query_open(database, job_slices_sql,
                      SF_VALUES(SF_INT(run->id), SF_INT(run->warmup), SF_INT(run->scope.from_ns),
                                SF_INT(run->scope.until_ns), SF_INT(run->model_count - 1)),
                      error);
    while (sf_query_next(&query))
        visit(context,
              &(sf_job_slice){sf_query_integer(&query, 0), (int32_t)sf_query_integer(&query, 1),
                              sf_query_integer(&query, 2), sf_query_integer(&query, 3),
                              sf_query_integer(&query, 4), sf_query_integer(&query, 5),
                              sf_query_integer(&query, 6), sf_query_integer(&query, 7)});
    return sf_query_close(&query);
}

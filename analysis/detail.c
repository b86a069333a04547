#include "analysis/detail.h"

#include "database/sql.h"

bool sf_block_window(sf_database *database, int64_t run, int64_t from_ns, int64_t jobs,
                     sf_time_range *window, sf_error *error) {
    const char *sql =
        "SELECT min(start_ns), max(start_ns + duration_ns) FROM block_rows WHERE run = ?1 AND job "
        "IN"
        " (SELECT job FROM job_rows j WHERE run = ?1 AND arrival_ns + latency_ns > ?2 AND EXISTS"
        "  (SELECT 1 FROM block_rows WHERE run = ?1 AND job = j.job) ORDER BY job LIMIT ?3)";
    const sf_value *values = SF_VALUES(SF_INT(run), SF_INT(from_ns), SF_INT(jobs));
    sf_query query = sf_query_open(database, sql, values, error);
    if (sf_query_next(&query))
        *window = (sf_time_range){sf_query_integer(&query, 0), sf_query_integer(&query, 1)};
    return sf_query_close(&query);
}

bool sf_blocks_visit(sf_database *database, const sf_stored_run *run, const sf_time_range *window,
                     sf_block_visitor *visit, void *context, sf_error *error) {
    sf_query query = sf_query_open(
        database,
        "SELECT model, job, sm, start_ns, start_ns + duration_ns"
        " FROM job_rows CROSS JOIN block_rows USING(run, job) WHERE run = ?1"
        " AND model BETWEEN 0 AND ?4 AND arrival_ns < ?3 AND arrival_ns + latency_ns >= ?2"
        " AND start_ns < ?3 AND start_ns + duration_ns >= ?2",
        SF_VALUES(SF_INT(run->id), SF_INT(window->from_ns), SF_INT(window->until_ns),
                  SF_INT(run->model_count - 1)),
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

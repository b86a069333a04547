#include "database/trim.h"

#include "base/array.h"
#include "database/sql.h"

#define TRIMMED " WHERE run = ?1 AND job < (SELECT trimmed_jobs FROM run_rows WHERE id = ?1)"

static const char *const trim_steps[] = {
    "UPDATE run_rows SET trimmed_jobs = trimmed_jobs + coalesce((SELECT"
    " (max(job) - trimmed_jobs) / 8 + 1 FROM job_rows WHERE run = ?1 AND job >= trimmed_jobs), 0)"
    " WHERE id = ?1",
    "DELETE FROM job_rows" TRIMMED,
    "DELETE FROM slice_rows" TRIMMED,
    "DELETE FROM kernel_rows" TRIMMED,
    "DELETE FROM block_rows" TRIMMED,
    "DELETE FROM stall_rows" TRIMMED,
    // The steps before the arrival of the oldest job that is left.
    "DELETE FROM step_rows WHERE run = ?1 AND batch < (SELECT batch FROM step_rows WHERE run = ?1"
    " AND start_ns >= (SELECT arrival_ns FROM job_rows WHERE run = ?1 ORDER BY job) ORDER BY "
    "batch)",
    "DELETE FROM counter_rows WHERE run = ?1 AND position <="
    " (7 * (SELECT min(position) FROM counter_rows WHERE run = ?1)"
    "  + (SELECT max(position) FROM counter_rows WHERE run = ?1)) / 8",
};

bool sf_used_bytes(sf_database *database, int64_t *bytes, sf_error *error) {
    return sf_sql_integer(database,
                          "SELECT (page_count - freelist_count) * page_size"
                          " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                          NULL, bytes, error);
}

bool sf_trim_run(sf_database *database, int64_t run, int64_t max_bytes, sf_error *error) {
    const sf_value *values = SF_VALUES(SF_INT(run));
    for (;;) {
        int64_t bytes, left;
        if (!sf_used_bytes(database, &bytes, error) ||
            !sf_sql_integer(database,
                            "SELECT EXISTS(SELECT 1 FROM job_rows WHERE run = ?1)"
                            " OR EXISTS(SELECT 1 FROM counter_rows WHERE run = ?1)",
                            values, &left, error))
            return false;
        if (bytes <= max_bytes || !left) return true;
        for (size_t i = 0; i < SF_COUNT(trim_steps); i++)
            if (!sf_sql_run(database, trim_steps[i], values, error)) return false;
    }
}

// Copies runs between databases. The source is attached, so its rows never leave SQLite.
#include "base/text.h"
#include "database/runs.h"
#include "database/schema.h"
#include "database/sql.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

// Several sources may be attached at once, each under a name of its own.
typedef struct copying {
    sf_database *target;
    char source[16];
} copying;

// A NULL `column` asks only for the table.
static bool has_column(const sf_database *target, const char *schema, const char *table,
                       const char *column) {
    return sqlite3_table_column_metadata(target->connection, schema, table, column, NULL, NULL,
                                         NULL, NULL, NULL) == SQLITE_OK;
}

// The columns after the first that both databases have, each with a comma before it.
static void append_columns(sqlite3_str *sql, const sf_query *source, const char *table) {
    for (int i = 1; i < sqlite3_column_count(source->row); i++) {
        const char *name = sqlite3_column_name(source->row, i);
        if (has_column(source->database, "main", table, name))
            sqlite3_str_appendf(sql, ", \"%w\"", name);
    }
}

// Copies the rows that `where` chooses, with the columns that the source's format has. `first` is
// the new value of the first column.
static bool copy_table(const copying *job, const char *table, const char *first, const char *where,
                       const sf_value *values, sf_error *error) {
    sf_database *target = job->target;
    if (!has_column(target, job->source, table, NULL)) return true;
    char all[64];
    snprintf(all, sizeof all, "SELECT * FROM %s.%s", job->source, table);
    sf_query source = sf_query_open(target, all, NULL, error);
    if (!source.ok) return sf_query_close(&source);
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "INSERT OR FAIL INTO main.%s(\"%w\"", table,
                        sqlite3_column_name(source.row, 0));
    append_columns(sql, &source, table);
    sqlite3_str_appendf(sql, ") SELECT %s", first);
    append_columns(sql, &source, table);
    sqlite3_str_appendf(sql, " FROM %s.%s WHERE %s", job->source, table, where);
    sf_query_close(&source);
    sf_query insertion = sf_query_build(target, sql, values, error);
    sf_query_next(&insertion);
    return sf_query_close(&insertion);
}

// ?1 is the run's id in the source, and ?2 its id in the target.
static bool copy_rows(const copying *job, int64_t from, int64_t *to, sf_error *error) {
    if (!copy_table(job, "run_rows", "NULL", "id = ?1", SF_VALUES(SF_INT(from)), error))
        return false;
    *to = sqlite3_last_insert_rowid(job->target->connection);
    const sf_value *ids = SF_VALUES(SF_INT(from), SF_INT(*to));
    for (const sf_schema_table *table = sf_schema_tables; table->name; table++)
        if (table->owner == SF_OF_RUN &&
            !copy_table(job, table->name, "?2", "run = ?1", ids, error))
            return false;
    char where[256];
    snprintf(where, sizeof where,
             "content IN (SELECT content FROM %s.profile_rows p WHERE run = ?1"
             " AND NOT EXISTS(SELECT 1 FROM main.stage_rows WHERE content = p.content))",
             job->source);
    return copy_table(job, "stage_rows", "content", where, ids, error);
}

// Capacities mean something only beside their objectives, so an experiment that has either keeps
// its own.
static bool copy_answers(const copying *job, const char *from, const char *to, sf_error *error) {
    const sf_value *names = SF_VALUES(SF_TEXT(from), SF_TEXT(to));
    int64_t present;
    bool ok = sf_sql_integer(job->target,
                             "SELECT 1 FROM main.objective_rows WHERE experiment = ?2 UNION ALL"
                             " SELECT 1 FROM main.capacity_rows WHERE experiment = ?2",
                             names, &present, error);
    for (const sf_schema_table *table = sf_schema_tables; ok && !present && table->name; table++)
        if (table->owner == SF_OF_EXPERIMENT)
            ok = copy_table(job, table->name, "?2", "experiment = ?1", names, error);
    return ok;
}

// Each database numbers its own experiments, so a sweep's shards may have different numbers. They
// have one key.
static bool copy_memberships(const copying *job, int64_t from, int64_t to, sf_error *error) {
    sf_database *target = job->target;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(
        sql,
        "SELECT coalesce((SELECT t.name FROM main.experiment_rows t WHERE t.key = s.key"
        "  AND s.name NOT GLOB '*[^0-9]*' AND s.name NOT IN"
        "  (SELECT name FROM main.experiment_rows WHERE key = s.key) ORDER BY t.latest), s.name),"
        " s.key, s.name FROM %s.experiment_rows s JOIN %s.member_rows ON experiment = s.name"
        " WHERE run = ?1 ORDER BY s.latest",
        job->source, job->source);
    sf_query query = sf_query_build(target, sql, SF_VALUES(SF_INT(from)), error);
    while (sf_query_next(&query)) {
        const char *name = sf_query_text(&query, 0);
        query.ok =
            sf_experiment_include(target, name, to, error) &&
            copy_answers(job, sf_query_text(&query, 2), name, error) &&
            (sf_query_is_null(&query, 1) ||
             sf_sql_run(target,
                        "UPDATE main.experiment_rows SET key = ?2 WHERE name = ?1 AND key IS NULL",
                        SF_VALUES(SF_TEXT(name), SF_INT(sf_query_integer(&query, 1))), error));
    }
    return sf_query_close(&query);
}

// Within a transaction.
static bool copy_run(const copying *job, int64_t from, sf_copy_result *result, sf_error *error) {
    char sql[384];
    snprintf(sql, sizeof sql,
             "SELECT min(t.id) FROM %s.run_rows s JOIN main.run_rows t"
             " USING(identity, digest, experiment, policy, execution, log, log_from_ns,"
             " finished) WHERE s.id = ?1 AND s.log_until_ns IS t.log_until_ns",
             job->source);
    int64_t to = 0;
    bool ok = sf_sql_integer(job->target, sql, SF_VALUES(SF_INT(from)), &to, error);
    bool present = to != 0;
    if (!ok || !(present || copy_rows(job, from, &to, error)) ||
        !copy_memberships(job, from, to, error))
        return false;
    result->present += present;
    result->copied += !present;
    result->last_run = to;
    return true;
}

// Unless a transaction is open, each run gets one of its own.
static bool copy_runs(const copying *job, bool with_partial, sf_copy_result *result,
                      sf_error *error) {
    sf_database *target = job->target;
    char sql[64];
    snprintf(sql, sizeof sql, "SELECT id, finished FROM %s.run_rows ORDER BY id", job->source);
    sf_run_ids ids = {0};
    sf_query query = sf_query_open(target, sql, NULL, error);
    while (sf_query_next(&query)) {
        if (with_partial || sf_query_integer(&query, 1))
            query.ok = sf_run_ids_add(&ids, sf_query_integer(&query, 0), error);
        else
            result->partial++;
    }
    bool ok = sf_query_close(&query), apart = sqlite3_get_autocommit(target->connection);
    for (size_t i = 0; ok && i < ids.count; i++) {
        sf_copy_result after = *result;
        ok = (!apart || sf_sql_begin(target, error)) && copy_run(job, ids.items[i], &after, error);
        if (apart) ok = sf_sql_end(target, ok, error);
        if (ok) *result = after;
    }
    free(ids.items);
    return ok;
}

static void detach(const copying *job) {
    sf_sql_run(job->target, "DETACH ?1", SF_VALUES(SF_TEXT(job->source)), &(sf_error){0});
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool sf_database_copy(sf_database *target, const char *source, bool with_partial,
                      sf_copy_result *result, sf_error *error) {
    *result = (sf_copy_result){0};
    if (is_same_file(target->path, source))
        return sf_sql_integer(target, "SELECT count(*) FROM run_rows WHERE finished", NULL,
                              &result->present, error);
    const copying job = {target, "source"};
    if (!sf_database_attach(target, source, job.source, error)) return false;
    // SQLite does not say which of the two files is at fault.
    char *path = target->path, *both = sf_format("%s, or %s", source, path);
    if (both) target->path = both;
    bool ok = copy_runs(&job, with_partial, result, error);
    target->path = path;
    free(both);
    detach(&job);
    return ok;
}

bool sf_database_copy_together(sf_database *target, char *const *sources, size_t count,
                               sf_copy_result *results, sf_error *error) {
    copying jobs[SF_MOST_COPIED_TOGETHER];
    size_t attached = 0;
    for (; attached < count; attached++) {
        jobs[attached].target = target;
        snprintf(jobs[attached].source, sizeof jobs->source, "source%d", (int)attached);
        results[attached] = (sf_copy_result){0};
        if (!sf_database_attach(target, sources[attached], jobs[attached].source, error)) break;
    }
    bool ok = attached == count && sf_sql_begin(target, error);
    for (size_t i = 0; ok && i < count; i++) ok = copy_runs(&jobs[i], false, &results[i], error);
    ok = sf_sql_end(target, ok, error);
    while (attached > 0) detach(&jobs[--attached]);
    return ok;
}

// Copies runs between databases. The source is attached, so its rows never leave SQLite.
#include "base/text.h"
#include "database/runs.h"
#include "database/schema.h"
#include "database/sql.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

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
static bool copy_table(sf_database *target, const char *table, const char *first, const char *where,
                       const sf_value *values, sf_error *error) {
    if (!has_column(target, "source", table, NULL)) return true;
    char all[64];
    snprintf(all, sizeof all, "SELECT * FROM source.%s", table);
    sf_query source = sf_query_open(target, all, NULL, error);
    if (!source.ok) return sf_query_close(&source);
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "INSERT OR FAIL INTO main.%s(\"%w\"", table,
                        sqlite3_column_name(source.row, 0));
    append_columns(sql, &source, table);
    sqlite3_str_appendf(sql, ") SELECT %s", first);
    append_columns(sql, &source, table);
    sqlite3_str_appendf(sql, " FROM source.%s WHERE %s", table, where);
    sf_query_close(&source);
    sf_query insertion = sf_query_build(target, sql, values, error);
    sf_query_next(&insertion);
    return sf_query_close(&insertion);
}

// ?1 is the run's id in the source, and ?2 its id in the target.
static bool copy_rows(sf_database *target, int64_t from, int64_t *to, sf_error *error) {
    if (!copy_table(target, "run_rows", "NULL", "id = ?1", SF_VALUES(SF_INT(from)), error))
        return false;
    *to = sqlite3_last_insert_rowid(target->connection);
    const sf_value *ids = SF_VALUES(SF_INT(from), SF_INT(*to));
    for (const sf_schema_table *table = sf_schema_tables; table->name; table++)
        if (table->owner == SF_OF_RUN &&
            !copy_table(target, table->name, "?2", "run = ?1", ids, error))
            return false;
    return copy_table(target, "stage_rows", "content",
                      "content IN (SELECT content FROM source.profile_rows p WHERE run = ?1"
                      " AND NOT EXISTS(SELECT 1 FROM main.stage_rows WHERE content = p.content))",
                      ids, error);
}

// Capacities mean something only beside their objectives, so an experiment that has either keeps
// its own.
static bool copy_answers(sf_database *target, const char *from, const char *to, sf_error *error) {
    const sf_value *names = SF_VALUES(SF_TEXT(from), SF_TEXT(to));
    int64_t present;
    bool ok = sf_sql_integer(target,
                             "SELECT 1 FROM main.objective_rows WHERE experiment = ?2 UNION ALL"
                             " SELECT 1 FROM main.capacity_rows WHERE experiment = ?2",
                             names, &present, error);
    for (const sf_schema_table *table = sf_schema_tables; ok && !present && table->name; table++)
        if (table->owner == SF_OF_EXPERIMENT)
            ok = copy_table(target, table->name, "?2", "experiment = ?1", names, error);
    return ok;
}

// Each database numbers its own experiments, so a sweep's shards may have different numbers. They
// have one key.
static const char memberships_sql[] =
    "SELECT coalesce((SELECT t.name FROM main.experiment_rows t WHERE t.key = s.key"
    "  AND s.name NOT GLOB '*[^0-9]*' AND s.name NOT IN"
    "  (SELECT name FROM main.experiment_rows WHERE key = s.key) ORDER BY t.latest), s.name), "
    "s.key,"
    " s.name FROM source.experiment_rows s JOIN source.member_rows ON experiment = s.name"
    " WHERE run = ?1 ORDER BY s.latest";

static bool copy_memberships(sf_database *target, int64_t from, int64_t to, sf_error *error) {
    sf_query query = sf_query_open(target, memberships_sql, SF_VALUES(SF_INT(from)), error);
    while (sf_query_next(&query)) {
        const char *name = sf_query_text(&query, 0);
        query.ok =
            sf_experiment_include(target, name, to, error) &&
            copy_answers(target, sf_query_text(&query, 2), name, error) &&
            (sf_query_is_null(&query, 1) ||
             sf_sql_run(target,
                        "UPDATE main.experiment_rows SET key = ?2 WHERE name = ?1 AND key IS NULL",
                        SF_VALUES(SF_TEXT(name), SF_INT(sf_query_integer(&query, 1))), error));
    }
    return sf_query_close(&query);
}

static bool copy_run(sf_database *target, int64_t from, sf_copy_result *result, sf_error *error) {
    int64_t to = 0;
    bool ok =
        sf_sql_begin(target, error) &&
        sf_sql_integer(target,
                       "SELECT min(t.id) FROM source.run_rows s JOIN main.run_rows t"
                       " USING(identity, digest, experiment, policy, execution, log, log_from_ns,"
                       " finished) WHERE s.id = ?1 AND s.log_until_ns IS t.log_until_ns",
                       SF_VALUES(SF_INT(from)), &to, error);
    bool present = to != 0;
    ok = ok && (present || copy_rows(target, from, &to, error)) &&
         copy_memberships(target, from, to, error);
    if (!sf_sql_end(target, ok, error)) return false;
    result->present += present;
    result->copied += !present;
    result->last_run = to;
    return true;
}

static bool copy_runs(sf_database *target, bool with_partial, sf_copy_result *result,
                      sf_error *error) {
    sf_run_ids ids = {0};
    sf_query query =
        sf_query_open(target, "SELECT id, finished FROM source.run_rows ORDER BY id", NULL, error);
    while (sf_query_next(&query)) {
        if (with_partial || sf_query_integer(&query, 1))
            query.ok = sf_run_ids_add(&ids, sf_query_integer(&query, 0), error);
        else
            result->partial++;
    }
    bool ok = sf_query_close(&query);
    for (size_t i = 0; ok && i < ids.count; i++) ok = copy_run(target, ids.items[i], result, error);
    free(ids.items);
    return ok;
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
    if (!sf_database_attach(target, source, error)) return false;
    // SQLite does not say which of the two files is at fault.
    char *path = target->path, *both = sf_format("%s, or %s", source, path);
    if (both) target->path = both;
    bool ok = copy_runs(target, with_partial, result, error);
    target->path = path;
    free(both);
    sqlite3_exec(target->connection, "DETACH source", NULL, NULL, NULL);
    return ok;
}

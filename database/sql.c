#include "database/sql.h"

#include "base/array.h"
#include "base/units.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool fail_on_disk(const sf_database *database, int code, sf_error *error) {
    // SQLite does not note the reason of a write that fails during a commit.
    int number = sqlite3_system_errno(database->connection);
    if (number == 0) number = errno;
    if (code == SQLITE_FULL || number == ENOSPC || number == EDQUOT || number == EFBIG)
        return sf_fail(error, "the disk is full, or the file may not grow; finished runs are safe. "
                              "Free some space, log less with --log, or choose another --db");
    return sf_fail(error, "%s (%s)", sqlite3_errmsg(database->connection), strerror(number));
}

bool sf_sql_lacks_locks(const sf_database *database) {
    int code = sqlite3_extended_errcode(database->connection);
    return database->lacks_locks || code == SQLITE_IOERR_LOCK || code == SQLITE_IOERR_RDLOCK ||
           code == SQLITE_IOERR_CHECKRESERVEDLOCK;
}

bool sf_sql_needs_recovery(const sf_database *database) {
    return sqlite3_extended_errcode(database->connection) == SQLITE_READONLY_ROLLBACK;
}

static bool explain(const sf_database *database, sf_error *error) {
    if (sf_sql_lacks_locks(database))
        return sf_fail(
            error,
            "its file system does not support locks; write to a local disk with --db "
            "and copy the file afterwards, or have it mounted with locks (`flock` on Lustre)");
    // A writer would have rolled the journal back, had the file not been read-only.
    if (sf_sql_needs_recovery(database) && database->mode == SF_DATABASE_READ)
        return sf_fail(
            error,
            "a writer was stopped halfway through a commit; finished runs are safe, so try again");
    int code = sqlite3_errcode(database->connection) & 0xff;
    switch (code) {
    case SQLITE_NOMEM: return sf_no_memory(error);
    case SQLITE_NOTADB:
        return sf_bad_input(error, "not a run database, nor any SQLite file; choose another file");
    case SQLITE_CORRUPT:
        return sf_bad_input(error, "the database is corrupt; restore a copy, salvage it with "
                                   "sqlite3's .recover, or choose another file");
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return sf_fail(error,
                       "locked by another process for %s; let that one end, choose another file, "
                       "or set SOFRITO_LOCK_WAIT to wait longer",
                       sf_duration_text(database->lock_wait_ns).text);
    case SQLITE_READONLY:
    case SQLITE_PERM:
        return sf_fail(error, "the file or its folder is read-only; choose another place");
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: return fail_on_disk(database, code, error);
    default: return sf_fail(error, "%s", sqlite3_errmsg(database->connection));
    }
}

bool sf_sql_fail(sf_database *database, sf_error *error) {
    database->locked =
        (sqlite3_errcode(database->connection) & 0xff) == SQLITE_BUSY && !database->lacks_locks;
    explain(database, error);
    return sf_fail_at(error, "%s", database->path);
}

static void check(sf_query *query, int code) {
    if (code != SQLITE_OK) query->ok = sf_sql_fail(query->database, query->error);
}

// Where locks do not reach other machines, a commit that is under way there looks like one that was
// cut off. It soon ends. `since_ns` starts from 0.
static bool waits_for_commit(const sf_database *database, int64_t *since_ns) {
    if (!sf_sql_needs_recovery(database)) return false;
    if (*since_ns == 0) *since_ns = sf_clock_ns();
    usleep(500);
    return sf_clock_ns() - *since_ns < sf_min(database->lock_wait_ns, 3 * SF_SECOND);
}

sf_query sf_query_open(sf_database *database, const char *sql, const sf_value *values,
                       sf_error *error) {
    sf_query query = {.database = database, .error = error, .ok = true};
    int64_t since_ns = 0;
    int code;
    do code = sqlite3_prepare_v2(database->connection, sql, -1, &query.row, NULL);
    while (code != SQLITE_OK && waits_for_commit(database, &since_ns));
    check(&query, code);
    sf_query_bind(&query, values);
    return query;
}

sf_query sf_query_build(sf_database *database, sqlite3_str *sql, const sf_value *values,
                        sf_error *error) {
    char *text = sqlite3_str_finish(sql);
    if (!text) return (sf_query){.database = database, .error = error, .ok = sf_no_memory(error)};
    sf_query query = sf_query_open(database, text, values, error);
    sqlite3_free(text);
    return query;
}

static int bind_value(sqlite3_stmt *row, int index, const sf_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(row, index, value->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(row, index, value->real);
    case SQLITE_TEXT: return sqlite3_bind_text(row, index, value->text, -1, SQLITE_STATIC);
    default: return sqlite3_bind_null(row, index);
    }
}

void sf_query_bind(sf_query *query, const sf_value *values) {
    sqlite3_reset(query->row);
    // A statement need not use the last values.
    int wanted = sqlite3_bind_parameter_count(query->row);
    for (int i = 0; query->ok && values && i < wanted && values[i].type; i++)
        check(query, bind_value(query->row, i + 1, &values[i]));
}

bool sf_query_next(sf_query *query) {
    if (!query->ok) return false;
    int64_t since_ns = 0;
    int code;
    do code = sqlite3_step(query->row);
    while (code == SQLITE_READONLY && waits_for_commit(query->database, &since_ns));
    if (code != SQLITE_ROW && code != SQLITE_DONE) check(query, code);
    return code == SQLITE_ROW;
}

const char *sf_query_text(const sf_query *query, int column) {
    const unsigned char *text = sqlite3_column_text(query->row, column);
    return text ? (const char *)text : "";
}

char *sf_query_copy(sf_query *query, int column) {
    if (sf_query_is_null(query, column)) return NULL;
    char *copy = strdup(sf_query_text(query, column));
    if (!copy) query->ok = sf_no_memory(query->error);
    return copy;
}

bool sf_query_close(sf_query *query) {
    sqlite3_finalize(query->row);
    query->row = NULL;
    return query->ok;
}

bool sf_sql_run(sf_database *database, const char *sql, const sf_value *values, sf_error *error) {
    sf_query query = sf_query_open(database, sql, values, error);
    while (sf_query_next(&query)) continue;
    return sf_query_close(&query);
}

sf_query sf_insertion_open(sf_database *database, const char *into, sf_error *error) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "INSERT INTO %s VALUES(?", into);
    for (const char *at = into; (at = strchr(at, ',')); at++) sqlite3_str_appendall(sql, ", ?");
    sqlite3_str_appendall(sql, ")");
    return sf_query_build(database, sql, NULL, error);
}

bool sf_sql_insert(sf_database *database, const char *into, const sf_value *values,
                   sf_error *error) {
    sf_query query = sf_insertion_open(database, into, error);
    sf_query_bind(&query, values);
    sf_query_next(&query);
    return sf_query_close(&query);
}

bool sf_sql_script(sf_database *database, sqlite3_str *script, sf_error *error) {
    char *sql = sqlite3_str_finish(script);
    if (!sql) return sf_no_memory(error);
    bool ok = sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
              sf_sql_fail(database, error);
    sqlite3_free(sql);
    return ok;
}

bool sf_sql_integer(sf_database *database, const char *sql, const sf_value *values, int64_t *result,
                    sf_error *error) {
    sf_query query = sf_query_open(database, sql, values, error);
    *result = sf_query_next(&query) ? sf_query_integer(&query, 0) : 0;
    return sf_query_close(&query);
}

bool sf_sql_begin(sf_database *database, sf_error *error) {
    // BEGIN IMMEDIATE would lock attached databases too.
    bool ok = sf_sql_run(database, "BEGIN", NULL, error) &&
              sf_sql_run(database, "DELETE FROM main.run_rows WHERE 0", NULL, error);
    return ok || sf_sql_end(database, false, error);
}

bool sf_sql_end(sf_database *database, bool ok, sf_error *error) {
    if (ok && sf_sql_run(database, "COMMIT", NULL, error)) return true;
    sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

// A database is written through a rollback journal. A write-ahead log would need memory shared by
// all who open the file, which the machines on a shared file system do not have.
#include "database/database.h"

#include "base/text.h"
#include "base/units.h"
#include "database/snapshot.h"
#include "database/sql.h"
#include "database/upgrade.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Polls often, since another writer frees the lock only briefly between its batches.
static int wait_for_lock(void *context, int attempts) {
    sf_database *database = context;
    // SQLite takes this for a lock that someone holds.
    if (errno == ENOLCK) {
        database->lacks_locks = true;
        return 0;
    }
    if (attempts == 0) database->waiting_since_ns = sf_clock_ns();
    if (sf_clock_ns() - database->waiting_since_ns >= database->lock_wait_ns) return 0;
    usleep(500);
    return 1;
}

static bool read_lock_wait(sf_database *database, sf_error *error) {
    const char *text = getenv("SOFRITO_LOCK_WAIT");
    return sf_parse_duration(text && *text ? text : "30s", &database->lock_wait_ns, error) ||
           sf_fail_at(error, "SOFRITO_LOCK_WAIT");
}

// SQLite says only "unable to open database file".
static bool check_path(const char *path, sf_database_mode mode, sf_error *error) {
    if (!*path) return sf_bad_input(error, "the database's name is empty");
    struct stat status;
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode))
            return sf_bad_input(error, "%s: not a file; name a run database", path);
        return access(path, R_OK) == 0 || sf_fail(error, "%s: %s", path, strerror(errno));
    }
    if (mode == SF_DATABASE_READ || errno != ENOENT)
        return sf_bad_input(error, "%s: %s", path, strerror(errno));
    char *folder = sf_path_beside(path, ".");
    if (!folder) return sf_no_memory(error);
    int number = access(folder, W_OK) == 0 ? 0 : errno;
    free(folder);
    if (number == ENOENT) return sf_bad_input(error, "%s: its folder does not exist", path);
    return !number || sf_fail(error, "%s: its folder is read-only; choose another place", path);
}

// `path` in a form that SQLite cannot take for ":memory:", nor any part of for a parameter. The
// caller frees it with sqlite3_free.
static char *uri_of(const char *path, const char *mode) {
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, path[0] == '/' ? "file:" : "file:./");
    for (; *path; path++) sqlite3_str_appendf(uri, "%%%02X", (unsigned char)*path);
    sqlite3_str_appendf(uri, "?mode=%s", mode);
    return sqlite3_str_finish(uri);
}

static bool open_file(sf_database *database, const char *path, const char *mode, sf_error *error) {
    char *uri = uri_of(path, mode);
    if (!uri) return sf_no_memory(error);
    sqlite3_close(database->connection);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(uri, &database->connection, flags, NULL);
    sqlite3_free(uri);
    if (code != SQLITE_OK) return sf_sql_fail(database, error);
    sqlite3_busy_handler(database->connection, wait_for_lock, database);
    return true;
}

// Leaves `format` 0 if the database is empty.
static bool check_format(sf_database *database, sf_error *error) {
    sf_query query = sf_query_open(database,
                                   "SELECT application_id, user_version,"
                                   " (SELECT count(*) FROM sqlite_master)"
                                   " FROM pragma_application_id, pragma_user_version",
                                   NULL, error);
    int64_t found[3] = {0};
    if (sf_query_next(&query))
        for (int i = 0; i < 3; i++) found[i] = sf_query_integer(&query, i);
    if (!sf_query_close(&query)) return false;
    int64_t application = found[0], format = found[1], tables = found[2];
    if (application == 0 && format == 0 && tables == 0) return true;
    if (application != SF_DATABASE_APPLICATION || format < 1)
        return sf_bad_input(error,
                            "%s: not a run database, but another program's SQLite file; "
                            "choose another file",
                            database->path);
    if (format > SF_DATABASE_FORMAT)
        return sf_bad_input(error,
                            "%s: has format %lld, which is newer than this Sofrito's format %d; "
                            "upgrade Sofrito, or choose another file",
                            database->path, (long long)format, SF_DATABASE_FORMAT);
    database->format = (int)format;
    return true;
}

// Another process may do it first.
static bool upgrade(sf_database *database, sf_error *error) {
    bool ok = sf_sql_run(database, "BEGIN IMMEDIATE", NULL, error) &&
              check_format(database, error) &&
              (database->format == SF_DATABASE_FORMAT ||
               sf_upgrade_file(database, database->format, error));
    if (!sf_sql_end(database, ok, error)) return false;
    database->format = SF_DATABASE_FORMAT;
    return true;
}

// Folds in the write-ahead log that a writer of format 1 may have left. SQLite refuses, without
// waiting, while another process has such a file open.
static bool use_rollback_journal(sf_database *database, sf_error *error) {
    int64_t start_ns = sf_clock_ns();
    while (!sf_sql_run(database, "PRAGMA journal_mode=DELETE", NULL, error)) {
        if (!database->locked || sf_clock_ns() - start_ns >= database->lock_wait_ns) return false;
        usleep(1000);
    }
    return true;
}

static bool open_to_write(sf_database *database, bool scratch, sf_error *error) {
    return open_file(database, database->path, "rwc", error) && check_format(database, error) &&
           sf_sql_run(database, scratch ? "PRAGMA synchronous=OFF" : "PRAGMA synchronous=NORMAL",
                      NULL, error) &&
           use_rollback_journal(database, error) &&
           (database->format == SF_DATABASE_FORMAT || upgrade(database, error)) &&
           sf_sql_run(database, "PRAGMA cache_size=-16384", NULL, error);
}

// Even a read-only connection makes and changes files beside such a database. SQLite's own
// descriptor is used, since closing another would drop this process's locks on the file.
static bool has_write_ahead_log(const sf_database *database) {
    enum { VERSION_OFFSET = 19, WAL_VERSION = 2 };
    sqlite3_file *file = NULL;
    unsigned char version = 0;
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file && file->pMethods) file->pMethods->xRead(file, &version, 1, VERSION_OFFSET);
    return version == WAL_VERSION;
}

static bool open_snapshot(sf_database *database, sf_error *error) {
    // A journal lies beside the file itself, not beside a link to it.
    database->snapshot = sf_snapshot_take(sqlite3_db_filename(database->connection, "main"),
                                          database->lock_wait_ns, error);
    if (!database->snapshot) return sf_fail_at(error, "%s", database->path);
    database->lacks_locks = false;
    return open_file(database, database->snapshot, "rw", error) &&
           sf_sql_run(database, "PRAGMA synchronous=OFF", NULL, error) &&
           use_rollback_journal(database, error);
}

// Leaves the connection on the file itself if that can be read without a write, else on a snapshot.
static bool find_readable(sf_database *database, sf_error *error) {
    if (!open_file(database, database->path, "ro", error)) return false;
    if (has_write_ahead_log(database)) return open_snapshot(database, error);
    if (sqlite3_exec(database->connection, "PRAGMA user_version", NULL, NULL, NULL) == SQLITE_OK)
        return true;
    return sf_sql_lacks_locks(database) || sf_sql_needs_recovery(database)
               ? open_snapshot(database, error)
               : sf_sql_fail(database, error);
}

static bool take_format(sf_database *database, sf_error *error) {
    if (!check_format(database, error)) return false;
    if (database->format == 0)
        return sf_bad_input(error, "%s: the file is empty, and holds no runs", database->path);
    return sf_upgrade_connection(database, database->format, error);
}

static bool open_to_read(sf_database *database, sf_error *error) {
    return find_readable(database, error) && sf_sql_run(database, "BEGIN", NULL, error) &&
           sf_sql_end(database, take_format(database, error), error);
}

static sf_database *open_database(const char *path, sf_database_mode mode, sf_error *error) {
    if (!check_path(path, mode, error)) return NULL;
    sf_database *database = calloc(1, sizeof *database);
    if (database) *database = (sf_database){.path = strdup(path), .mode = mode};
    bool ok = (database && database->path) || sf_no_memory(error);
    if (ok && read_lock_wait(database, error) &&
        (mode == SF_DATABASE_READ ? open_to_read(database, error)
                                  : open_to_write(database, mode == SF_DATABASE_SCRATCH, error)))
        return database;
    sf_database_close(database);
    return NULL;
}

sf_database *sf_database_open(const char *path, sf_database_mode mode, sf_error *error) {
    sf_database *database = open_database(path, mode, error);
    if (!database) return NULL;
    // Now, so that a kill leaves none behind.
    sf_snapshot_discard(database->snapshot);
    database->snapshot = NULL;
    return database;
}

bool sf_database_attach(sf_database *database, const char *path, const char *name,
                        sf_error *error) {
    sf_database *source = open_database(path, SF_DATABASE_READ, error);
    if (!source) return false;
    char *uri = uri_of(source->snapshot ? source->snapshot : path, "ro");
    bool ok =
        uri ? sf_sql_run(database, "ATTACH ?1 AS ?2", SF_VALUES(SF_TEXT(uri), SF_TEXT(name)), error)
            : sf_no_memory(error);
    sqlite3_free(uri);
    sf_database_close(source);
    return ok;
}

const char *sf_database_path(const sf_database *database) {
    return database->path;
}

void sf_database_close(sf_database *database) {
    if (!database) return;
    sqlite3_close(database->connection);
    sf_snapshot_discard(database->snapshot);
    free(database->path);
    free(database);
}

bool sf_database_find(sf_database *database, uint64_t identity, int64_t *run, sf_error *error) {
    return sf_sql_integer(database, "SELECT min(id) FROM run_rows WHERE identity = ?1 AND finished",
                          SF_VALUES(SF_INT(identity)), run, error);
}

bool sf_database_set_failure(sf_database *database, int64_t run, const char *failure,
                             sf_error *error) {
    return sf_sql_run(database, "UPDATE run_rows SET failure = ?2 WHERE id = ?1 AND NOT finished",
                      SF_VALUES(SF_INT(run), SF_TEXT(failure)), error);
}

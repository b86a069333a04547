// A database keeps a write-ahead log while it is written, so that readers never wait. The last
// process to close it folds the log back in, which leaves one file that opens from any folder.
#include "database/database.h"

#include "base/text.h"
#include "base/units.h"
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

// Readers ask for write access too, to recover what a killed writer left. SQLite does without it
// where the file is read-only.
static bool open_connection(sf_database *database, sf_database_mode mode, sf_error *error) {
    char *name = sf_sql_file_name(database->path);
    if (!name) return sf_no_memory(error);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                (mode == SF_DATABASE_READ ? 0 : SQLITE_OPEN_CREATE);
    int code = sqlite3_open_v2(name, &database->connection, flags, NULL);
    free(name);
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

// SQLite may refuse the switch without waiting, if another process is switching too. The read
// that follows takes the lock that keeps others from switching back.
static bool start_write_ahead_log(sf_database *database, sf_error *error) {
    const char *sql = "PRAGMA journal_mode=WAL; SELECT 1 FROM run_rows LIMIT 1";
    int64_t start_ns = sf_clock_ns();
    int code;
    while ((code = sqlite3_exec(database->connection, sql, NULL, NULL, NULL)) == SQLITE_BUSY &&
           sf_clock_ns() - start_ns < database->lock_wait_ns)
        usleep(1000);
    if (code != SQLITE_OK) return sf_sql_fail(database, error);
    return sf_sql_run(database, "PRAGMA synchronous=NORMAL", NULL, error) &&
           sf_sql_run(database, "PRAGMA journal_size_limit=8388608", NULL, error);
}

static bool prepare(sf_database *database, sf_database_mode mode, sf_error *error) {
    if (!check_format(database, error)) return false;
    if (mode == SF_DATABASE_READ)
        return database->format ? sf_upgrade_connection(database, database->format, error)
                                : sf_bad_input(error, "%s: the file is empty, and holds no runs",
                                               database->path);
    bool scratch = mode == SF_DATABASE_SCRATCH;
    if (scratch && !sf_sql_run(database, "PRAGMA synchronous=OFF", NULL, error)) return false;
    return (database->format == SF_DATABASE_FORMAT || upgrade(database, error)) &&
           sf_sql_run(database, "PRAGMA cache_size=-16384", NULL, error) &&
           (scratch || start_write_ahead_log(database, error));
}

sf_database *sf_database_open(const char *path, sf_database_mode mode, sf_error *error) {
    if (!check_path(path, mode, error)) return NULL;
    sf_database *database = calloc(1, sizeof *database);
    if (database) database->path = strdup(path);
    bool ok = (database && database->path) || sf_no_memory(error);
    if (ok && read_lock_wait(database, error) && open_connection(database, mode, error) &&
        prepare(database, mode, error))
        return database;
    sf_database_close(database);
    return NULL;
}

const char *sf_database_path(const sf_database *database) {
    return database->path;
}

void sf_database_close(sf_database *database) {
    if (!database) return;
    // This fails, harmlessly, while another process has the file open.
    database->lock_wait_ns = 0;
    if (database->format)
        sqlite3_exec(database->connection, "PRAGMA journal_mode=DELETE", NULL, NULL, NULL);
    sqlite3_close(database->connection);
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

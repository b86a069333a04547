// SQL on a run database. Values are always bound, so text stays text.
#ifndef SF_DATABASE_SQL_H
#define SF_DATABASE_SQL_H

#include "database/database.h"

#include <sqlite3.h>

struct sf_database {
    sqlite3 *connection;
    char *path;
    sf_database_mode mode;
    char *snapshot; // the path of what is read in its place, while it is being opened
    int64_t lock_wait_ns, waiting_since_ns;
    int format;       // the file's; 0 until it is known to be a run database
    bool locked;      // the last failure was a lock that another holds
    bool lacks_locks; // the file system refused one
};

// Whether the connection's last error came from a file system that has no locks.
bool sf_sql_lacks_locks(const sf_database *database);

// Whether it came from a journal that seems to have no writer, which a reader may not roll back.
bool sf_sql_needs_recovery(const sf_database *database);

// Explains the connection's last error, and gives false.
bool sf_sql_fail(sf_database *database, sf_error *error);

// The value of ?1, ?2 and so on. NULL text and NAN are stored as NULL.
typedef struct sf_value {
    int type;
    int64_t integer;
    double real;
    const char *text; // outlives the query
} sf_value;

#define SF_INT(value) ((sf_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SF_REAL(value) ((sf_value){.type = SQLITE_FLOAT, .real = (value)})
#define SF_TEXT(value) ((sf_value){.type = SQLITE_TEXT, .text = (value)})
#define SF_NULL ((sf_value){.type = SQLITE_NULL})
#define SF_VALUES(...) ((const sf_value[]){__VA_ARGS__, {0}})

// After a failure a query does nothing, and closing it gives false.
typedef struct sf_query {
    sf_database *database;
    sqlite3_stmt *row;
    sf_error *error;
    bool ok; // a caller that fills `error` may clear it
} sf_query;

// `values` is SF_VALUES(...) or NULL.
sf_query sf_query_open(sf_database *database, const char *sql, const sf_value *values,
                       sf_error *error);

// The same for `sql`, which it frees.
sf_query sf_query_build(sf_database *database, sqlite3_str *sql, const sf_value *values,
                        sf_error *error);

// Starts the query again.
void sf_query_bind(sf_query *query, const sf_value *values);

// False after the last row.
bool sf_query_next(sf_query *query);

static inline int64_t sf_query_integer(const sf_query *query, int column) {
    return sqlite3_column_int64(query->row, column);
}

static inline bool sf_query_is_null(const sf_query *query, int column) {
    return sqlite3_column_type(query->row, column) == SQLITE_NULL;
}

// "" for NULL. Valid until the next row.
const char *sf_query_text(const sf_query *query, int column);

// The caller frees it. NULL for NULL.
char *sf_query_copy(sf_query *query, int column);

bool sf_query_close(sf_query *query);

// Runs one statement.
bool sf_sql_run(sf_database *database, const char *sql, const sf_value *values, sf_error *error);

// An INSERT into "table(column, ...)", with a value to bind for each column. It names its columns,
// so it outlives the table's growth.
sf_query sf_insertion_open(sf_database *database, const char *into, sf_error *error);

// Inserts one row in that way.
bool sf_sql_insert(sf_database *database, const char *into, const sf_value *values,
                   sf_error *error);

// Runs the statements of `script`, which holds no user's text, and frees it.
bool sf_sql_script(sf_database *database, sqlite3_str *script, sf_error *error);

// Gives the first value of the first row; 0 if there is none.
bool sf_sql_integer(sf_database *database, const char *sql, const sf_value *values, int64_t *result,
                    sf_error *error);

// Starts a transaction, and waits for the right to write. It locks no attached database.
bool sf_sql_begin(sf_database *database, sf_error *error);

// Commits if `ok`, else rolls back. Gives whether it committed.
bool sf_sql_end(sf_database *database, bool ok, sf_error *error);

#endif

#include "database/upgrade.h"

#include "database/schema.h"
#include "database/sql.h"

#include <string.h>

static void create_table(sqlite3_str *script, const char *schema, const sf_schema_table *table) {
    sqlite3_str_appendf(script, "CREATE TABLE %s.%s(%s", schema, table->name, table->columns);
    for (const sf_schema_column *column = sf_schema_columns; column->name; column++)
        if (strcmp(column->table, table->name) == 0)
            sqlite3_str_appendf(script, ", %s %s", column->name, column->type);
    if (table->key) sqlite3_str_appendf(script, ",\n PRIMARY KEY(%s)", table->key);
    sqlite3_str_appendall(script, table->has_rowid ? ");" : ") WITHOUT ROWID;");
}

static bool is_missing(const sf_schema_column *column, const sf_schema_table *table, int format) {
    return column->format > format && strcmp(column->table, table->name) == 0;
}

static void add_columns(sqlite3_str *script, const sf_schema_table *table, int format) {
    for (const sf_schema_column *column = sf_schema_columns; column->name; column++)
        if (is_missing(column, table, format))
            sqlite3_str_appendf(script, "ALTER TABLE %s ADD COLUMN %s %s;", table->name,
                                column->name, column->type);
}

bool sf_upgrade_file(sf_database *database, int format, sf_error *error) {
    sqlite3_str *script = sqlite3_str_new(NULL);
    for (const sf_schema_table *table = sf_schema_tables; table->name; table++)
        if (table->format > format)
            create_table(script, "main", table);
        else
            add_columns(script, table, format);
    sqlite3_str_appendall(script,
                          "CREATE INDEX IF NOT EXISTS runs_by_identity ON run_rows(identity);");
    for (const sf_schema_view *view = sf_schema_views; view->name; view++) {
        if (view->format <= format)
            sqlite3_str_appendf(script, "DROP VIEW IF EXISTS %s;", view->name);
        // A table or view that the user made keeps its name.
        sqlite3_str_appendf(script, "CREATE VIEW IF NOT EXISTS %s AS %s;", view->name,
                            view->select);
    }
    sqlite3_str_appendf(script, "PRAGMA application_id=%d; PRAGMA user_version=%d",
                        SF_DATABASE_APPLICATION, SF_DATABASE_FORMAT);
    return sf_sql_script(database, script, error);
}

// SQLite looks for a name among the temporary views first. If a writer upgrades the file meanwhile,
// a column appears twice, and its name means the first: the real one.
static void widen_table(sqlite3_str *script, const sf_schema_table *table, int format) {
    int added = 0;
    for (const sf_schema_column *column = sf_schema_columns; column->name; column++) {
        if (!is_missing(column, table, format)) continue;
        if (added++ == 0)
            sqlite3_str_appendf(script, "CREATE TEMP VIEW %s AS SELECT *", table->name);
        sqlite3_str_appendf(script, ", NULL AS %s", column->name);
    }
    if (added) sqlite3_str_appendf(script, " FROM main.%s;", table->name);
}

bool sf_upgrade_connection(sf_database *database, int format, sf_error *error) {
    if (format == SF_DATABASE_FORMAT) return true;
    sqlite3_str *script = sqlite3_str_new(NULL);
    for (const sf_schema_table *table = sf_schema_tables; table->name; table++)
        if (table->format > format)
            create_table(script, "temp", table);
        else
            widen_table(script, table, format);
    return sf_sql_script(database, script, error);
}

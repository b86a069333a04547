// The schema of a run database, as lists that end with {0}. Each entry names the format that
// brought it, and a released entry never changes. To add a column, append a line to
// sf_schema_columns: upgrading, merging and the reading of older files all follow from the lists.
#ifndef SF_DATABASE_SCHEMA_H
#define SF_DATABASE_SCHEMA_H

#include <stdbool.h>

// What a table's first column names, and so what its rows are copied with.
typedef enum sf_row_owner { SF_OF_FILE, SF_OF_RUN, SF_OF_EXPERIMENT } sf_row_owner;

typedef struct sf_schema_table {
    int format;
    const char *name;
    sf_row_owner owner;
    const char *columns;
    const char *key; // NULL if a column says that it is the key
    bool has_rowid;
} sf_schema_table;

typedef struct sf_schema_column {
    int format;
    const char *table, *name, *type;
} sf_schema_column;

typedef struct sf_schema_view {
    int format;
    const char *name, *select;
} sf_schema_view;

extern const sf_schema_table sf_schema_tables[];
extern const sf_schema_column sf_schema_columns[];
extern const sf_schema_view sf_schema_views[];

#endif

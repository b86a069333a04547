// An aligned table. Running out of memory is reported once, when it is printed.
#ifndef SF_ANALYSIS_REPORT_TABLE_H
#define SF_ANALYSIS_REPORT_TABLE_H

#include "base/error.h"

#include <stdio.h>

typedef enum sf_align { SF_LEFT, SF_RIGHT } sf_align;

// Start from {0}, add every column, then the cells, row after row.
typedef struct sf_table {
    sf_align *aligns;
    size_t column_count, column_capacity;
    char **cells; // the headings first
    size_t cell_count, cell_capacity;
    bool failed;
} sf_table;

void sf_table_column(sf_table *table, const char *heading, sf_align align);

#define SF_HEADINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Columns of numbers, if they are `shown`.
void sf_table_columns(sf_table *table, bool shown, const char *const *headings);

// Control characters become spaces.
void sf_table_cell(sf_table *table, const char *format, ...) SF_PRINTF(2, 3);

// NAN becomes "-".
void sf_table_real(sf_table *table, double value, int decimals);

// Enough decimals for about three digits.
int sf_table_decimals(double value);

// With that many.
void sf_table_amount(sf_table *table, double value);

typedef struct sf_time_unit {
    const char *name;
    double ns;
} sf_time_unit;

// µs, ms or s: the largest in which a typical time is at least 1.
sf_time_unit sf_time_unit_for(double typical_ns);

// A column headed "mean ms".
void sf_table_time_column(sf_table *table, const char *name, sf_time_unit unit);

// Prints the table, then frees it.
bool sf_table_print(sf_table *table, FILE *out, sf_error *error);

void sf_table_free(sf_table *table);

#endif

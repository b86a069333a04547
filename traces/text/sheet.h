// CSV files as programs, spreadsheets and people write them: any of , ; | and tab between fields,
// any line ending, titles above the header, blank rows and # comments.
#ifndef SF_TRACES_TEXT_SHEET_H
#define SF_TRACES_TEXT_SHEET_H

#include "traces/text/bad_rows.h"
#include "traces/text/decimal.h"
#include "traces/text/input.h"
#include "traces/text/names.h"

#include <csv.h>
#include <stdint.h>

enum { SF_MOST_COLUMNS = 10000, SF_MOST_TITLE_LINES = 1000, SF_NO_COLUMN = -1 };

typedef struct sf_row {
    char *text; // the fields, each with its terminator
    size_t *starts;
    size_t count, capacity, text_bytes, text_capacity;
} sf_row;

typedef struct sf_sheet {
    int64_t line;     // of the current row, or of the header before the first
    char *preamble;   // the text above the header
    bool table_ended; // a visitor sets it to end sf_sheet_each

    sf_bad_rows *bad_rows; // if it is set, a row that fails is counted there, and the rest are read

    // A line that starts with # is a row if it has several fields and the visitor takes it, and
    // else a comment. Unless its first field is quoted, it is tried only if `tries_bare_hash`.
    bool tries_bare_hash;
    enum { SF_NO_HASH, SF_QUOTED_HASH, SF_BARE_HASH } hash; // of the current row

    sf_input *input;
    sf_row header, row;
    struct csv_parser parser;
    bool row_ended, is_last_line, out_of_memory;
    int64_t lines_read;
    sf_decimal_style decimals;
} sf_sheet;

typedef bool sf_header_test(const void *context, const sf_sheet *sheet);

// Takes as the header the first line at hand in `input` that passes the test, and sets `found`.
// If there is none, the input is left as it was. Close the sheet even if this fails.
bool sf_sheet_open(sf_sheet *sheet, sf_input *input, sf_header_test *is_header, const void *context,
                   bool *found, sf_error *error);

typedef bool sf_row_visitor(void *context, sf_sheet *sheet, sf_error *error);

// Calls `visit` on each row. After an error, `line` is where it lies.
bool sf_sheet_each(sf_sheet *sheet, sf_row_visitor *visit, void *context, sf_error *error);

// After a table has ended, goes on to the next header that passes the test, if one is `found`. It
// adds the lines that it passes over to `passed`, and keeps only the last as the preamble.
bool sf_sheet_next_table(sf_sheet *sheet, sf_header_test *is_header, const void *context,
                         bool *found, size_t *passed, sf_error *error);

void sf_sheet_close(sf_sheet *sheet);

// Copies what follows `label` on a line above the header; `value` is NULL if nothing does.
bool sf_sheet_label(const sf_sheet *sheet, const char *label, char **value, sf_error *error);

// A column by sf_same_name, or SF_NO_COLUMN.
int sf_sheet_find(const sf_sheet *sheet, const char *name);

static inline bool sf_sheet_has(const sf_sheet *sheet, const char *name) {
    return sf_sheet_find(sheet, name) != SF_NO_COLUMN;
}

// The column named `stem` plus a unit of time. One such unit is ten to the `scale` nanoseconds.
int sf_sheet_find_time(const sf_sheet *sheet, const char *stem, int *scale);

// Fails if `stem` is there in two units.
bool sf_sheet_check_one_unit(const sf_sheet *sheet, const char *stem, sf_error *error);

// Fails if a second column has this one's name.
bool sf_sheet_check_unique(const sf_sheet *sheet, int column, sf_error *error);

// A column's name, and its trimmed field in the current row. Each is "" for SF_NO_COLUMN.
const char *sf_sheet_name(const sf_sheet *sheet, int column);
const char *sf_sheet_text(const sf_sheet *sheet, int column);

// A field times ten to the `scale`, rounded. Errors name the column.
bool sf_sheet_number(sf_sheet *sheet, int column, int scale, int64_t *value, sf_error *error);

// A field that must be a whole number.
bool sf_sheet_whole(sf_sheet *sheet, int column, int64_t *value, sf_error *error);

#endif

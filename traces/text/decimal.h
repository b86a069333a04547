// Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5 or 1,2E+03.
// A number such as 1.234 can be read in two ways, so the file's other numbers must bear it out.
#ifndef SF_TRACES_TEXT_DECIMAL_H
#define SF_TRACES_TEXT_DECIMAL_H

#include "base/error.h"

#include <stdint.h>

// What one file's numbers have shown so far. Start from {.usual_mark = '.'}.
typedef struct sf_decimal_style {
    char usual_mark; // the decimal mark that such a file is taken to have, unless it shows another
    int64_t line;    // where the caller is

    char mark;       // the decimal mark, once a number has shown it
    char doubt_mark; // the one assumed before that
    char doubt[16];
    int64_t doubt_line;
    bool is_ambiguous; // so the latest error is the whole file's, and not one row's
} sf_decimal_style;

// The number times ten to the `scale`, rounded.
bool sf_decimal_read(sf_decimal_style *style, const char *text, int scale, int64_t *value,
                     sf_error *error);

bool sf_decimal_read_whole(sf_decimal_style *style, const char *text, int64_t *value,
                           sf_error *error);

// At the end of the file: fails if the number at `doubt_line` is still ambiguous.
bool sf_decimal_settle(sf_decimal_style *style, sf_error *error);

#endif

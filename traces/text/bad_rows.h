// The rows or events of a file that could not be read. A few are left out, with one warning. Many
// refuse the file, since then it is more likely being read in the wrong way.
#ifndef SF_TRACES_TEXT_BAD_ROWS_H
#define SF_TRACES_TEXT_BAD_ROWS_H

#include "base/error.h"

#include <stdint.h>

// Start from {0}.
typedef struct sf_bad_rows {
    int64_t good, bad;
    int64_t first_line; // or 0
    sf_error first;
} sf_bad_rows;

// One in twenty; in a short file, up to five, if that is at most one in four.
bool sf_rows_are_few(int64_t some, int64_t others);

// Counts a row, given whether it was read. Gives false if its error is not the row's fault.
bool sf_bad_rows_count(sf_bad_rows *rows, bool was_read, int64_t line, const sf_error *error);

// Fails with the first row's error, unless they are few.
bool sf_bad_rows_settle(const sf_bad_rows *rows, const sf_warnings *warnings, sf_error *error);

#endif

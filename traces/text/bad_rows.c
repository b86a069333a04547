#include "traces/text/bad_rows.h"

#include <inttypes.h>
#include <stdio.h>

bool sf_rows_are_few(int64_t some, int64_t others) {
    return 19 * some <= others || (some <= 5 && 3 * some <= others);
}

bool sf_bad_rows_count(sf_bad_rows *rows, bool was_read, int64_t line, const sf_error *error) {
    rows->good += was_read;
    if (was_read || error->kind != SF_ERROR_INPUT) return was_read;
    if (rows->bad++ == 0) {
        rows->first_line = line;
        rows->first = *error;
    }
    return true;
}

bool sf_bad_rows_settle(const sf_bad_rows *rows, const sf_warnings *warnings, sf_error *error) {
    if (rows->bad == 0) return true;
    int64_t all = rows->bad + rows->good;
    if (!sf_rows_are_few(rows->bad, rows->good))
        return rows->bad == 1 ? sf_bad_input(error, "%s", rows->first.message)
                              : sf_bad_input(error, "%s (%" PRId64 " of %" PRId64 " rows are bad)",
                                             rows->first.message, rows->bad, all);
    char line[32] = "";
    if (rows->first_line > 0) snprintf(line, sizeof line, ", at line %" PRId64, rows->first_line);
    sf_warn(warnings, "bad rows left out: %" PRId64 " of %" PRId64 "; the first%s: %s", rows->bad,
            all, line, rows->first.message);
    return true;
}

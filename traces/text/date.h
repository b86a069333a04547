// Dates with a time of day, as logs and spreadsheets write them.
#ifndef SF_TRACES_TEXT_DATE_H
#define SF_TRACES_TEXT_DATE_H

#include "base/error.h"

#include <stdint.h>

// Whether the text is meant as a date or a time of day, and not as a number.
bool sf_looks_like_date(const char *text);

// Nanoseconds since 1970, in UTC unless the text gives an offset. Takes 2024-03-01T09:30:00.5Z and
// its relatives, 1 Mar 2024 9:30, 1.3.2024 9:30 and 3/25/2024 9:30 PM; refuses 3/1/2024, which
// reads two ways.
bool sf_parse_date(const char *text, int64_t *ns, sf_error *error);

// Whether that is why it was refused.
bool sf_date_is_ambiguous(const char *text);

#endif

// The values that a key takes in a sweep: a list, with commas, of plain values and ranges.
//
//   1..8                   every whole number
//   500..4000:500          by a step
//   50us..800us:x2         by a factor
//   200..5000:lin23        that many, evenly spaced
//   0.01..100000:log24     that many, evenly spaced on a log scale
//
// A range is of numbers, durations or sizes. `\,` is a comma within a plain value.
#ifndef SF_TESTBED_SWEEP_VALUES_H
#define SF_TESTBED_SWEEP_VALUES_H

#include "traces/timeline/pool.h"

#include <stddef.h>

// Start from {0}.
typedef struct sf_values {
    char **items;
    size_t count, capacity;
    sf_id_pool seen;
} sf_values;

// Appends the values of `text`, each once. With `whole`, those of a range are rounded to integers.
bool sf_values_parse(sf_values *values, const char *text, bool whole, sf_error *error);

void sf_values_free(sf_values *values);

#endif

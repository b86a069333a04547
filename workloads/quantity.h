// A whole number that each job has: a constant, a column of the arrival trace, or a random draw.
#ifndef SF_WORKLOADS_QUANTITY_H
#define SF_WORKLOADS_QUANTITY_H

#include "traces/read.h"

#include <gsl/gsl_rng.h>

#define SF_DISTRIBUTIONS "uniform(LOW, HIGH), geometric(MEAN) or lognormal(MEAN, SIGMA)"

enum { SF_LARGEST_QUANTITY = 1000000000 };

typedef enum sf_quantity_kind {
    SF_CONSTANT,
    SF_COLUMN,
    SF_DRAW_UNIFORM,
    SF_DRAW_GEOMETRIC,
    SF_DRAW_LOGNORMAL,
} sf_quantity_kind;

typedef struct sf_quantity {
    sf_quantity_kind kind;
    double parameters[2]; // the constant, or the distribution's as they are written
    char *column;         // its owner frees it
    size_t column_index;  // among those that were asked of the trace
} sf_quantity;

// A job's row of an arrival trace; {0} if it has none.
typedef struct sf_request_row {
    const sf_arrival_trace *trace;
    const sf_request *request;
} sf_request_row;

// Text that is neither a number nor a distribution names a column.
bool sf_quantity_parse(const char *text, sf_quantity *quantity, sf_error *error);

static inline bool sf_quantity_is_drawn(const sf_quantity *quantity) {
    return quantity->kind > SF_COLUMN;
}

// A draw is at least 1.
int64_t sf_quantity_value(const sf_quantity *quantity, sf_request_row row, gsl_rng *stream);

// Fails if the row has no value for its column, or one out of range.
bool sf_quantity_check(const sf_quantity *quantity, sf_request_row row, sf_error *error);

// A distribution's mean, else the value.
double sf_quantity_mean(const sf_quantity *quantity, sf_request_row row);

// A generator of its own for each `use` and `model` (or NULL), so that a change to one leaves the
// others' numbers as they were. NULL if memory runs out.
gsl_rng *sf_random_stream(int64_t seed, const char *use, const char *model);

#endif

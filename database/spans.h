// A run's events as spans of time on tracks, for drawing a timeline.
#ifndef SF_DATABASE_SPANS_H
#define SF_DATABASE_SPANS_H

#include "database/detail.h"

typedef enum sf_span_field_type {
    SF_FIELD_INTEGER,
    SF_FIELD_REAL,
    SF_FIELD_TEXT
} sf_span_field_type;

// Something else that is known of a span, such as its step. Those that do not apply are left out.
typedef struct sf_span_field {
    const char *name;
    sf_span_field_type type;
    int64_t integer;
    double real;
    const char *text;
} sf_span_field;

// Valid until its visitor returns. A counter has a start, and the field `value`. Blocks of one
// stage that start and end together on one SM are one span.
typedef struct sf_logged_span {
    const char *name; // of its model, kernel or counter
    int64_t start_ns, end_ns;
    int64_t track; // a job's number, a slice's or kernel's stream, or a block's SM
    int32_t gpu_index;
    sf_span_field fields[16];
    int field_count;
} sf_logged_span;

typedef void sf_span_visitor(void *context, const sf_logged_span *span);

// Visits the spans of one kind that overlap the window, a track at a time and in order of time. The
// file is not locked meanwhile, so the visitor may wait for a pipe.
bool sf_spans_visit(sf_database *database, int64_t run, sf_event_kind kind,
                    const sf_time_range *window, sf_span_visitor *visit, void *context,
                    sf_error *error);

#endif

// What the readers of arrival traces share. Most of them only name their columns.
#ifndef SF_TRACES_READERS_REQUESTS_H
#define SF_TRACES_READERS_REQUESTS_H

#include "traces/readers/reader.h"

// Where a format keeps a request's time and model. The user's keys override each.
typedef struct sf_request_layout {
    const char *time;
    int scale;            // one unit of time is ten to this many nanoseconds, or SF_UNKNOWN
    const char *duration; // is subtracted from the time; or NULL
    const char *model;    // may be missing from the file; or NULL
    bool keeps_origin;    // times count from zero, not from the first request

    // Of Mooncake's keys, which other tools use in their own ways:
    bool may_be_seconds;  // whatever the scale
    bool has_later_turns; // a request with a session_id or a delay may have no time

    // Of a JSON record that has no times: a list with an item for each request, and their rate.
    const char *untimed, *rate;
} sf_request_layout;

// Each reads the whole file.
bool sf_requests_from_sheet(sf_trace_file *file, sf_request_layout layout, sf_trace *trace,
                            sf_error *error);
bool sf_requests_from_json(sf_trace_file *file, sf_request_layout layout, sf_trace *trace,
                           sf_error *error);

// Gathers a trace's requests.
typedef struct sf_requests {
    sf_trace *trace;
    sf_request_layout layout;
    bool has_dates, has_numbers;
    bool has_points; // some time is written with a decimal point, if only as in 20.0
    int64_t *values; // the next request's, of the columns asked for
    size_t capacity, value_capacity, list_capacity;
    sf_id_pool models;
} sf_requests;

// End them even if this fails.
bool sf_requests_begin(sf_requests *requests, sf_trace *trace, sf_request_layout layout,
                       sf_error *error);

// A date, or a number in the layout's unit.
bool sf_requests_parse_time(sf_requests *requests, sf_decimal_style *style, const char *text,
                            int64_t *ns, sf_error *error);

// What a reader puts between the items of a list, to give it as one text.
#define SF_BETWEEN_ITEMS "\t"

// Sets the next request's value in one of the columns asked for. A list's ids may be in
// brackets, with commas, semicolons or spaces between them.
bool sf_requests_parse_value(sf_requests *requests, sf_decimal_style *style, size_t column,
                             const char *text, sf_error *error);

// A `model` of NULL or "" is none.
bool sf_requests_add(sf_requests *requests, int64_t time_ns, const char *model, sf_error *error);

// If `ok`, orders the requests and applies the window. In any case it frees `requests`.
bool sf_requests_end(sf_requests *requests, bool ok, sf_error *error);

#endif

// An arrival trace: the requests of a log, whichever program wrote it.
#ifndef SF_TRACES_ARRIVAL_TRACE_H
#define SF_TRACES_ARRIVAL_TRACE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct sf_request {
    int64_t arrival_ns;
    int64_t source_row; // counts the file's requests from 0, in the file's order
    int32_t model;      // indexes `model_names`; -1 if the trace names no models
} sf_request;

// By arrival, and then by place in the file.
void sf_requests_sort(sf_request *requests, size_t count);

// Warns if the first `head` of these sorted requests come far more slowly than the rest.
void sf_requests_warn_of_quiet_head(const sf_request *requests, size_t head, size_t count,
                                    const sf_warnings *warnings);

// Among `model_names`, that of the requests that have none, where others do.
#define SF_NO_MODEL ""

// A task of a DISB file. Its name is a model's name in the requests, if it has any.
typedef struct sf_task {
    char *name;
    char *model;      // what its client runs
    char *load;       // trace, continuous, periodic, poisson or dependent
    double frequency; // jobs per second, or 0
} sf_task;

// At least one request, unless there are tasks, in order of arrival; ties keep the file's order. No
// time is negative: a plain CSV's times are kept, and dates and epoch times count from the first
// request.
typedef struct sf_arrival_trace {
    sf_request *requests;
    size_t request_count;
    char **model_names;
    int32_t model_count;
    int64_t *values; // of the columns asked for; see sf_request_value
    size_t column_count;
    int64_t *lists; // each list's length and then its ids; a list's value is its place here
    size_t list_items;
    sf_task *tasks;
    size_t task_count;
    int64_t origin_ns;   // the time in the file that arrivals count from
    int64_t duration_ns; // if the file states one, else 0
} sf_arrival_trace;

// The value of a request that leaves the column empty, as a vision model's does its token counts.
#define SF_NO_VALUE INT64_MIN

static inline int64_t sf_request_value(const sf_arrival_trace *trace, const sf_request *request,
                                       size_t column) {
    return trace->values[(size_t)request->source_row * trace->column_count + column];
}

// A column whose name is asked for with this after it holds a list of ids.
#define SF_LIST "[]"

// With this after it, it holds a time in the unit that its name ends in, or in JSON a list of times
// to add up. Its values are nanoseconds, and the file need not have it.
#define SF_TIME "?"

// An empty field is an empty list.
static inline const int64_t *sf_request_list(const sf_arrival_trace *trace,
                                             const sf_request *request, size_t column,
                                             int64_t *length) {
    int64_t place = sf_request_value(trace, request, column);
    *length = place == SF_NO_VALUE ? 0 : trace->lists[place];
    return *length ? &trace->lists[place + 1] : NULL;
}

void sf_arrival_trace_free(sf_arrival_trace *trace);

#endif

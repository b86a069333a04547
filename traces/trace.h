// A whole trace file in memory, whatever its format. read.h is the short way to use one.
#ifndef SF_TRACES_TRACE_H
#define SF_TRACES_TRACE_H

#include "traces/arrival_trace.h"
#include "traces/readers/run_database.h"
#include "traces/timeline/job.h"

typedef enum sf_trace_kind {
    SF_TRACE_TIMELINE = 1,
    SF_TRACE_PROFILE = 2,
    SF_TRACE_ARRIVALS = 4,
} sf_trace_kind;

typedef struct sf_trace_query {
    const char *path;
    int kinds;                  // those that will do
    const sf_settings *keys;    // or NULL
    const char *const *columns; // of an arrival trace, or NULL
    const sf_warnings *warnings;
    sf_recorded_reader *read_recorded; // NULL refuses a run database
} sf_trace_query;

typedef struct sf_trace {
    const char *format; // such as kineto or azure-llm
    sf_trace_kind kind; // says which of the next three is filled
    sf_timeline timeline;
    sf_profile profile;
    sf_arrival_trace arrivals;

    sf_trace_query query;
    sf_keys keys;
    sf_warnings warnings; // the query's, with the path put before each
} sf_trace;

// What the query points to outlives the trace, which must not move. Free it even if this fails.
bool sf_trace_read(const sf_trace_query *query, sf_trace *trace, sf_error *error);

// Hands over the stages of the one job that the keys choose, from a timeline or a profile.
bool sf_trace_job(const sf_trace *trace, const sf_job_sink *sink, sf_error *error);

void sf_trace_free(sf_trace *trace);

#endif

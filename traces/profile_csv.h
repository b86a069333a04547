// The native profile: a small CSV file with one row for each stage. docs/traces.md describes it.
#ifndef SF_TRACES_PROFILE_CSV_H
#define SF_TRACES_PROFILE_CSV_H

#include "traces/trace.h"

// The comments above the header start with these.
#define SF_PROFILE_VERSION_LABEL "sofrito profile, format"
#define SF_PROFILE_GPU_LABEL "recorded on:"
#define SF_PROFILE_ASSUMED_LABEL "kernels with an assumed grid:"
#define SF_PROFILE_WEIGHTS_LABEL "weights:"
#define SF_PROFILE_REPLICA_LABEL "replica memory:"

// A confined time's column is the prefix, its SMs, and the suffix if it ran beside the copy.
#define SF_CONFINED_PREFIX "ns_on_"
#define SF_CONFINED_SUFFIX "_beside_copy"

// Raised only by a change that an older reader would misread. A new column needs none.
enum { SF_PROFILE_VERSION = 1 };

// By sf_stage_kind and sf_copy_direction. Each list ends with NULL.
extern const char *const sf_stage_kind_names[], *const sf_direction_names[];

typedef struct sf_profile_totals {
    int64_t stages, kernels, duration_ns;
} sf_profile_totals;

// Writes the job that the trace's keys choose. A failure leaves an earlier file as it was.
bool sf_profile_csv_write(const sf_trace *trace, const char *path, sf_profile_totals *totals,
                          sf_error *error);

#endif

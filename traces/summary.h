// Totals over a whole timeline or profile.
#ifndef SF_TRACES_SUMMARY_H
#define SF_TRACES_SUMMARY_H

#include "traces/trace.h"

enum { SF_TOP_KERNELS = 10 };

typedef struct sf_totals {
    int64_t kernels, kernel_ns, blocks, copies, memsets;
} sf_totals;

typedef struct sf_stream_totals {
    sf_trace_stream stream;
    sf_totals totals;
} sf_stream_totals;

typedef struct sf_kernel_totals {
    const char *name; // the trace's or the summary's
    int64_t count, total_ns;
} sf_kernel_totals;

typedef struct sf_trace_summary {
    sf_totals totals;
    int64_t without_grid; // kernels, whose blocks are not counted
    int64_t streams_with_kernels, gpus_with_kernels;
    int64_t span_ns; // from the first start to the last end

    sf_stream_totals *streams;            // by GPU, process and stream
    sf_kernel_totals top[SF_TOP_KERNELS]; // of the `name_count`, the longest in total first
    size_t stream_count, name_count;

    sf_timeline of_profile;
} sf_trace_summary;

// A profile counts as one stream with no gaps. Free the summary even if this fails.
bool sf_trace_summarize(const sf_trace *trace, sf_trace_summary *summary, sf_error *error);

void sf_trace_summary_free(sf_trace_summary *summary);

#endif

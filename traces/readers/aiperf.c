// AIPerf's profile_export.jsonl: a line for each request, with its times under `metadata`.
#include "traces/readers/requests.h"

static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "metadata") &&
           sf_trace_file_has_key(file, "request_start_ns");
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_request_layout layout = {"metadata.request_start_ns", 0, .model = "model"};
    return sf_requests_from_json(file, layout, trace, error);
}

const sf_reader sf_aiperf_reader = {"aiperf", SF_TRACE_ARRIVALS, knows_start,
                                    .read = read_requests};

// The result of `vllm bench serve --save-result --save-detailed`: an array for each field.
// SGLang's has the same fields but for start_times.
#include "traces/readers/requests.h"

// In a long result, start_times lies beyond the bytes at hand.
static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "input_lens");
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_request_layout layout = {"start_times", 9, .model = "model", .untimed = "input_lens",
                                .rate = "request_rate"};
    return sf_requests_from_json(file, layout, trace, error);
}

const sf_reader sf_vllm_bench_reader = {"vllm-bench", SF_TRACE_ARRIVALS, knows_start,
                                        .read = read_requests};

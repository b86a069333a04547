// The detailed result of vLLM's or SGLang's serving benchmark: an array for each field.
#include "traces/readers/requests.h"

// In a long result, start_times lies beyond the bytes at hand.
static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "input_lens");
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    return sf_requests_from_json(file, (sf_request_layout){"start_times", 9, .model = "model"},
                                 trace, error);
}

const sf_reader sf_vllm_bench_reader = {"vllm-bench", SF_TRACE_ARRIVALS, knows_start,
                                        .read = read_requests};

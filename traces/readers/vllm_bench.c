// The result of `vllm bench serve --save-result --save-detailed`: an array for each field.
#include "traces/readers/requests.h"

// In a long result, start_times lies beyond the bytes at hand.
static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "input_lens");
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    if (file->input.ended && !file->keys->time_column &&
        !sf_trace_file_has_key(file, "start_times"))
        return sf_bad_input(
            error, "is a serving benchmark's result with no start_times, as SGLang's and "
                   "older vLLM's are; use the server's log, or name the times with time_column");
    return sf_requests_from_json(file, (sf_request_layout){"start_times", 9, .model = "model"},
                                 trace, error);
}

const sf_reader sf_vllm_bench_reader = {"vllm-bench", SF_TRACE_ARRIVALS, knows_start,
                                        .read = read_requests};

// Every arrival format, with its dates and decimal marks.
#include "tests/fuzz/support.h"

#include "base/array.h"
#include "traces/read.h"

#include <string.h>

static void check_requests(const sf_arrival_trace *trace) {
    expect(trace->request_count > 0 || trace->task_count > 0);
    for (size_t i = 0; i < trace->request_count; i++) {
        const sf_request *request = &trace->requests[i];
        expect(request->arrival_ns >= (i > 0 ? request[-1].arrival_ns : 0));
        expect(trace->model_count > 0 ? request->model >= 0 && request->model < trace->model_count
                                      : request->model == -1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const choices[] = {"model=m",
                                          "time_column=timestamp",
                                          "time_unit=ms",
                                          "model_column=none",
                                          "window=1ms..1h",
                                          "window=..1s",
                                          "time_column=metadata.request_start_ns"};
    static const char ids[] = "hash_ids" SF_LIST, times[] = "itl_s" SF_TIME,
                      lengths[] = "input_lens" SF_LIST;
    static const char *const columns[][4] = {
        {"GeneratedTokens"}, {"input_lens"}, {ids, times, lengths}};
    const char *path = fuzz_file("arrivals", data, size);
    sf_settings keys = {0};
    sf_arrival_trace trace;
    sf_error error;
    expect(sf_settings_parse(&keys, choices[size % SF_COUNT(choices)], &error));
    if (sf_arrival_trace_read(path, &keys, size % 3 ? NULL : columns[size / 3 % 3], &trace,
                              &fuzz_warnings, &error))
        check_requests(&trace);
    else
        expect(error.kind == SF_ERROR_INPUT && strstr(error.message, path));
    sf_arrival_trace_free(&trace);
    sf_settings_free(&keys);
    return 0;
}

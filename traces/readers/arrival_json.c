// Any JSON log whose time key is arrival_us, LLMServingSim's arrival_time_ns, or the user's; or a
// bare array of times.
#include "traces/readers/requests.h"

#include "base/array.h"

static const char *const time_keys[] = {"arrival_ns",      "arrival_us",      "arrival_ms",
                                        "arrival_s",       "arrival_time_ns", "arrival_time_us",
                                        "arrival_time_ms", "arrival_time_s"};

static sf_request_layout layout_of(const sf_trace_file *file) {
    sf_request_layout layout = {.model = "model", .keeps_origin = true};
    for (int i = 0; i < (int)SF_COUNT(time_keys) && !layout.time; i++) {
        layout.scale = 3 * (i % 4);
        if (sf_trace_file_has_key(file, time_keys[i])) layout.time = time_keys[i];
    }
    const char *start = file->input.at + strspn(file->input.at, "[\" \t\r\n");
    if (!layout.time && *start >= '0' && *start <= '9')
        return (sf_request_layout){"time", SF_UNKNOWN};
    return layout;
}

static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_is_json(file) && (file->keys->time_column || layout_of(file).time);
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    if (sf_trace_file_has_key(file, "sub_requests"))
        sf_warn(&trace->warnings,
                "each session counts as one request, since its later sub_requests have no time");
    return sf_requests_from_json(file, layout_of(file), trace, error);
}

const sf_reader sf_arrival_json_reader = {"arrivals-json", SF_TRACE_ARRIVALS, knows_start,
                                          .read = read_requests};

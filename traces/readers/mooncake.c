// Mooncake: JSON Lines with timestamp in milliseconds, input_length and output_length. Load
// generators use the same keys, but may leave out a length, count in seconds, or list sessions.
#include "traces/readers/requests.h"

static bool knows_start(const sf_trace_file *file) {
    if (!sf_trace_file_has_key(file, "timestamp")) return false;
    int keys = sf_trace_file_has_key(file, "input_length") +
               sf_trace_file_has_key(file, "output_length") +
               sf_trace_file_has_key(file, "hash_ids");
    return keys > 1 || (keys == 1 && !sf_arrival_json_reader.knows_start(file));
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_request_layout layout = {"timestamp", 6, .model = "model", .may_be_seconds = true,
                                .has_later_turns = true};
    return sf_requests_from_json(file, layout, trace, error);
}

const sf_reader sf_mooncake_reader = {"mooncake", SF_TRACE_ARRIVALS, knows_start,
                                      .read = read_requests};

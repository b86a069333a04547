// Vidur's request traces: arrived_at in seconds, num_prefill_tokens and num_decode_tokens.
#include "traces/readers/requests.h"

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    (void)keys;
    return sf_sheet_has(sheet, "arrived_at") && sf_sheet_has(sheet, "num_prefill_tokens");
}

static bool read_requests(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_request_layout layout = {"arrived_at", 9, .model = "model"};
    return sf_requests_from_sheet(file, layout, trace, error);
}

const sf_reader sf_vidur_reader = {"vidur", SF_TRACE_ARRIVALS, .knows_header = knows_header,
                                   .read = read_requests};

// Chrome's trace event format, which PyTorch, JAX and ONNX Runtime each fill in their own way.
#ifndef SF_TRACES_READERS_CHROME_TRACE_H
#define SF_TRACES_READERS_CHROME_TRACE_H

#include "base/units.h"
#include "traces/readers/reader.h"

// What every event has. Its members come in any order, so it is judged at its end.
typedef struct sf_chrome_event {
    char phase;       // 'X' spans some time, and 'M' names a process or thread; 0 if not given
    int category;     // as the dialect numbers it; 0 if not given
    const char *name; // NULL until it is read, and at the event's end "" if there is none
    bool has_start, has_duration;
    int64_t start_ns, duration_ns, pid, tid;
    int64_t rank; // in traces that were merged, counted from 0 as they come; else 0
    int64_t line;
} sf_chrome_event;

// `category_of` and `read_section` may be NULL.
typedef struct sf_chrome_dialect {
    int (*category_of)(sf_raw_text name);
    bool (*is_wanted)(const sf_chrome_event *event); // by its phase, category and name so far
    void (*begin)(void *context);                    // before each event
    sf_token_visitor *read_argument;
    bool (*add)(void *context, const sf_chrome_event *event, sf_error *error);
    sf_token_visitor *read_section; // a member of the top level, other than the events
} sf_chrome_dialect;

bool sf_chrome_trace_read(sf_trace_file *file, const sf_chrome_dialect *dialect, void *context,
                          sf_error *error);

// Gives the record the event's name and times, and adds it. Fails if the event lacks them.
bool sf_chrome_add_stage(const sf_chrome_event *event, sf_record record, sf_timeline *timeline,
                         sf_error *error);

// Does nothing if the event lacks a name or a time.
bool sf_chrome_add_range(const sf_chrome_event *event, sf_range range, sf_timeline *timeline,
                         sf_error *error);

// A process, thread or stream: 7, "7", "stream 7", or any other text.
int64_t sf_chrome_identifier(sf_raw_text text);

// The token's number, with or without quotes, times ten to the `scale`.
static inline bool sf_token_number(const sf_token *token, int scale, int64_t *value) {
    return sf_parse_scaled(token->text.bytes, token->text.length, scale, value);
}

#endif

#include "traces/readers/chrome_trace.h"

#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>

typedef struct reading {
    const sf_chrome_dialect *dialect;
    void *context;
    sf_chrome_event event;
    bool is_wanted;
    sf_buffer name;
    sf_id_pool ranks;
} reading;

int64_t sf_chrome_identifier(sf_raw_text text) {
    const char *space = memrchr(text.bytes, ' ', text.length);
    const char *last = space ? space + 1 : text.bytes;
    int64_t value;
    if (sf_parse_scaled(last, (size_t)(text.bytes + text.length - last), 0, &value)) return value;
    return (int64_t)(sf_hash_bytes(SF_HASH_START, text.bytes, text.length) >> 33);
}

// Tools that merge the traces of several ranks label each pid: "[TP01] 600", or "rank1 600".
static sf_raw_text rank_label(sf_raw_text pid) {
    const char *end = pid.bytes + pid.length, *at = memmem(pid.bytes, pid.length, "ank", 3);
    const char *bracket = memchr(pid.bytes, ']', pid.length);
    if (bracket) return (sf_raw_text){pid.bytes, (size_t)(bracket - pid.bytes)};
    if (!at) return (sf_raw_text){pid.bytes, 0};
    const char *digit = at;
    while (digit < end && (*digit < '0' || *digit > '9')) digit++;
    while (digit < end && *digit >= '0' && *digit <= '9') digit++;
    return (sf_raw_text){at, (size_t)(digit - at)};
}

static bool read_pid(reading *r, const sf_token *token, sf_error *error) {
    r->event.pid = sf_chrome_identifier(token->text);
    if (token->kind != SF_TOKEN_STRING) return true;
    sf_raw_text label = rank_label(token->text);
    uint32_t rank = 0;
    bool ok =
        label.length == 0 || sf_id_pool_add(&r->ranks, label.bytes, label.length, &rank, error);
    r->event.rank = rank;
    return ok;
}

static bool read_member(void *context, sf_scanner *scanner, const sf_token *token,
                        sf_error *error) {
    reading *r = context;
    sf_chrome_event *e = &r->event;
    if (sf_raw_is(token->key, "ph")) {
        e->phase = (char)(token->text.length == 1 ? token->text.bytes[0] : '?');
    } else if (sf_raw_is(token->key, "cat")) {
        if (r->dialect->category_of) e->category = r->dialect->category_of(token->text);
    } else if (sf_raw_is(token->key, "name")) {
        if (!sf_unescape(token->text, &r->name, error)) return false;
        e->name = sf_trim(r->name.text);
    } else {
        if (sf_raw_is(token->key, "pid")) return read_pid(r, token, error);
        if (sf_raw_is(token->key, "tid")) e->tid = sf_chrome_identifier(token->text);
        if (sf_raw_is(token->key, "ts")) e->has_start = sf_token_number(token, 3, &e->start_ns);
        if (sf_raw_is(token->key, "dur"))
            e->has_duration = sf_token_number(token, 3, &e->duration_ns);
        return token->kind != SF_TOKEN_OBJECT || !sf_raw_is(token->key, "args") ||
               sf_scanner_each(scanner, r->dialect->read_argument, r->context, error);
    }
    r->is_wanted = r->dialect->is_wanted(e);
    return r->is_wanted ||
           (sf_scanner_skip(scanner, token, error) && sf_scanner_leave(scanner, error));
}

static bool read_event(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    if (token->kind != SF_TOKEN_OBJECT)
        return sf_raw_is(token->text, "null") ||
               sf_bad_input(error, "something other than an event is among the events, so the "
                                   "JSON is damaged here or just before");
    reading *r = context;
    r->event = (sf_chrome_event){0};
    r->is_wanted = false;
    r->dialect->begin(r->context);
    if (!sf_scanner_each(scanner, read_member, r, error)) return false;
    if (!r->event.name) r->event.name = "";
    r->event.line = scanner->line;
    return !r->is_wanted || r->dialect->add(r->context, &r->event, error);
}

static bool read_section(void *context, sf_scanner *scanner, const sf_token *token,
                         sf_error *error) {
    reading *r = context;
    if (token->kind == SF_TOKEN_ARRAY && sf_raw_is(token->key, "traceEvents"))
        return sf_scanner_each(scanner, read_event, r, error);
    return !r->dialect->read_section || r->dialect->read_section(r->context, scanner, token, error);
}

static bool read_document(void *r, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    if (token->kind == SF_TOKEN_ARRAY) return sf_scanner_each(scanner, read_event, r, error);
    if (token->kind == SF_TOKEN_OBJECT) return sf_scanner_each(scanner, read_section, r, error);
    return sf_bad_input(error, "text follows the end of the JSON, so it is damaged here or before");
}

bool sf_chrome_trace_read(sf_trace_file *file, const sf_chrome_dialect *dialect, void *context,
                          sf_error *error) {
    reading r = {dialect, context};
    bool ok = sf_scanner_each(&file->scanner, read_document, &r, error);
    free(r.name.text);
    sf_id_pool_free(&r.ranks);
    return ok;
}

bool sf_chrome_add_stage(const sf_chrome_event *event, sf_record record, sf_timeline *timeline,
                         sf_error *error) {
    if (!event->has_start || !event->has_duration)
        return sf_bad_input(error, "a stage's \"%s\" is missing, too large or not a number",
                            event->has_start ? "dur" : "ts");
    record.name = event->name;
    record.start_ns = event->start_ns;
    record.duration_ns = event->duration_ns;
    record.stream.process = event->rank;
    if (record.kind == SF_COPY) record.direction = sf_direction_in(event->name);
    return sf_timeline_add(timeline, &record, error);
}

bool sf_chrome_add_range(const sf_chrome_event *event, sf_range range, sf_timeline *timeline,
                         sf_error *error) {
    range.start_ns = event->start_ns;
    range.process = event->rank;
    return !*event->name || !event->has_start || !event->has_duration ||
           __builtin_add_overflow(event->start_ns, event->duration_ns, &range.end_ns) ||
           sf_timeline_add_range(timeline, event->name, range, error);
}

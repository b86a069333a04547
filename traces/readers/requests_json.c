// Requests from JSON records: one to a line, or in an array. A record is one request, or several
// where its times are an array. Then each other field is an array as long, or one value for all.
#include "traces/readers/requests.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { TIME, MODEL, UNTIMED, RATE, FIRST_COLUMN, LONGEST_PATH = 512 };

typedef struct field {
    const char *name; // NULL if it is not wanted
    char *texts;      // the record's values, each with its terminator
    size_t count, bytes, capacity;
    bool is_list;
    char *next; // as they are taken
} field;

typedef struct reading {
    sf_requests requests;
    sf_bad_rows *bad_rows;
    field *fields;
    size_t field_count;
    sf_buffer text;
    sf_decimal_style decimals;
    bool has_dotted_names, is_later_turn;
    int64_t later_turns;

    // Of the value being read.
    char path[LONGEST_PATH]; // its keys, joined by dots
    size_t path_length;
    bool in_list, in_inner_list;
} reading;

// Whether one request's value may itself be a list.
static bool takes_lists(const field *f) {
    return sf_ends_with(f->name, SF_LIST) || sf_ends_with(f->name, SF_TIME);
}

static bool add_value(reading *r, field *f, const sf_token *token, sf_error *error) {
    bool is_null = token->kind == SF_TOKEN_WORD && sf_raw_is(token->text, "null");
    if (is_null && !r->in_list) return true;
    if (!sf_unescape(is_null ? (sf_raw_text){"", 0} : token->text, &r->text, error)) return false;
    size_t bytes = strlen(r->text.text) + 1;
    if (!SF_RESERVE(f->texts, f->capacity, f->bytes + bytes)) return sf_no_memory(error);
    bool continues = r->in_inner_list && f->count > 0 && takes_lists(f);
    if (continues) f->texts[f->bytes - 1] = *SF_BETWEEN_ITEMS;
    memcpy(f->texts + f->bytes, r->text.text, bytes);
    f->bytes += bytes;
    f->count += !continues;
    f->is_list |= r->in_list;
    return true;
}

static bool read_member(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error);

static bool read_value(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    reading *r = context;
    bool is_wanted = false,
         is_scalar = token->kind == SF_TOKEN_STRING || token->kind == SF_TOKEN_WORD;
    bool is_inner_list = token->kind == SF_TOKEN_ARRAY && r->in_list;
    for (field *f = r->fields; f < r->fields + r->field_count; f++) {
        if (!f->name || !sf_same_name(f->name, r->path)) continue;
        is_wanted = true;
        if (is_scalar && !add_value(r, f, token, error)) return false;
        // Its items are added to an empty value.
        if (is_inner_list && takes_lists(f) &&
            !add_value(r, f, &(sf_token){SF_TOKEN_STRING, .text = {"", 0}}, error))
            return false;
    }
    if (token->kind == SF_TOKEN_OBJECT && r->has_dotted_names)
        return sf_scanner_each(scanner, read_member, r, error);
    if (token->kind != SF_TOKEN_ARRAY || !(is_wanted || r->has_dotted_names)) return true;
    bool was_in_list = r->in_list, was_in_inner_list = r->in_inner_list;
    r->in_inner_list |= is_inner_list && is_wanted;
    r->in_list = true;
    bool ok = sf_scanner_each(scanner, read_value, r, error);
    r->in_list = was_in_list;
    r->in_inner_list = was_in_inner_list;
    return ok;
}

static bool read_member(void *context, sf_scanner *scanner, const sf_token *token,
                        sf_error *error) {
    reading *r = context;
    r->is_later_turn |= sf_raw_is(token->key, "delay") || sf_raw_is(token->key, "session_id");
    if (!sf_unescape(token->key, &r->text, error)) return false;
    size_t outer = r->path_length, length = strlen(r->text.text);
    if (outer + length + 2 > sizeof r->path) return true;
    r->path[outer] = '.';
    memcpy(r->path + outer + 1, r->text.text, length + 1);
    r->path_length += length + 1;
    bool ok = read_value(r, scanner, token, error);
    r->path[r->path_length = outer] = '\0';
    return ok;
}

// In a record of one request, a list is that request's, so it becomes one text.
static void join_values(field *f) {
    for (size_t i = 0; i + 1 < f->bytes; i++)
        if (!f->texts[i]) f->texts[i] = *SF_BETWEEN_ITEMS;
    f->count = 1;
    f->is_list = false;
}

static bool check_fields(reading *r, sf_error *error) {
    const field *times = &r->fields[TIME];
    if (times->count == 0) return sf_bad_input(error, "the request has no \"%.200s\"", times->name);
    for (field *f = r->fields; f < r->fields + r->field_count; f++) {
        f->next = f->texts;
        if (f->is_list && times->count == 1 && takes_lists(f)) join_values(f);
        if (f->count > 1 && !f->is_list)
            return sf_bad_input(error, "the request has \"%.200s\" twice", f->name);
        if (f->is_list && f->count != times->count)
            return sf_bad_input(error, "\"%.200s\" has %zu values, but \"%.200s\" has %zu", f->name,
                                f->count, times->name, times->count);
    }
    return true;
}

static const char *take_value(field *f) {
    if (f->count == 0) return "";
    char *text = f->next;
    if (f->is_list) f->next += strlen(text) + 1;
    return sf_trim(text);
}

static bool add_request(reading *r, sf_error *error) {
    const char *time = take_value(&r->fields[TIME]), *model = take_value(&r->fields[MODEL]);
    bool ok = true;
    // Each list moves on, even past a bad value.
    for (size_t i = FIRST_COLUMN; i < r->field_count; i++) {
        const char *text = take_value(&r->fields[i]);
        ok = ok &&
             sf_requests_parse_value(&r->requests, &r->decimals, i - FIRST_COLUMN, text, error);
    }
    int64_t time_ns;
    return ok && sf_requests_parse_time(&r->requests, &r->decimals, time, &time_ns, error) &&
           sf_requests_add(&r->requests, time_ns, model, error);
}

// The benchmarks send requests as a Poisson process, or all at once if their rate is no number.
static bool draw_times(reading *r, sf_error *error) {
    const field *given = &r->fields[RATE];
    double rate = given->count ? strtod(given->texts, NULL) : 0, time_s = 0;
    bool at_once = !(rate > 0 && isfinite(rate));
    sf_warn(&r->requests.trace->warnings, "it has no %s, so its requests are taken to come %s",
            r->fields[TIME].name, at_once ? "all at once" : "at random, at its request_rate");
    unsigned short seed[3] = {1, 2, 3};
    bool ok = r->in_list = true;
    for (size_t i = 0; ok && i < r->fields[UNTIMED].count; i++) {
        sf_short_text time = sf_real_text(time_s);
        ok = add_value(r, &r->fields[TIME],
                       &(sf_token){SF_TOKEN_STRING, .text = {time.text, strlen(time.text)}}, error);
        if (!at_once) time_s -= log1p(-erand48(seed)) / rate;
    }
    r->in_list = false;
    return ok;
}

static bool add_requests(reading *r, int64_t line, sf_error *error) {
    if (r->fields[TIME].count == 0 && r->is_later_turn && r->requests.layout.has_later_turns) {
        r->later_turns++;
        return true;
    }
    if (r->fields[TIME].count == 0 && r->fields[UNTIMED].count > 0 && !draw_times(r, error))
        return false;
    if (!check_fields(r, error)) return sf_bad_rows_count(r->bad_rows, false, line, error);
    for (size_t i = 0; i < r->fields[TIME].count; i++) {
        bool ok = add_request(r, error);
        if ((!ok && r->decimals.is_ambiguous) || !sf_bad_rows_count(r->bad_rows, ok, line, error))
            return false;
    }
    return true;
}

static bool is_time(const sf_token *token) {
    return token->text.length > 0 && *token->text.bytes >= '0' && *token->text.bytes <= '9';
}

static bool read_record(void *context, sf_scanner *scanner, const sf_token *token,
                        sf_error *error) {
    reading *r = context;
    if (token->kind == SF_TOKEN_ARRAY && scanner->depth == 1)
        return sf_scanner_each(scanner, read_record, r, error);
    for (field *f = r->fields; f < r->fields + r->field_count; f++)
        *f = (field){f->name, f->texts, .capacity = f->capacity};
    r->is_later_turn = false;
    int64_t line = scanner->line;
    if (token->kind == SF_TOKEN_OBJECT)
        return sf_scanner_each(scanner, read_member, r, error) && add_requests(r, line, error);
    if (scanner->depth == 1 && is_time(token))
        return add_value(r, &r->fields[TIME], token, error) && add_requests(r, line, error);
    sf_bad_input(error, "something other than an object is among the requests");
    return scanner->depth > 0 && sf_bad_rows_count(r->bad_rows, false, line, error);
}

// A line that was cut off, or that is no JSON, is a bad row. In an array, the rest would be lost.
static bool read_records(reading *r, sf_scanner *scanner, sf_error *error) {
    while (!sf_scanner_each(scanner, read_record, r, error)) {
        bool in_array = scanner->depth > 0 && !scanner->in_object[1];
        if (in_array || scanner->input->failed || r->decimals.is_ambiguous ||
            !sf_bad_rows_count(r->bad_rows, false, scanner->line, error) ||
            !sf_scanner_resume(scanner, error))
            return false;
    }
    return !scanner->left_open ||
           sf_bad_input(error, "the file ends early, inside its array of requests");
}

static bool name_fields(reading *r, sf_error *error) {
    const sf_trace *trace = r->requests.trace;
    if (!(r->fields = calloc(FIRST_COLUMN + trace->arrivals.column_count, sizeof *r->fields)))
        return sf_no_memory(error);
    r->field_count = FIRST_COLUMN + trace->arrivals.column_count;
    r->fields[TIME].name = r->requests.layout.time;
    r->fields[MODEL].name = r->requests.layout.model;
    r->fields[UNTIMED].name = r->requests.layout.untimed;
    r->fields[RATE].name = r->requests.layout.rate;
    for (size_t i = FIRST_COLUMN; i < r->field_count; i++)
        r->fields[i].name = trace->query.columns[i - FIRST_COLUMN];
    for (size_t i = 0; i < r->field_count; i++)
        r->has_dotted_names |= r->fields[i].name && strchr(r->fields[i].name, '.');
    return true;
}

bool sf_requests_from_json(sf_trace_file *file, sf_request_layout layout, sf_trace *trace,
                           sf_error *error) {
    reading r = {.bad_rows = &file->bad_rows, .decimals = {'.', .mark = '.'}};
    bool ok = sf_requests_begin(&r.requests, trace, layout, error) && name_fields(&r, error) &&
              read_records(&r, &file->scanner, error);
    if (ok) file->scanner.line = 0;
    if (ok && r.later_turns > 0)
        sf_warn(&trace->warnings,
                "later turns of sessions left out, since they have a delay after the answer before "
                "them, and no time: %" PRId64,
                r.later_turns);
    for (size_t i = 0; i < r.field_count; i++) free(r.fields[i].texts);
    free(r.fields);
    free(r.text.text);
    return sf_requests_end(&r.requests, ok, error);
}

#include "traces/readers/requests.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "traces/text/date.h"
#include "traces/text/names.h"

#include <stdlib.h>
#include <strings.h>

// A first arrival later than this is a clock's reading, not a wait.
#define EPOCH_NS (SF_SECOND * 86400 * 3650)

// The unit at the end of a name such as time_ms or "Start (s)", or SF_UNKNOWN.
static int scale_in_name(const char *name) {
    static const char *const units[][3] = {{"ns", "nanos", "nanoseconds"},
                                           {"us", "micros", "microseconds"},
                                           {"ms", "millis", "milliseconds"},
                                           {"s", "sec", "seconds"}};
    for (const char *end = name; (end = strpbrk(end, "_ ([.-")); end++)
        for (int i = 0; i < (int)SF_COUNT(units); i++)
            for (size_t j = 0; j < SF_COUNT(units[i]); j++)
                if (sf_same_name(end, units[i][j])) return 3 * i;
    return SF_UNKNOWN;
}

bool sf_requests_begin(sf_requests *requests, sf_trace *trace, sf_request_layout layout,
                       sf_error *error) {
    const sf_keys *keys = &trace->keys;
    if (keys->time_column && !(layout.time && sf_same_name(keys->time_column, layout.time)))
        layout = (sf_request_layout){keys->time_column, scale_in_name(keys->time_column),
                                     .model = layout.model};
    if (keys->time_unit) layout.scale = keys->time_scale;
    layout.may_be_seconds &= !keys->time_unit;
    if (keys->model_column)
        layout.model = strcasecmp(keys->model_column, "none") == 0 ? NULL : keys->model_column;
    for (const char *const *column = trace->query.columns; column && *column; column++)
        trace->arrivals.column_count++;
    *requests = (sf_requests){trace, layout,
                              .values = calloc(trace->arrivals.column_count + 1, sizeof(int64_t))};
    return requests->values || sf_no_memory(error);
}

bool sf_requests_parse_time(sf_requests *requests, sf_decimal_style *style, const char *text,
                            int64_t *ns, sf_error *error) {
    const sf_request_layout *layout = &requests->layout;
    bool is_date = sf_looks_like_date(text), ok;
    if (is_date)
        ok = sf_parse_date(text, ns, error);
    else if (layout->scale != SF_UNKNOWN || !*text)
        ok = sf_decimal_read(style, text, layout->scale, ns, error);
    else
        ok = sf_bad_input(error,
                          "\"%.200s\" is not a date; if it is a number, give time_unit as "
                          "ns, us, ms or s",
                          text);
    if (!ok && sf_date_is_ambiguous(text)) style->is_ambiguous = true;
    if (ok && (is_date ? requests->has_numbers : requests->has_dates))
        ok = sf_bad_input(error, "\"%.200s\" mixes dates and numbers with the rows above", text);
    if (ok && (*ns <= -SF_TIME_LIMIT_NS || *ns >= SF_TIME_LIMIT_NS))
        ok = sf_bad_input(error, "%.200s is beyond 146 years; is time_unit right?", text);
    if (ok && layout->may_be_seconds && strchr(text, '.')) requests->has_points = true;
    if (ok) *(is_date ? &requests->has_dates : &requests->has_numbers) = true;
    return ok || sf_fail_at(error, "%.200s", layout->time);
}

// Ids only have to differ, and some logs write digests, so each is kept as a hash of its text.
static bool parse_list(sf_requests *requests, const char *text, int64_t *place, sf_error *error) {
    static const char separators[] = "[](),; \t";
    sf_arrival_trace *trace = &requests->trace->arrivals;
    size_t first = trace->list_items++;
    if (!SF_RESERVE(trace->lists, requests->list_capacity, first + 2 + strlen(text) / 2))
        return sf_no_memory(error);
    for (size_t length; *(text += strspn(text, separators)); text += length) {
        length = strcspn(text, separators);
        trace->lists[trace->list_items++] = (int64_t)sf_hash_bytes(SF_HASH_START, text, length);
    }
    trace->lists[first] = (int64_t)(trace->list_items - first - 1);
    *place = (int64_t)first;
    return true;
}

static bool sum_times(sf_decimal_style *style, const char *text, int scale, int64_t *sum_ns,
                      sf_error *error) {
    char *copy = strdup(text), *rest = copy;
    bool ok = copy || sf_no_memory(error);
    for (*sum_ns = 0; ok && rest;) {
        int64_t ns;
        ok = sf_decimal_read(style, strsep(&rest, SF_BETWEEN_ITEMS), scale, &ns, error) &&
             ((ns > -SF_TIME_LIMIT_NS && ns < SF_TIME_LIMIT_NS &&
               llabs(*sum_ns += ns) < SF_TIME_LIMIT_NS / 2) ||
              sf_bad_input(error, "%.200s is too large a time; is its unit right?", text));
    }
    free(copy);
    return ok;
}

bool sf_requests_parse_value(sf_requests *requests, sf_decimal_style *style, size_t column,
                             const char *text, sf_error *error) {
    const char *name = requests->trace->query.columns[column];
    int64_t *value = &requests->values[column];
    *value = SF_NO_VALUE;
    if (!*text) return true;
    if (sf_ends_with(name, SF_LIST)) return parse_list(requests, text, value, error);
    if (sf_ends_with(name, SF_TIME))
        return sum_times(style, text, scale_in_name(name), value, error) ||
               sf_fail_at(error, "%.*s", (int)strlen(name) - 1, name);
    return sf_decimal_read_whole(style, text, value, error) || sf_fail_at(error, "%.200s", name);
}

bool sf_requests_add(sf_requests *requests, int64_t time_ns, const char *model, sf_error *error) {
    sf_arrival_trace *trace = &requests->trace->arrivals;
    size_t row = trace->request_count;
    if (row == SF_MOST_RECORDS)
        return sf_bad_input(error, "more than %d requests, the limit", SF_MOST_RECORDS);
    if (time_ns < 0 && requests->layout.keeps_origin && !requests->has_dates)
        return sf_bad_input(error, "the request arrives before 0; times count from the start");
    uint32_t id;
    if (!model) model = SF_NO_MODEL;
    if (!sf_id_pool_add(&requests->models, model, strlen(model), &id, error)) return false;
    if (!SF_RESERVE(trace->requests, requests->capacity, row + 1) ||
        !SF_RESERVE(trace->values, requests->value_capacity, (row + 1) * trace->column_count))
        return sf_no_memory(error);
    trace->requests[row] = (sf_request){time_ns, (int64_t)row, (int32_t)id};
    trace->request_count++;
    for (size_t i = 0; i < trace->column_count; i++)
        trace->values[row * trace->column_count + i] = requests->values[i];
    return true;
}

// Mooncake's own times are whole milliseconds, a few requests to the second.
static void settle_unit(const sf_requests *requests) {
    sf_arrival_trace *trace = &requests->trace->arrivals;
    int64_t first_ns = trace->requests[0].arrival_ns;
    int64_t last_ns = trace->requests[trace->request_count - 1].arrival_ns;
    if (requests->has_dates || first_ns == last_ns) return;
    double rate = (double)(trace->request_count - 1) * 1e9 / (double)(last_ns - first_ns);
    bool has_fractions = false;
    for (size_t i = 0; i < trace->request_count; i++)
        has_fractions |= trace->requests[i].arrival_ns % SF_MS != 0;
    // Seconds since 1970, from the year 2001 on.
    bool is_epoch = first_ns >= 1000000000 * SF_MS;
    bool fits = first_ns >= 0 && last_ns < SF_TIME_LIMIT_NS / 1000;
    if (fits && (is_epoch || (has_fractions && rate > 1000))) {
        for (size_t i = 0; i < trace->request_count; i++) trace->requests[i].arrival_ns *= 1000;
        sf_warn(&requests->trace->warnings,
                "took its times for seconds, since in Mooncake's milliseconds %.4g requests would "
                "come each second; set time_unit to s or ms",
                rate);
    } else if (fits && (has_fractions || requests->has_points || rate > 100)) {
        sf_warn(&requests->trace->warnings,
                "took its times for milliseconds, as Mooncake's are, which gives %.4g requests a "
                "second; some tools write seconds, so set time_unit to ms or s",
                rate);
    }
}

static void warn_of_quiet_head(const sf_trace *whole, int64_t origin_ns) {
    const sf_arrival_trace *trace = &whole->arrivals;
    size_t head = 0;
    while (head < trace->request_count &&
           trace->requests[head].arrival_ns - origin_ns < whole->keys.window.until_ns)
        head++;
    sf_requests_warn_of_quiet_head(trace->requests, head, trace->request_count, &whole->warnings);
}

static bool apply_window(const sf_requests *requests, sf_error *error) {
    sf_arrival_trace *trace = &requests->trace->arrivals;
    sf_window window = requests->trace->keys.window;
    int64_t origin_ns = trace->requests[0].arrival_ns, time_ns = 0;
    if (requests->layout.keeps_origin && !requests->has_dates && origin_ns < EPOCH_NS)
        origin_ns = 0;
    if (window.from_ns == 0) warn_of_quiet_head(requests->trace, origin_ns);
    size_t kept = 0;
    for (size_t i = 0; i < trace->request_count; i++) {
        time_ns = trace->requests[i].arrival_ns - origin_ns;
        if (time_ns < window.from_ns || time_ns >= window.until_ns) continue;
        trace->requests[kept] = trace->requests[i];
        trace->requests[kept++].arrival_ns = time_ns - window.from_ns;
    }
    trace->request_count = kept;
    trace->origin_ns = origin_ns + (kept > 0 ? window.from_ns : 0);
    return kept > 0 || sf_bad_input(error, "no request is in the window; the last arrives at %s",
                                    sf_rough_duration(time_ns).text);
}

// Numbers the models that are left in the window, in the order in which the file names them.
static bool name_models(const sf_requests *requests, sf_error *error) {
    sf_arrival_trace *trace = &requests->trace->arrivals;
    uint32_t count = requests->models.count;
    if (count == 1 && strcmp(sf_id_pool_at(&requests->models, 0), SF_NO_MODEL) == 0) {
        for (size_t i = 0; i < trace->request_count; i++) trace->requests[i].model = -1;
        return !requests->layout.model || !requests->trace->keys.model_column ||
               sf_bad_input(error, "no request has a \"%.200s\"", requests->layout.model);
    }
    int32_t *numbers = calloc(count, sizeof *numbers);
    trace->model_names = calloc(count, sizeof *trace->model_names);
    bool ok = numbers && trace->model_names;
    for (size_t i = 0; ok && i < trace->request_count; i++) numbers[trace->requests[i].model] = 1;
    for (uint32_t id = 0; ok && id < count; id++) {
        if (!numbers[id]) continue;
        numbers[id] = trace->model_count++;
        char *name = trace->model_names[numbers[id]] = strdup(sf_id_pool_at(&requests->models, id));
        if ((ok = name != NULL)) sf_name_clean(name);
    }
    for (size_t i = 0; ok && i < trace->request_count; i++)
        trace->requests[i].model = numbers[trace->requests[i].model];
    free(numbers);
    return ok || sf_no_memory(error);
}

bool sf_requests_end(sf_requests *requests, bool ok, sf_error *error) {
    sf_arrival_trace *trace = &requests->trace->arrivals;
    if (ok && trace->request_count > 0) {
        sf_requests_sort(trace->requests, trace->request_count);
        if (requests->layout.may_be_seconds) settle_unit(requests);
        ok = apply_window(requests, error) && name_models(requests, error);
    } else if (ok && trace->task_count == 0) {
        ok = sf_bad_input(error, "holds no requests");
    }
    sf_id_pool_free(&requests->models);
    free(requests->values);
    return ok;
}

// A DISB workload: tasks, each with a client and a load. A load of type `trace` lists its arrivals
// in milliseconds. A request's model is its task's id, or with model_column its model_name.
#include "traces/readers/requests.h"

#include "base/array.h"
#include "base/units.h"
#include "traces/text/names.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct disb {
    sf_requests requests;
    size_t task_capacity;
    sf_task *task; // the one being read, and its arrivals
    int64_t *times_ns;
    size_t time_count, time_capacity;
} disb;

static bool read_text(const sf_token *token, char **text, sf_error *error) {
    if (token->kind == SF_TOKEN_WORD && sf_raw_is(token->text, "null")) return true;
    sf_buffer buffer = {0};
    if (!sf_unescape(token->text, &buffer, error)) return false;
    sf_name_clean(buffer.text);
    free(*text);
    *text = buffer.text;
    return true;
}

static bool read_number(const sf_token *token, int scale, int64_t *value, sf_error *error) {
    return (sf_parse_scaled(token->text.bytes, token->text.length, scale, value) && *value >= 0 &&
            *value < SF_TIME_LIMIT_NS) ||
           sf_bad_input(error, "a time or frequency is negative, too large or not a number");
}

static bool read_time(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    (void)scanner;
    disb *d = context;
    if (!SF_RESERVE(d->times_ns, d->time_capacity, d->time_count + 1)) return sf_no_memory(error);
    return read_number(token, d->requests.layout.scale, &d->times_ns[d->time_count++], error);
}

static bool read_detail(void *context, sf_scanner *scanner, const sf_token *token,
                        sf_error *error) {
    disb *d = context;
    if (sf_raw_is(token->key, "type")) return read_text(token, &d->task->load, error);
    if (sf_raw_is(token->key, "model_name")) return read_text(token, &d->task->model, error);
    if (sf_raw_is(token->key, "trace") && token->kind == SF_TOKEN_ARRAY)
        return sf_scanner_each(scanner, read_time, d, error);
    if (!sf_raw_is(token->key, "frequency")) return true;
    int64_t millionths;
    if (!read_number(token, 6, &millionths, error)) return false;
    d->task->frequency = (double)millionths / 1e6;
    return true;
}

static bool read_member(void *context, sf_scanner *scanner, const sf_token *token,
                        sf_error *error) {
    disb *d = context;
    if (sf_raw_is(token->key, "id")) return read_text(token, &d->task->name, error);
    return token->kind != SF_TOKEN_OBJECT ||
           !(sf_raw_is(token->key, "load") || sf_raw_is(token->key, "client")) ||
           sf_scanner_each(scanner, read_detail, d, error);
}

static bool is_known_load(char *load) {
    static const char *const loads[] = {"trace", "continuous", "periodic", "poisson", "dependent"};
    for (char *at = load; *at; at++) *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < SF_COUNT(loads); i++)
        if (strcmp(load, loads[i]) == 0) return true;
    return false;
}

static bool add_requests(disb *d, sf_error *error) {
    sf_task *task = d->task;
    if (!task->name || !task->load)
        return sf_bad_input(error, "a task needs an id, and a load with a type");
    if (!is_known_load(task->load))
        return sf_bad_input(
            error,
            "the load type \"%.200s\" is not trace, continuous, periodic, poisson or dependent",
            task->load);
    if (!task->model && !(task->model = strdup(task->name))) return sf_no_memory(error);
    const char *key = d->requests.layout.model;
    const char *model = !key ? NULL : sf_same_name(key, "id") ? task->name : task->model;
    for (size_t i = 0; i < d->time_count; i++)
        if (!sf_requests_add(&d->requests, d->times_ns[i], model, error)) return false;
    return true;
}

static bool read_task(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    disb *d = context;
    sf_arrival_trace *trace = &d->requests.trace->arrivals;
    if (token->kind != SF_TOKEN_OBJECT) return sf_bad_input(error, "a task must be an object");
    if (!SF_RESERVE(trace->tasks, d->task_capacity, trace->task_count + 1))
        return sf_no_memory(error);
    d->task = &trace->tasks[trace->task_count++];
    *d->task = (sf_task){0};
    d->time_count = 0;
    return sf_scanner_each(scanner, read_member, d, error) && add_requests(d, error);
}

static bool read_section(void *context, sf_scanner *scanner, const sf_token *token,
                         sf_error *error) {
    disb *d = context;
    if (sf_raw_is(token->key, "time"))
        return read_number(token, 9, &d->requests.trace->arrivals.duration_ns, error);
    return !sf_raw_is(token->key, "tasks") || token->kind != SF_TOKEN_ARRAY ||
           sf_scanner_each(scanner, read_task, d, error);
}

static bool read_document(void *d, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    return token->kind == SF_TOKEN_OBJECT
               ? sf_scanner_each(scanner, read_section, d, error)
               : sf_bad_input(error, "a DISB workload must be one JSON object");
}

static bool check_keys(const sf_requests *requests, sf_error *error) {
    const char *key = requests->layout.model;
    if (requests->trace->arrivals.column_count > 0)
        return sf_bad_input(error, "a DISB workload has no column \"%.200s\"",
                            requests->trace->query.columns[0]);
    return !key || sf_same_name(key, "id") || sf_same_name(key, "model_name") ||
           sf_bad_input(error, "a DISB workload's model_column is id, model_name or none");
}

static bool read_disb(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    disb d = {0};
    bool ok = sf_requests_begin(&d.requests, trace,
                                (sf_request_layout){"trace", 6, NULL, "id", true}, error) &&
              check_keys(&d.requests, error) &&
              sf_scanner_each(&file->scanner, read_document, &d, error);
    if (ok) file->scanner.line = 0;
    free(d.times_ns);
    return sf_requests_end(&d.requests, ok, error);
}

static bool knows_start(const sf_trace_file *file) {
    return !file->keys->time_column && sf_trace_file_has_key(file, "tasks") &&
           sf_trace_file_has_key(file, "load");
}

const sf_reader sf_disb_reader = {"disb", SF_TRACE_ARRIVALS, knows_start, .read = read_disb};

#include "cli/inspect.h"

#include "analysis/json.h"
#include "analysis/report/table.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct model_count {
    const char *name;
    int32_t model;
    int64_t requests;
} model_count;

typedef struct findings {
    int64_t span_ns, most_at_once, most_in_a_second;
    double rate;
    model_count *models; // the commonest first
} findings;

static int commonest_first(const void *left, const void *right) {
    const model_count *a = left, *b = right;
    if (a->requests != b->requests) return a->requests > b->requests ? -1 : 1;
    return a->model - b->model;
}

static int64_t most_within(const sf_arrival_trace *trace, int64_t ns) {
    size_t most = 0;
    for (size_t first = 0, last = 0; last < trace->request_count; last++) {
        while (trace->requests[last].arrival_ns - trace->requests[first].arrival_ns >= ns) first++;
        if (last - first + 1 > most) most = last - first + 1;
    }
    return (int64_t)most;
}

static bool find(const sf_arrival_trace *trace, findings *found, sf_error *error) {
    size_t count = trace->request_count;
    *found = (findings){0, most_within(trace, 1), most_within(trace, SF_SECOND), NAN,
                        calloc((size_t)trace->model_count + 1, sizeof *found->models)};
    if (!found->models) return sf_no_memory(error);
    if (count > 0)
        found->span_ns = trace->requests[count - 1].arrival_ns - trace->requests[0].arrival_ns;
    if (found->span_ns > 0) found->rate = (double)(count - 1) * 1e9 / (double)found->span_ns;
    for (int32_t i = 0; i < trace->model_count; i++)
        found->models[i] = (model_count){trace->model_names[i], i};
    for (size_t i = 0; i < count && trace->model_count > 0; i++)
        found->models[trace->requests[i].model].requests++;
    qsort(found->models, (size_t)trace->model_count, sizeof *found->models, commonest_first);
    return true;
}

static bool print_json(const sf_trace *whole, const findings *found, sf_error *error) {
    const sf_arrival_trace *trace = &whole->arrivals;
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "format", whole->format);
    sf_json_integer(&json, "requests", (int64_t)trace->request_count);
    sf_json_real(&json, "span_s", (double)found->span_ns / 1e9);
    sf_json_real(&json, "rate", found->rate);
    sf_json_integer(&json, "most_in_a_second", found->most_in_a_second);
    sf_json_integer(&json, "most_at_once", found->most_at_once);
    sf_json_object(&json, "models");
    for (int32_t i = 0; i < trace->model_count; i++)
        sf_json_integer(&json, found->models[i].name, found->models[i].requests);
    sf_json_object_end(&json);
    sf_json_array(&json, "tasks");
    for (size_t i = 0; i < trace->task_count; i++) {
        sf_json_object(&json, NULL);
        sf_json_text(&json, "name", trace->tasks[i].name);
        sf_json_text(&json, "model", trace->tasks[i].model);
        sf_json_text(&json, "load", trace->tasks[i].load);
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static bool print_models(const sf_arrival_trace *trace, const findings *found, sf_error *error) {
    if (trace->model_count == 0) return true;
    sf_table table = {0};
    sf_table_column(&table, "requests", SF_RIGHT);
    sf_table_column(&table, "model", SF_LEFT);
    for (int32_t i = 0; i < trace->model_count && i < SF_INSPECT_ROWS; i++) {
        sf_table_cell(&table, "%" PRId64, found->models[i].requests);
        sf_table_cell(&table, "%s", *found->models[i].name ? found->models[i].name : "(none)");
    }
    putchar('\n');
    if (!sf_table_print(&table, stdout, error)) return false;
    if (trace->model_count > SF_INSPECT_ROWS)
        printf("and %d more\n", trace->model_count - SF_INSPECT_ROWS);
    return true;
}

static bool print_tasks(const sf_arrival_trace *trace, sf_error *error) {
    if (trace->task_count == 0) return true;
    sf_table table = {0};
    sf_table_column(&table, "task", SF_LEFT);
    sf_table_column(&table, "runs", SF_LEFT);
    sf_table_column(&table, "load", SF_LEFT);
    for (size_t i = 0; i < trace->task_count; i++) {
        sf_table_cell(&table, "%s", trace->tasks[i].name);
        sf_table_cell(&table, "%s", trace->tasks[i].model);
        sf_table_cell(&table, "%s", trace->tasks[i].load);
    }
    putchar('\n');
    return sf_table_print(&table, stdout, error);
}

static bool print_text(const sf_trace *trace, const findings *found, sf_error *error) {
    printf("format    %s\n", trace->format);
    printf("requests  %zu\n", trace->arrivals.request_count);
    printf("span      %s\n", sf_rough_duration(found->span_ns).text);
    if (found->span_ns > 0) printf("rate      %.4g a second\n", found->rate);
    printf("bursts    %" PRId64 " in a second, %" PRId64 " at once\n", found->most_in_a_second,
           found->most_at_once);
    return print_models(&trace->arrivals, found, error) && print_tasks(&trace->arrivals, error);
}

static void warn_of_no_model(const sf_trace *trace, const findings *found) {
    for (int32_t i = 0; i < trace->arrivals.model_count; i++)
        if (strcmp(found->models[i].name, SF_NO_MODEL) == 0)
            sf_warn(&trace->warnings,
                    "requests with no model: %" PRId64
                    "; a workload's `unmatched` says what becomes of them",
                    found->models[i].requests);
}

bool sf_inspect_requests(const sf_trace *trace, bool as_json, sf_error *error) {
    findings found;
    bool ok = find(&trace->arrivals, &found, error) &&
              (as_json ? print_json : print_text)(trace, &found, error);
    if (ok) warn_of_no_model(trace, &found);
    free(found.models);
    return ok;
}

#include "traces/arrival_trace.h"

#include <stdlib.h>

static int by_arrival(const void *left, const void *right) {
    const sf_request *a = left, *b = right;
    if (a->arrival_ns != b->arrival_ns) return a->arrival_ns < b->arrival_ns ? -1 : 1;
    return (a->source_row > b->source_row) - (a->source_row < b->source_row);
}

void sf_requests_sort(sf_request *requests, size_t count) {
    // Most logs are in order, and qsort would take a second copy of a long one.
    size_t sorted = 1;
    while (sorted < count && by_arrival(&requests[sorted - 1], &requests[sorted]) <= 0) sorted++;
    if (sorted < count) qsort(requests, count, sizeof *requests, by_arrival);
}

void sf_requests_warn_of_quiet_head(const sf_request *requests, size_t head, size_t count,
                                    const sf_warnings *warnings) {
    // Chance alone rarely makes so many requests so much sparser.
    enum { FEWEST = 8, TIMES_QUIETER = 3 };
    if (head == 0 || count - head < FEWEST) return;
    double head_s = (double)(requests[head].arrival_ns - requests[0].arrival_ns) / 1e9;
    double rest_s = (double)(requests[count - 1].arrival_ns - requests[head].arrival_ns) / 1e9;
    if (head_s == 0 || rest_s == 0) return;
    double rest_rate = (double)(count - head - 1) / rest_s;
    if (rest_rate * head_s > TIMES_QUIETER * (double)(head < FEWEST ? FEWEST : head))
        sf_warn(warnings,
                "only the log's first %zu requests are taken, and they are far quieter than the "
                "rest: %.3g a second, against %.3g; choose a part with `busiest` or `window`",
                head, (double)head / head_s, rest_rate);
}

void sf_arrival_trace_free(sf_arrival_trace *trace) {
    for (int32_t i = 0; i < trace->model_count; i++) free(trace->model_names[i]);
    for (size_t i = 0; i < trace->task_count; i++) {
        free(trace->tasks[i].name);
        free(trace->tasks[i].model);
        free(trace->tasks[i].load);
    }
    free(trace->model_names);
    free(trace->requests);
    free(trace->values);
    free(trace->lists);
    free(trace->tasks);
    *trace = (sf_arrival_trace){0};
}

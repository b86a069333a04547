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
    free(trace->tasks);
    *trace = (sf_arrival_trace){0};
}

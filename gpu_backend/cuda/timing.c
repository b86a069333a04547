#include "gpu_backend/cuda/timing.h"

#include "base/array.h"
#include "base/units.h"
#include "gpu_backend/cuda/memory_load.h"
#include "gpu_backend/cuda/tracer.h"

#include <stdlib.h>
#include <time.h>

// The first passes warm the caches and raise the clocks. A long graph gets one confined pass.
enum { WARM_PASSES = 4, MOST_PASSES = 7, CONFINED_PASSES = 3, SM_UNIT = 8 };
#define LONG_PASS_NS (10 * SF_MS)
#define PATIENCE_NS (5 * SF_SECOND)

// Each part of the GPU is the first of two partitions, and the copy runs on the second.
static const int32_t eighths[] = {6, 4, 2, 1};
enum { PARTS = SF_COUNT(eighths), HALF = 1 };

// With fewer hardware queues, the copy could hold up the work that is to run beside it.
enum { FEWEST_CONNECTIONS = 4 };

// The passes of one graph under one condition.
typedef struct series {
    const sf_green *green; // or NULL for the whole GPU
    bool beside_copy;
    int32_t passes;
} series;

// Each series that has run, in the order of their spans.
typedef struct timing {
    const sf_graph *graph;
    const sf_cuda_card *card;
    int64_t pass_ns; // roughly, on the whole GPU
    sf_greens parts[PARTS];
    series items[PARTS + 2];
    int32_t count, launches;
} timing;

// NULL if the GPU cannot be divided so.
static const sf_greens *open_part(timing *t, size_t index) {
    const sf_cuda_card *card = t->card;
    int32_t sms = card->sms * eighths[index] / 8 / SM_UNIT * SM_UNIT;
    const sf_partition split[] = {{"timed", 0, sms}, {"copy", sms, card->sms - sms}};
    int32_t count = index == HALF && sf_cuda.connections >= FEWEST_CONNECTIONS ? 2 : 1;
    sf_greens *part = &t->parts[index];
    return sms > 0 && sf_greens_open(part, split, count, &(sf_error){0}) ? part : NULL;
}

static bool launch_passes(timing *t, const sf_gpu_slice *whole, series s, sf_error *error) {
    sf_target target = {s.green ? s.green->stream : NULL};
    t->items[t->count++] = s;
    for (int32_t pass = 0; pass < s.passes; pass++)
        if (!sf_tracer_launch(whole, target, (uint64_t)t->launches++, error)) return false;
    return true;
}

static bool time_alone(timing *t, sf_error *error) {
    sf_gpu_slice whole = {0};
    bool ran =
        sf_gpu_slice_build(&whole, t->graph, (sf_cut){0, t->graph->node_count}, SF_ONE_COPY, error);
    int64_t start_ns = sf_clock_ns();
    for (int pass = 0; ran && pass < WARM_PASSES; pass++)
        ran = sf_gpu_slice_launch(&whole, (sf_target){0}, error);
    ran = ran && launch_passes(t, &whole, (series){.passes = MOST_PASSES}, error) &&
          sf_cuda_synchronize(error);
    t->pass_ns = (sf_clock_ns() - start_ns) / (WARM_PASSES + MOST_PASSES);
    sf_gpu_slice_free(&whole);
    return ran;
}

// Blocks that wait for each other without being cooperative never end on too few SMs.
static bool await_confined(const sf_green *green, int64_t patience_ns, sf_error *error) {
    int64_t until_ns = sf_clock_ns() + patience_ns;
    CUresult state;
    while ((state = sf_cuda.cuStreamQuery(green->stream)) == CUDA_ERROR_NOT_READY &&
           sf_clock_ns() < until_ns)
        nanosleep(&(struct timespec){.tv_nsec = 100 * SF_US}, NULL);
    if (state != CUDA_ERROR_NOT_READY) return sf_cuda_check(state, "cuStreamQuery", error);
    sf_cuda.stuck = true;
    return sf_fail(error, "it never ends there, as when a kernel's blocks wait for each other");
}

static bool time_beside_copy(timing *t, const sf_gpu_slice *whole, series s, const sf_green *others,
                             int64_t patience_ns, sf_error *error) {
    sf_memory_load load = {0};
    s.beside_copy = true;
    bool ran = !sf_memory_load_start(&load, t->card, others, patience_ns, &(sf_error){0}) ||
               (launch_passes(t, whole, s, error) && await_confined(s.green, patience_ns, error));
    sf_memory_load_stop(&load);
    return ran;
}

static bool time_confined(timing *t, const sf_greens *part, sf_error *error) {
    const sf_green *green = &part->items[0];
    int64_t pass_ns = t->pass_ns * t->card->sms / green->sms;
    int64_t patience_ns = PATIENCE_NS + 20 * pass_ns;
    series s = {green, .passes = pass_ns > LONG_PASS_NS ? 1 : CONFINED_PASSES};
    sf_gpu_slice whole = {0};
    bool fits = sf_green_check_graph(green, t->graph, &(sf_error){0}) &&
                sf_gpu_slice_build(&whole, t->graph, (sf_cut){0, t->graph->node_count},
                                   &(sf_placement){green, {green->stream}, 1}, &(sf_error){0});
    bool ran =
        !fits ||
        (launch_passes(t, &whole, s, error) && await_confined(green, patience_ns, error) &&
         (part->count == 1 || time_beside_copy(t, &whole, s, &part->items[1], patience_ns, error)));
    sf_gpu_slice_free(&whole);
    return ran ||
           sf_fail(error, "timing it on %d SMs: %s; leave that out with --set gpu.time_confined=no",
                   green->sms, error->message);
}

static bool run_series(timing *t, bool confined, sf_error *error) {
    if (!time_alone(t, error)) return false;
    for (size_t i = 0; confined && i < PARTS; i++) {
        const sf_greens *part = open_part(t, i);
        const sf_green *last = t->items[t->count - 1].green;
        bool is_new = part && (!last || last->sms != part->items[0].sms);
        if (is_new && !time_confined(t, part, error)) return false;
    }
    return true;
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

// Of a node's span in the first pass, and those that follow it in the later ones.
static int64_t median_ns(const sf_span *span, int32_t passes, int32_t nodes) {
    int64_t times[MOST_PASSES];
    for (int32_t pass = 0; pass < passes; pass++, span += nodes)
        times[pass] = span->end_ns - span->start_ns;
    qsort(times, (size_t)passes, sizeof *times, compare_times);
    return times[passes / 2];
}

static bool take_medians(const timing *t, const sf_spans *spans, sf_node_times *times,
                         sf_error *error) {
    int32_t nodes = t->graph->node_count;
    size_t expected = (size_t)nodes * (size_t)t->launches;
    if (spans->count != expected)
        return sf_fail(error, "CUPTI timed %zu of %zu stages; is another profiler attached?",
                       spans->count, expected);
    const sf_span *first = spans->items;
    for (const series *s = t->items; s < t->items + t->count; s++) {
        for (int32_t node = 0; node < nodes; node++) {
            int64_t ns = median_ns(first + node, s->passes, nodes);
            sf_confined_times *confined = &times[node].confined;
            if (s->green)
                confined->items[confined->count++] =
                    (sf_confined_time){s->green->sms, s->beside_copy, ns};
            else
                times[node].alone_ns = ns;
        }
        first += (ptrdiff_t)s->passes * nodes;
    }
    return true;
}

bool sf_time_nodes(sf_graph *graph, const sf_cuda_card *card, bool confined, sf_node_times *times,
                   sf_error *error) {
    if (!sf_graph_chain(graph, error) || !sf_cuda_synchronize(error) || !sf_tracer_start(error))
        return false;
    timing t = {graph, card};
    sf_spans spans = {0};
    bool ran = run_series(&t, confined, error);
    ran = sf_tracer_stop(&spans, ran ? error : &(sf_error){0}) && ran &&
          take_medians(&t, &spans, times, error);
    free(spans.items);
    for (size_t i = 0; i < PARTS; i++) sf_greens_close(&t.parts[i]);
    return ran;
}

// Blocks simulated per second of processor time, over the events per second of a tight binary heap
// with a key for each block that the GPU holds: the least that one event per block would cost.
// Usage: sim_speed [WORKLOAD [POLICY]], by default `light` under `srpt`, whose target is 10.
#include "base/array.h"
#include "policies/core/play.h"
#include "sim/sim.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { HEAP_KEYS = 1056, HEAP_EVENTS = 5000000, ROUNDS = 7, TARGET = 10 };

typedef struct totals {
    const sf_model *models;
    int64_t blocks, stages, end_ns;
    double seconds;
} totals;

static double processor_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

// Each event replaces the least key with a later one, in one pass down the heap.
static double heap_events_per_second(void) {
    static int64_t keys[HEAP_KEYS + 1];
    for (size_t i = 0; i < HEAP_KEYS; i++) keys[i] = (int64_t)i;
    keys[HEAP_KEYS] = INT64_MAX;
    uint64_t random = 1;
    double started = processor_seconds();
    for (int event = 0; event < HEAP_EVENTS; event++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        int64_t key = keys[0] + (int64_t)(random >> 48);
        size_t at = 0;
        for (size_t child = 1; child < HEAP_KEYS; at = child, child = 2 * at + 1) {
            child += keys[child + 1] < keys[child];
            if (keys[child] >= key) break;
            keys[at] = keys[child];
        }
        keys[at] = key;
    }
    return keys[0] > 0 ? HEAP_EVENTS / (processor_seconds() - started) : NAN;
}

static bool count_job(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    if (event->kind != SF_EVENT_JOB) return true;
    totals *sum = context;
    const sf_profile *profile = &sum->models[event->job.model].profiles[0];
    for (int32_t i = 0; i < profile->stage_count; i++) sum->blocks += profile->stages[i].blocks;
    sum->stages += profile->stage_count;
    sum->end_ns = event->job.finish_ns;
    return true;
}

static bool simulate(const sf_workload *workload, const sf_spec *spec, const sf_device *device,
                     const sf_sim_choices *options, totals *sum, sf_error *error) {
    *sum = (totals){.models = workload->models};
    double started = processor_seconds();
    sf_backend *backend = sf_sim_open(&(sf_sim_config){device, 32, options}, error);
    if (!backend) return false;
    sf_dispatcher_config config = {.models = workload->models,
                                   .model_count = workload->model_count,
                                   .device = device,
                                   .spec = spec,
                                   .backend = backend};
    sf_dispatcher *dispatcher = sf_dispatcher_open(&config, error);
    sf_arrivals *arrivals = dispatcher ? sf_arrivals_open(workload, error) : NULL;
    bool ok = arrivals &&
              sf_play(dispatcher, arrivals, (sf_event_sink){count_job, sum}, NULL, NULL, error);
    sf_arrivals_close(arrivals);
    sf_dispatcher_close(dispatcher);
    backend->ops->close(backend);
    sum->seconds = processor_seconds() - started;
    return ok;
}

// Heap and simulator take turns, and each keeps its best round.
static bool measure(const sf_workload *workload, const sf_spec *spec, const sf_device *device,
                    bool vectorise, double *ratio, sf_error *error) {
    sf_sim_choices options = {.vectorise = vectorise};
    totals sum = {0};
    double heap_rate = 0, seconds = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        heap_rate = fmax(heap_rate, heap_events_per_second());
        if (!simulate(workload, spec, device, &options, &sum, error)) return false;
        seconds = fmin(seconds, sum.seconds);
    }
    double block_rate = (double)sum.blocks / seconds;
    *ratio = block_rate / heap_rate;
    printf("%-9s  %12.0f  %11.1f  %5.1f  %12.0f  %9.1fx\n", vectorise ? "yes" : "no",
           block_rate / 1e6, heap_rate / 1e6, *ratio, seconds * 1e9 / (double)sum.stages,
           (double)sum.end_ns / 1e9 / seconds);
    return true;
}

int main(int argc, char **argv) {
    sf_error error;
    sf_device device;
    sf_workload workload;
    sf_spec *spec = sf_spec_open(argc > 2 ? argv[2] : "srpt", &error);
    double ratio, portable_ratio;
    puts("vectorise  M blocks / s  M heap / s   ratio  ns per stage  real time");
    if (!spec || !sf_device_load("h200", &device, &error) ||
        !sf_workload_load(argc > 1 ? argv[1] : "light", NULL, &workload, NULL, &error) ||
        !measure(&workload, spec, &device, true, &ratio, &error) ||
        !measure(&workload, spec, &device, false, &portable_ratio, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    sf_workload_free(&workload);
    sf_device_free(&device);
    sf_spec_close(spec);
    if (argc > 1) return 0;
    printf("target: a ratio of at least %d: %s\n", TARGET, ratio >= TARGET ? "met" : "MISSED");
    return ratio < TARGET;
}

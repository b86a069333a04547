// Plays jobs through the dispatcher and the simulator, and keeps the rows.
#ifndef SF_TESTS_SUPPORT_PLAYED_H
#define SF_TESTS_SUPPORT_PLAYED_H

#include "base/array.h"
#include "policies/core/play.h"

// The section of a model whose kernels have one small block. More keys may follow.
#define MODEL(name, kernels, time) \
    "[model " #name "]\nkernels = " #kernels "\nblocks = 1\nthreads = 32\nblock_time = " #time "\n"

typedef struct played {
    sf_workload workload;
    sf_device device;
    sf_job_row *jobs;     // by job
    sf_slice_row *slices; // in order of dispatch
    sf_kernel_row *kernels;
    size_t job_count, slice_count, kernel_count, counter_count;
    size_t job_capacity, slice_capacity, kernel_capacity;
} played;

// `text` is a workload file.
played play_workload(const char *text, const char *spec, const char *device);

// The same, with `drive` in place of sf_play.
typedef bool play_driver(void *context, sf_dispatcher *dispatcher, sf_arrivals *arrivals,
                         sf_event_sink sink, sf_error *error);
played play_driven(const char *text, const char *policy, const char *device, play_driver *drive,
                   void *context);

// The same with these arrivals, on `ideal`. `models` is a workload's [model] sections.
played play_arrivals(const char *models, const sf_arrival *arrivals, size_t count,
                     const char *spec);

// Takes the arrivals as {time, model}, ...
#define PLAY(models, spec, ...)                                                                 \
    play_arrivals(models, (sf_arrival[]){__VA_ARGS__}, SF_COUNT(((sf_arrival[]){__VA_ARGS__})), \
                  spec)

// Of one model's jobs that were done, or of all models' if it is negative.
double mean_latency_ns(const played *run, int32_t model);

void played_free(played *run);

#endif

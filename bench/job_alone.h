// Times jobs of one model, one at a time, under the dispatcher on either backend.
#ifndef SF_BENCH_JOB_ALONE_H
#define SF_BENCH_JOB_ALONE_H

#include "base/array.h"
#include "policies/core/loop.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct latencies {
    double p50_us, p99_us;
} latencies;

static sf_error error;

static inline void must(bool ok) {
    if (ok) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static inline int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static inline bool keep_latency(void *times, const sf_event *event, sf_error *unused) {
    (void)unused;
    if (event->kind == SF_EVENT_JOB)
        ((int64_t *)times)[event->job.job] = event->job.finish_ns - event->job.arrival_ns;
    return true;
}

// `name` is the model's, by which the backend knows a capture.
static inline latencies time_jobs(sf_backend *backend, const sf_device *device, const char *name,
                                  sf_profile *profile, const char *policy, size_t jobs) {
    sf_model model = {.name = (char *)name,
                      .profiles = profile,
                      .profile_count = 1,
                      .share = 1,
                      .replicas = 1,
                      .deadline_ns = SF_NEVER};
    sf_spec *spec = sf_spec_open(policy, &error);
    int64_t *times = calloc(jobs, sizeof *times);
    sf_arrival *arrivals = calloc(jobs, sizeof *arrivals);
    must(spec && ((times && arrivals) || sf_no_memory(&error)));
    sf_dispatcher *dispatcher =
        sf_dispatcher_open(&(sf_dispatcher_config){&model, 1, device, spec, backend}, &error);
    sf_job_list list = {arrivals, jobs, .one_at_a_time = true};
    must(dispatcher &&
         sf_loop_run_list(dispatcher, list, (sf_event_sink){keep_latency, times}, NULL, &error));
    free(arrivals);
    sf_dispatcher_close(dispatcher);
    sf_spec_close(spec);
    qsort(times, jobs, sizeof *times, compare_times);
    int64_t median_ns = times[jobs / 2], p99_ns = times[jobs - 1 - jobs / 100];
    latencies result = {(double)median_ns / 1e3, (double)p99_ns / 1e3};
    free(times);
    return result;
}

#endif

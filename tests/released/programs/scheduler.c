// Schedules three jobs through the released scheduler.h, and prints what it collects.
// Usage: scheduler WORKLOAD DATABASE
#include <sofrito/scheduler.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    sf_scheduler_config config = {
        sizeof config, 3,         argv[1],
        "fifo",        "sim",     (const char *const[]){"short.priority=1", NULL},
        argv[2],       "program", "slices"};
    sf_error error;
    sf_scheduler *scheduler = sf_scheduler_open(&config, &error);
    if (!scheduler) return fprintf(stderr, "%s\n", error.message), 1;
    for (uint64_t tag = 10; tag < 14; tag++) {
        sf_submission job = {
            sizeof job, sf_scheduler_model(scheduler, tag == 11 ? "long" : "short"), .tag = tag};
        printf("admission %d\n", sf_scheduler_submit(scheduler, &job));
    }
    sf_scheduler_stop(scheduler, false);
    // The guard shows a write past the released struct's end.
    struct {
        sf_completion done;
        int64_t guard;
    } got = {.guard = 77};
    while (sf_scheduler_collect(scheduler, &got.done))
        printf("tag %d job %d ending %d timed %d guard %d\n", (int)got.done.tag, (int)got.done.job,
               got.done.ending, got.done.latency_ns >= 100000, (int)got.guard);
    return sf_scheduler_failure(scheduler) || !sf_scheduler_close(scheduler, &error);
}

// After Clockwork (OSDI 2020): one job at a time, so that its time is predictable, in order of
// deadline. A job that can no longer meet its deadline is dropped before it wastes the GPU.
// Good in overload, where the jobs that it serves are on time. Small jobs leave the GPU part idle.
#include <sofrito/policy.h>

typedef struct drop_late {
    double margin;
    int64_t drops;
} drop_late;

static const sf_option options[] = {
    SF_OPTION(drop_late, margin, "margin", REAL, "1.05",
              "how much longer than estimated a job takes", .min = 0, .max = 100),
    {0},
};

static int64_t rank(void *state, const sf_job *job) {
    (void)state;
    return job->deadline_ns;
}

static sf_decision pick(void *state, const sf_host *host) {
    drop_late *self = state;
    const sf_job *job = sf_best(host, SF_ANY_MODEL);
    // A waiting job's own estimate is for a batch of one; its next slice is of the batch to come.
    double left_ns = fmax((double)job->remaining_ns, (double)sf_next_slice(job)->duration_ns);
    int64_t finish_ns = host->now_ns + (int64_t)(self->margin * left_ns);
    if (finish_ns <= job->deadline_ns) return (sf_decision){SF_DISPATCH, 0, job};
    // The dispatcher never declines a drop, so this one can be counted here.
    sf_log_counter(host, "drops", (double)++self->drops);
    return (sf_decision){SF_DROP, 0, job};
}

SF_POLICY(drop_late, .summary = "earliest deadline first, dropping jobs that would be late",
          .defaults = "grain=job,slots=1,depth=1", .options = options,
          .state_bytes = sizeof(drop_late), .rank = rank, .pick = pick)

// After Symphony (2023): a batch is held back to grow for as long as its oldest job's deadline
// allows, and then goes whole.
// Good when deadlines are what counts, since larger batches leave more of the GPU for other work.
// Latencies rise to just under the deadlines, and a job with no deadline is never held.
#include <sofrito/policy.h>

typedef struct hold_back {
    double margin;
} hold_back;

static const sf_option options[] = {
    SF_OPTION(hold_back, margin, "margin", REAL, "2",
              "how much longer than alone a batch may take beside others", .min = 1, .max = 100),
    {0},
};

// The last moment at which the batch could still take one more job and end in time.
static int64_t release_ns(const hold_back *self, const sf_host *host, int32_t index) {
    const sf_model_info *model = host->models[index];
    const sf_job *oldest = sf_next_waiting(host, index, NULL);
    for (int32_t i = 0; oldest && oldest->deadline_ns != SF_NEVER && i < model->profile_count; i++)
        if (model->profiles[i]->batch_size > model->waiting_jobs)
            return oldest->deadline_ns -
                   (int64_t)(self->margin * (double)model->profiles[i]->duration_ns);
    return 0;
}

static void schedule(void *state, const sf_host *host, sf_order *order) {
    int64_t wake_ns = SF_NEVER;
    order->job = NULL;
    for (int32_t model = 0; model < host->model_count; model++) {
        const sf_job *job = sf_best(host, model);
        if (!job) continue;
        int64_t due_ns = job->batch_jobs > 0 ? 0 : release_ns(state, host, model);
        if (due_ns > host->now_ns)
            wake_ns = due_ns < wake_ns ? due_ns : wake_ns;
        else if (!order->job || job->deadline_ns < order->job->deadline_ns)
            order->job = job;
    }
    sf_wake_at(host, wake_ns);
}

SF_POLICY(hold_back, .summary = "holds each batch back for as long as its deadlines allow",
          .defaults = "grain=job", .options = options, .state_bytes = sizeof(hold_back),
          .schedule = schedule)

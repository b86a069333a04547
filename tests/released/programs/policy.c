// A policy for version 1 of the header. It logs a hash of every member of every struct that it is
// given, and accounts that must balance.
#include <sofrito/policy.h>

#include <string.h>

typedef struct state {
    int64_t most_slices;
    uint32_t seen;
    int64_t in_flight_ns, in_flight_blocks, dispatched_ns, open_jobs;
} state;

static void see_numbers(state *self, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) self->seen = self->seen * 31 + (uint32_t)numbers[i];
}

#define SEE(self, ...) \
    see_numbers(self, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static int64_t text(const char *given) {
    return given ? (int64_t)strlen(given) * 256 + given[0] : -1;
}

static void see_resources(state *self, sf_resources r) {
    SEE(self, r.blocks, r.threads, r.registers, r.shared_bytes);
}

static void see_slice(state *self, const sf_slice *s) {
    SEE(self, s->size >= sizeof *s, s->first_stage, s->stages, s->kernels, s->stream_priority,
        s->job->id, s->step, s->duration_ns, s->dispatch_ns, s->finish_ns, s->service_ns);
    see_resources(self, s->demand);
}

static void see_job(state *self, const sf_job *j) {
    SEE(self, j->size >= sizeof *j, j->model, j->id, j->arrival_ns, j->deadline_ns, j->remaining_ns,
        j->dispatched_ns, j->service_ns, j->step, j->slices_in_flight, j->stream_priority, *j->word,
        sf_standing(j), text(sf_user_key(j->host, j->model, "team")));
    const sf_model_info *m = sf_model_of(j);
    SEE(self, m->size >= sizeof *m, text(m->name), m->priority, m->deadline_ns, m->replicas,
        (int64_t)(m->share * 1024), m->alone_ns, m->open_jobs, m->jobs_with_work,
        *(int64_t *)m->state);
    const sf_stage_info *s = sf_coming_stage(j, 0);
    if (s)
        SEE(self, s->size >= sizeof *s, s->is_kernel, text(s->name), s->duration_ns, s->bytes,
            s->blocks, s->threads, s->registers, s->shared_bytes, s->blocks_per_sm);
}

static void see_host(state *self, const sf_host *h) {
    const sf_device_info *d = h->device;
    SEE(self, h->size >= sizeof *h, h->model_count, h->now_ns, h->open_jobs, h->models_with_work,
        h->jobs_in_flight, h->slices_in_flight, d->size >= sizeof *d, d->sms, d->top_priority,
        text(d->name));
    see_resources(self, h->demand);
    see_resources(self, d->capacity);
}

static int64_t rank(void *self, const sf_job *job) {
    (void)self;
    return job->remaining_ns;
}

static sf_decision pick(void *context, const sf_host *host) {
    state *self = context;
    if (host->slices_in_flight >= self->most_slices) return (sf_decision){SF_WAIT};
    const sf_job *job = sf_best(host, SF_ANY_MODEL);
    return (sf_decision){SF_DISPATCH, sf_model_priority(self, job), job};
}

static void on_arrival(void *context, const sf_job *job) {
    state *self = context;
    self->open_jobs++;
    ++*(int64_t *)sf_model_of(job)->state;
    see_job(self, job);
    see_slice(self, sf_next_slice(job));
    if (job->id == 0) sf_wake_at(job->host, job->arrival_ns + 7);
}

static void on_wake(void *self, const sf_host *host) {
    see_host(self, host);
    see_slice(self, sf_slice_in_flight(host, 0));
    sf_rerank(host, SF_ANY_MODEL);
}

static void on_dispatch(void *context, const sf_slice *slice) {
    state *self = context;
    self->in_flight_ns += slice->duration_ns;
    self->in_flight_blocks += slice->demand.blocks;
    self->dispatched_ns += slice->duration_ns;
    ++*slice->job->word;
    see_slice(self, slice);
}

static void on_completion(void *context, const sf_slice *slice) {
    state *self = context;
    self->in_flight_ns -= slice->duration_ns;
    self->in_flight_blocks -= slice->demand.blocks;
    --*slice->job->word;
    see_slice(self, slice);
}

static void on_finish(void *context, const sf_job *job) {
    state *self = context;
    const sf_host *host = job->host;
    see_job(self, job);
    see_host(self, host);
    sf_log_counter(host, "seen", self->seen);
    sf_log_counter(host, "its_slices", (double)*job->word);
    sf_log_counter(host, "open_jobs", (double)--self->open_jobs);
    sf_log_counter(host, "in_flight_ns", (double)self->in_flight_ns);
    sf_log_counter(host, "in_flight_blocks", (double)self->in_flight_blocks);
    sf_log_counter(host, "dispatched_ns", (double)self->dispatched_ns);
}

static const sf_option options[] = {
    SF_OPTION(state, most_slices, "most_slices", INTEGER, "2", "in flight", .min = 1, .max = 99),
    {0},
};

SF_POLICY(witness, .summary = "reads everything", .defaults = "grain=kernel", .options = options,
          .state_bytes = sizeof(state), .model_state_bytes = sizeof(int64_t), .rank = rank,
          .pick = pick, .on_arrival = on_arrival, .on_dispatch = on_dispatch,
          .on_completion = on_completion, .on_finish = on_finish, .on_wake = on_wake)

#include "testbed/check/trial.h"

#include "base/array.h"
#include "base/hash.h"
#include "sim/sim.h"

// The shipped workloads need some ten thousand turns, and a million if the policy polls every
// microsecond. A user's own may be of any length.
enum { MOST_TURNS = 3000000, MOST_TURNS_A_DECISION = 100 };

// Stands between the dispatcher and the simulator.
typedef struct watcher {
    sf_backend backend;
    sf_backend *sim;
    sf_dispatcher *dispatcher;
    sf_arrivals *arrivals;
    sf_policy_trial *trial;
    bool audit;
    _Atomic int64_t *pulse;
    int64_t left_ns; // when the dispatcher last got control
    int64_t total_jobs;
} watcher;

static watcher *enter(sf_backend *backend) {
    watcher *self = (watcher *)backend;
    self->trial->deciding_ns += sf_clock_ns() - self->left_ns;
    return self;
}

static bool leave(watcher *self, bool result) {
    self->left_ns = sf_clock_ns();
    return result;
}

static bool watch_prepare(sf_backend *backend, const sf_plan *plan, sf_error *error) {
    sf_backend *sim = ((watcher *)backend)->sim;
    return sim->ops->prepare(sim, plan, error);
}

static bool watch_start(sf_backend *backend, sf_event_sink sink, sf_error *error) {
    watcher *self = (watcher *)backend;
    return leave(self, self->sim->ops->start(self->sim, sink, error));
}

static int64_t watch_now_ns(sf_backend *backend) {
    sf_backend *sim = ((watcher *)backend)->sim;
    return sim->ops->now_ns(sim);
}

static bool watch_launch(sf_backend *backend, const sf_launch *launch, sf_error *error) {
    watcher *self = enter(backend);
    sf_policy_trial *trial = self->trial;
    trial->decisions++;
    const int64_t fields[] = {launch->job, launch->program, launch->cut, launch->stream,
                              watch_now_ns(backend)};
    trial->rows_hash = sf_hash_bytes(trial->rows_hash, fields, sizeof fields);
    return leave(self, self->sim->ops->launch(self->sim, launch, error));
}

static bool watch_wait(sf_backend *backend, int64_t until_ns, const int32_t **tickets,
                       int32_t *count, sf_error *error) {
    watcher *self = enter(backend);
    ++*self->pulse;
    if (++self->trial->turns > MOST_TURNS + MOST_TURNS_A_DECISION * self->trial->decisions)
        return sf_fail(error, "the policy " SF_WAKES_WITHOUT_END ": over %d times for %d jobs",
                       MOST_TURNS, (int)self->total_jobs);
    if (self->audit && self->trial->stale_job == SF_ABSENT)
        self->trial->stale_job = sf_dispatcher_find_stale_rank(self->dispatcher);
    return leave(self, self->sim->ops->wait(self->sim, until_ns, tickets, count, error));
}

static bool watch_finish(sf_backend *backend, const sf_warnings *warnings, sf_error *error) {
    sf_backend *sim = enter(backend)->sim;
    return sim->ops->finish(sim, warnings, error);
}

static bool watch_flush(sf_backend *backend, int32_t stream, sf_error *error) {
    watcher *self = enter(backend);
    return leave(self, self->sim->ops->flush(self->sim, stream, error));
}

static const sf_backend_ops watcher_ops = {
    .prepare = watch_prepare,
    .start = watch_start,
    .now_ns = watch_now_ns,
    .launch = watch_launch,
    .wait = watch_wait,
    .finish = watch_finish,
    .flush = watch_flush,
};

// A job has starved if it ended only once arrivals had stopped, after most of the run's jobs had
// come and gone. Jobs that arrive together at the start must end in some order, so they are spared.
static bool note_job(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    const watcher *self = context;
    sf_policy_trial *trial = self->trial;
    if (event->kind != SF_EVENT_JOB || event->job.outcome == SF_OUTCOME_FAILED) return true;
    const sf_job_row *job = &event->job;
    const int64_t fields[] = {job->job, job->outcome, job->finish_ns};
    trial->rows_hash = sf_hash_bytes(trial->rows_hash, fields, sizeof fields);
    bool dropped = job->outcome == SF_OUTCOME_DROPPED;
    trial->dropped_jobs += dropped;
    trial->decisions += dropped;
    int64_t overtaken_by = trial->jobs++ - job->job;
    if (!dropped && job->arrival_ns > 0 && sf_arrivals_peek(self->arrivals) == SF_NEVER &&
        overtaken_by > sf_max(self->total_jobs / 2, trial->overtaken_by)) {
        trial->starved_job = job->job;
        trial->starved_model = job->model;
        trial->overtaken_by = overtaken_by;
    }
    return true;
}

// The least of several readings, since any one may be interrupted.
static int64_t clock_cost_ns(void) {
    int64_t least_ns = INT64_MAX;
    for (int i = 0; i < 100; i++) {
        int64_t before_ns = sf_clock_ns();
        least_ns = sf_min(least_ns, sf_clock_ns() - before_ns);
    }
    return least_ns;
}

bool sf_try_policy(const sf_spec *spec, const sf_workload *workload, const sf_device *device,
                   bool audit, _Atomic int64_t *pulse, sf_policy_trial *trial, sf_error *error) {
    *trial = (sf_policy_trial){.stale_job = SF_ABSENT, .starved_job = SF_ABSENT};
    watcher self = {
        .backend = {.ops = &watcher_ops}, .trial = trial, .audit = audit, .pulse = pulse};
    ++*pulse;
    sf_dispatcher_config config = {
        workload->models,     workload->model_count,    device, spec, &self.backend, {SF_LOG_JOBS},
        workload->partitions, workload->partition_count};
    self.sim = sf_sim_open(&(sf_sim_config){.device = device, .connections = 32}, error);
    self.arrivals = self.sim ? sf_arrivals_open(workload, error) : NULL;
    self.dispatcher = self.arrivals ? sf_dispatcher_open(&config, error) : NULL;
    bool ok = self.dispatcher;
    if (ok) {
        self.total_jobs = sf_arrivals_total(self.arrivals);
        ok = sf_play(self.dispatcher, self.arrivals, (sf_event_sink){note_job, &self}, NULL, NULL,
                     error);
        int64_t readings = trial->turns + trial->decisions - trial->dropped_jobs;
        trial->deciding_ns = sf_max(0, trial->deciding_ns - readings * clock_cost_ns());
    }
    sf_dispatcher_close(self.dispatcher);
    if (self.arrivals) sf_arrivals_close(self.arrivals);
    if (self.sim) self.sim->ops->close(self.sim);
    return ok;
}

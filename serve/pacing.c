// The engine's source of jobs: it takes them from the front ends, and ties the run to the wall
// clock. Times are the run's, unless a name says otherwise.
#include "base/array.h"
#include "serve/engine.h"

#include <stdlib.h>
#include <time.h>

#define LINGER_NS SF_MS // of spinning after a job comes or ends, since waking is slow
#define SLEEP_NS \
    (100 * SF_MS)           // between an idle engine's looks at `stop`, and its policy's wake-ups
#define NAP_NS (20 * SF_US) // for the wall clock to get ahead of a simulation
#define LAGGING_NS (20 * SF_MS) // a simulation that is further behind than this gets a warning

typedef enum pacing_state { SERVING, STOPPING, DRAINING } pacing_state;

typedef struct pacing {
    sf_engine_config config;
    sf_dispatcher *dispatcher;
    sf_backend *backend;
    sf_metrics *metrics;
    pacing_state state;
    int64_t origin_ns; // sf_clock_ns at the run's time 0

    // When the last look began and ended. The dispatcher's clock then moves up to its end, and
    // takes the jobs that it noted.
    int64_t look_began_ns, looked_ns;
    // Whatever a job says, it came after the look before began, and after the job before. So a
    // client cannot jump the queue by backdating.
    int64_t earliest_ns;
    sf_front_end *next;         // the one with the earliest noted job, or NULL
    int64_t next_arrival_ns;    // of that job
    sf_served_job *unsubmitted; // it was taken as the run failed

    int64_t active_ns; // when a job last came or ended
    bool has_slept;    // since the last look
    int64_t worst_lag_ns;
    struct pollfd *files;
    int32_t *first_files; // by front end
} pacing;

static int64_t wall_ns(const pacing *self) {
    return sf_clock_ns() - self->origin_ns;
}

static bool make_room_for_files(pacing *self, sf_error *error) {
    size_t count = 1;
    for (int32_t i = 0; i < self->config.front_end_count; i++)
        count += (size_t)self->config.front_ends[i]->most_files;
    self->files = calloc(count, sizeof *self->files);
    self->first_files = calloc(count, sizeof *self->first_files);
    return (self->files && self->first_files) || sf_no_memory(error);
}

static bool begin(void *context, sf_error *error) {
    pacing *self = context;
    if (!make_room_for_files(self, error)) return false;
    // The least of a few readings, since the thread may be preempted between the two clocks.
    self->origin_ns = SF_NEVER;
    for (int i = 0; i < 3; i++) {
        int64_t now_ns = self->backend->ops->now_ns(self->backend);
        self->origin_ns = sf_min(self->origin_ns, sf_clock_ns() - now_ns);
    }
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        sf_front_end *front_end = self->config.front_ends[i];
        if (front_end->ops->begin && !front_end->ops->begin(front_end, error)) return false;
    }
    return true;
}

// A simulation gets ahead of the wall clock by its launches, and by a last wait for its policy.
static void let_wall_reach(const pacing *self, int64_t time_ns) {
    if (self->backend->live || time_ns <= self->looked_ns) return;
    const atomic_bool *abandon = self->config.abandon;
    for (int64_t left_ns; (left_ns = time_ns - wall_ns(self)) > 0 && !(abandon && *abandon);) {
        struct timespec pause = sf_timespec_of(sf_min(left_ns, SLEEP_NS));
        if (left_ns > LINGER_NS) nanosleep(&pause, NULL);
    }
}

static void find_next(pacing *self) {
    int64_t first_ns = SF_NEVER; // on sf_clock_ns
    self->next = NULL;
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        sf_front_end *front_end = self->config.front_ends[i];
        int64_t submitted_ns;
        if (!front_end->ops->peek(front_end, &submitted_ns) ||
            (self->next && submitted_ns >= first_ns))
            continue;
        self->next = front_end;
        first_ns = submitted_ns;
    }
    self->next_arrival_ns =
        sf_clamp(first_ns, self->origin_ns + self->earliest_ns, self->origin_ns + self->looked_ns) -
        self->origin_ns;
}

static void look(pacing *self) {
    if (self->state == SERVING && *self->config.stop) self->state = STOPPING;
    self->earliest_ns = sf_max(self->earliest_ns, self->look_began_ns);
    self->look_began_ns = wall_ns(self);
    self->has_slept = false;
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        sf_front_end *front_end = self->config.front_ends[i];
        front_end->ops->look(front_end);
    }
    self->looked_ns = wall_ns(self);
    find_next(self);
    if (!self->backend->live && sf_dispatcher_open_jobs(self->dispatcher) > 0)
        self->worst_lag_ns =
            sf_max(self->worst_lag_ns, self->looked_ns - sf_dispatcher_now_ns(self->dispatcher));
}

static void end_waiting(sf_served_job *job) {
    sf_served_state waiting = SF_SERVED_WAITING;
    atomic_compare_exchange_strong(&job->state, &waiting, SF_SERVED_STARTED);
}

static void started(void *context, void *cookie) {
    const pacing *self = context;
    sf_served_job *job = cookie;
    end_waiting(job);
    sf_metrics_count_start(self->metrics, job->model);
}

// It is counted first, so that a client that has its outcome finds it in the metrics.
static void report(const pacing *self, sf_served_job *job, const sf_job_row *row) {
    end_waiting(job);
    sf_metrics_count_end(self->metrics, job->model, row);
    job->front_end->ops->finished(job, row);
}

static bool is_withdrawn(const void *cookie) {
    return ((const sf_served_job *)cookie)->state == SF_SERVED_WITHDRAWN;
}

// Reading first leaves the cache line shared while there are none.
static bool drop_withdrawn(const pacing *self, sf_error *error) {
    bool any = false;
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        atomic_bool *has_some = &self->config.front_ends[i]->has_withdrawals;
        any |= *has_some && atomic_exchange(has_some, false);
    }
    return !any || sf_dispatcher_withdraw(self->dispatcher, is_withdrawn, error);
}

static bool admit(pacing *self, sf_served_job *job, const sf_arrival *arrival, sf_error *error) {
    sf_dispatcher *dispatcher = self->dispatcher;
    job->model = arrival->model;
    sf_metrics_count_arrival(self->metrics, job->model, self->origin_ns + arrival->arrival_ns);
    if (is_withdrawn(job)) job->front_end->has_withdrawals = true; // before it was taken
    if (self->state != DRAINING && sf_dispatcher_open_jobs(dispatcher) < self->config.queue_size) {
        if (sf_dispatcher_submit(dispatcher, arrival, &job->payload, job, error)) return true;
        // A job that the dispatcher finds absurd is no reason to end the others.
        if (error->kind != SF_ERROR_INPUT) {
            self->unsubmitted = job;
            return false;
        }
    }
    report(self, job, &(sf_job_row){SF_ABSENT, .outcome = SF_OUTCOME_REJECTED});
    return sf_dispatcher_reject(dispatcher, arrival, error);
}

static bool take_noted(pacing *self, sf_error *error) {
    for (; self->next; find_next(self)) {
        sf_arrival arrival = {self->next_arrival_ns, .source_row = SF_ABSENT};
        self->earliest_ns = arrival.arrival_ns;
        self->active_ns = self->looked_ns;
        sf_served_job *job = self->next->ops->take(self->next, &arrival);
        if (job && !admit(self, job, &arrival, error)) return false;
    }
    return true;
}

static void drain(pacing *self) {
    self->state = DRAINING;
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        sf_front_end *front_end = self->config.front_ends[i];
        if (front_end->ops->drain) front_end->ops->drain(front_end);
    }
}

static bool submit_due(void *context, sf_error *error) {
    pacing *self = context;
    int64_t now_ns = sf_dispatcher_now_ns(self->dispatcher);
    if (now_ns < self->looked_ns) return true;
    let_wall_reach(self, now_ns);
    if (!take_noted(self, error)) return false;
    if (self->state == STOPPING) drain(self); // all that came before the stop has been taken
    look(self);
    return drop_withdrawn(self, error);
}

// Returns when a front end may have something, on a signal, or after the timeout.
static void sleep_for(pacing *self, int64_t timeout_ns) {
    sf_front_end *const *front_ends = self->config.front_ends;
    int32_t count = 0;
    bool has_news = false;
    for (int32_t i = 0; i < self->config.front_end_count; i++) {
        self->first_files[i] = count;
        count += front_ends[i]->ops->fall_asleep(front_ends[i], self->files + count, &has_news);
    }
    struct timespec timeout = sf_timespec_of(timeout_ns);
    if (!has_news) ppoll(self->files, (nfds_t)count, &timeout, NULL);
    for (int32_t i = 0; i < self->config.front_end_count; i++)
        front_ends[i]->ops->wake(front_ends[i], self->files + self->first_files[i]);
    self->has_slept = true;
}

static int64_t next_ns(void *context) {
    pacing *self = context;
    if (self->next) return self->looked_ns;
    // No arrival can stir the policy now: either it wakes by itself, or it has stalled.
    if (self->state == DRAINING && sf_dispatcher_slices_in_flight(self->dispatcher) == 0)
        return SF_NEVER;
    if (!self->has_slept && self->looked_ns - self->active_ns > LINGER_NS) {
        if (sf_dispatcher_open_jobs(self->dispatcher) == 0)
            sleep_for(self, SLEEP_NS);
        else if (!self->backend->live)
            sleep_for(self, NAP_NS);
    }
    return self->looked_ns;
}

static void ending(void *context, int64_t due_ns, void *cookie) {
    (void)context;
    sf_served_job *job = cookie;
    if (job->front_end->ops->ending) job->front_end->ops->ending(job, due_ns);
}

static void finished(void *context, const sf_job_row *row, void *cookie) {
    pacing *self = context;
    let_wall_reach(self, row->finish_ns);
    self->active_ns = row->finish_ns;
    report(self, cookie, row);
}

static void end(void *context, const sf_error *failure) {
    const pacing *self = context;
    for (int32_t i = 0; i < self->config.front_end_count; i++)
        self->config.front_ends[i]->ops->end(self->config.front_ends[i], failure);
    sf_served_job *job = self->unsubmitted;
    if (job) report(self, job, &(sf_job_row){SF_ABSENT, .outcome = SF_OUTCOME_FAILED});
}

bool sf_engine_run(sf_engine *engine, const sf_engine_config *config, const sf_warnings *warnings,
                   sf_error *error) {
    sf_run *run = &engine->run;
    pacing self = {*config, run->dispatcher, sf_runtime_backend(engine->runtime), &engine->metrics};
    sf_job_source source = {
        {finished, &self, ending, started}, submit_due, next_ns, begin, end, config->abandon};
    sf_event_sink sink = run->log ? sf_run_log_sink(run->log) : (sf_event_sink){sf_discard_event};
    bool ok = sf_loop_run(run->dispatcher, &source, sink, warnings, error);
    if (self.worst_lag_ns > LAGGING_NS)
        sf_warn(warnings,
                "the simulation fell up to %s behind the wall clock, so jobs waited longer than "
                "the log says; lower the load, or give the dispatcher a core of its own",
                sf_rough_duration(self.worst_lag_ns).text);
    free(self.first_files);
    free(self.files);
    return ok;
}

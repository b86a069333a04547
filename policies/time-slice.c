// The GPU goes to one model at a time, in turn, as the driver gives it to separate processes.
// It is the baseline for models that each run in a process of their own, without MPS. Models never
// overlap, so small ones leave the GPU part idle, and a job waits a quantum for each busy model.
// The driver stops a kernel in the middle; here a turn ends with the slice nearest to its end.
#include <sofrito/policy.h>

typedef struct time_slice {
    int64_t quantum_ns, switch_ns;
    int32_t owner;    // the model whose turn it is
    int64_t start_ns; // of that turn, once the switch is paid for
    bool used;        // a slice has gone in it
    bool ever_used;
} time_slice;

static const sf_option options[] = {
    SF_OPTION(time_slice, quantum_ns, "quantum", DURATION, "2030us",
              "how long a model keeps the GPU while another waits", .min = 1, .max = 1e12),
    SF_OPTION(time_slice, switch_ns, "switch", DURATION, "280us",
              "how long the GPU is idle between two models", .min = 0, .max = 1e12),
    {0},
};

static bool fits_in_turn(const time_slice *self, const sf_job *job) {
    int64_t slice_ns = sf_next_slice(job)->duration_ns;
    int64_t middle_ns = job->host->now_ns + slice_ns * job->slices_in_flight + slice_ns / 2;
    bool contested = job->host->models_with_work > 1;
    return !self->used || !contested || middle_ns <= self->start_ns + self->quantum_ns;
}

// Some model has an eligible job, or `pick` would not have been called.
static const sf_job *pass_turn(time_slice *self, const sf_host *host) {
    const sf_job *job = NULL;
    for (int32_t i = 1; !job; i++) job = sf_best(host, (self->owner + i) % host->model_count);
    bool switches = self->ever_used && job->model != self->owner;
    self->start_ns = host->now_ns + (switches ? self->switch_ns : 0);
    self->owner = job->model;
    self->used = false;
    return job;
}

static sf_decision pick(void *state, const sf_host *host) {
    time_slice *self = state;
    const sf_job *job = sf_best(host, self->owner);
    if (!job || !fits_in_turn(self, job)) {
        if (host->slices_in_flight > 0) return (sf_decision){SF_WAIT};
        job = pass_turn(self, host);
    }
    if (host->now_ns >= self->start_ns) return (sf_decision){SF_DISPATCH, 0, job};
    sf_wake_at(host, self->start_ns);
    return (sf_decision){SF_WAIT};
}

static void on_dispatch(void *state, const sf_slice *slice) {
    (void)slice;
    time_slice *self = state;
    self->used = self->ever_used = true;
}

// clang-format off
SF_POLICY(time-slice, .summary = "one model at a time, as the driver runs separate processes",
          .defaults = "grain=150us,slots=all", .options = options,
          .state_bytes = sizeof(time_slice), .pick = pick, .on_dispatch = on_dispatch)
// clang-format on

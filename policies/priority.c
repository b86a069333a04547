// The model with the highest `priority` first, at that stream priority; in order of arrival within
// a priority.
// Good for one urgent client beside background work, which pays for it: background work that fills
// the GPU is launched only two short slices ahead, and waits while an urgent job is open. A running
// block is never stopped, so long ones still delay the urgent job.
#include <sofrito/policy.h>

typedef struct priorities {
    int64_t beside;
    int64_t highest, lowest; // of the workload's models
    int64_t urgent_jobs;     // open jobs of the highest priority
} priorities;

static const sf_option options[] = {
    SF_OPTION(priorities, beside, "beside", LIMIT, "auto",
              "slices of lower priority in flight while a job of the highest is open, or all; auto "
              "goes by how much of the GPU they fill",
              .min = 0, .max = INFINITY),
    {0},
};

// What the background slices in flight may weigh together, where one that fills the GPU weighs 1.
static const double beside_urgent_job = 0.4, between_urgent_jobs = 2, heavy = 0.25;

static const char *start(void *state, const sf_host *host) {
    priorities *self = state;
    self->highest = self->lowest = host->models[0]->priority;
    for (int32_t model = 1; model < host->model_count; model++) {
        int64_t priority = host->models[model]->priority;
        if (priority > self->highest) self->highest = priority;
        if (priority < self->lowest) self->lowest = priority;
    }
    return NULL;
}

static bool is_urgent(const priorities *self, const sf_job *job) {
    return sf_model_of(job)->priority == self->highest && self->highest > self->lowest;
}

static bool goes_by_weight(const priorities *self) {
    return self->beside == SF_AUTO && self->highest > self->lowest;
}

// Small kernels mostly find SMs that are free, so the harm grows faster than the density.
static double weight(const sf_slice *slice) {
    return sf_density(slice->profile) * sf_density(slice->profile);
}

// Heavy background jobs take turns, so that each hides the other's round trip to the host.
static int64_t rank(void *state, const sf_job *job) {
    int64_t priority = sf_model_of(job)->priority;
    if (!goes_by_weight(state)) return ~priority;
    const sf_slice *next = job->slices_in_flight > 0 ? sf_next_slice(job) : NULL;
    return -2 * (int64_t)fmax(-0x1p52, fmin((double)priority, 0x1p52)) +
           (next && weight(next) > heavy);
}

static bool has_room(const priorities *self, const sf_job *job) {
    int64_t slices = 0;
    double total = weight(sf_next_slice(job));
    for (int32_t i = 0; i < job->host->slices_in_flight; i++) {
        const sf_slice *slice = sf_slice_in_flight(job->host, i);
        if (is_urgent(self, slice->job)) continue;
        slices++;
        total += weight(slice);
    }
    if (!goes_by_weight(self)) return self->urgent_jobs == 0 || slices < self->beside;
    return total <= (self->urgent_jobs > 0 ? beside_urgent_job : between_urgent_jobs);
}

static sf_decision pick(void *state, const sf_host *host) {
    const sf_job *job = sf_best(host, SF_ANY_MODEL);
    int32_t level = sf_model_priority(state, job);
    // Nothing will outrank an urgent job, so slicing it would only cost time.
    if (is_urgent(state, job)) return (sf_decision){SF_DISPATCH_WHOLE, level, job};
    return (sf_decision){has_room(state, job) ? SF_DISPATCH : SF_WAIT, level, job};
}

static void on_arrival(void *state, const sf_job *job) {
    ((priorities *)state)->urgent_jobs += is_urgent(state, job);
}

static void on_finish(void *state, const sf_job *job) {
    ((priorities *)state)->urgent_jobs -= is_urgent(state, job);
}

SF_POLICY(priority, .summary = "the model with the highest priority first",
          .defaults = "grain=60us+", .options = options, .state_bytes = sizeof(priorities),
          .start = start, .rank = rank, .pick = pick, .on_arrival = on_arrival,
          .on_finish = on_finish)

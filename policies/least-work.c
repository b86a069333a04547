// Least SM time for each job first, with ageing. A batch's work is divided among its jobs, so cheap
// models and full batches go first, and at the higher stream priorities. Nothing more is launched
// once better batches fill the GPU, and while it is busy a small batch waits to grow.
// Good for mean and tail latency under load, with or without batches. It needs estimates, knows
// nothing of deadlines or of a model's `priority`, and a decision visits every model.
#include <sofrito/policy.h>

typedef struct least_work {
    int64_t ageing_ns;
    double fill;
} least_work;

static const sf_option options[] = {
    SF_OPTION(least_work, ageing_ns, "ageing", DURATION, "0",
              "wait after which a job's work counts half; 0 takes it from the workload", .min = 0,
              .max = 1e15),
    SF_OPTION(least_work, fill, "fill", REAL, "4",
              "how many times over better batches must fill the GPU to hold one back", .min = 0,
              .max = INFINITY),
    {0},
};

static const double ageing_in_jobs = 16; // times a typical job's time alone
static const double busy_part = 0.55;    // of `fill`, from which batches wait to grow
static const double waste_weight = 2;    // a busy GPU passes a delay on to later arrivals too

static const char *start(void *state, const sf_host *host) {
    least_work *self = state;
    double log_sum = 0;
    for (int32_t model = 0; model < host->model_count; model++)
        log_sum += log(fmax(1, (double)host->models[model]->alone_ns));
    if (self->ageing_ns == 0)
        self->ageing_ns = llround(fmin(1e15, ageing_in_jobs * exp(log_sum / host->model_count)));
    return NULL;
}

// Within a model: in order of arrival, but the nearly finished first.
static int64_t rank(void *state, const sf_job *job) {
    double left = (double)job->remaining_ns / fmax(1, (double)sf_model_of(job)->alone_ns) /
                  fmax(1, job->batch_jobs);
    return job->arrival_ns + llround(fmin(0x1p60, (double)((least_work *)state)->ageing_ns * left));
}

// The batch that a job is in, or would lead.
typedef struct batch {
    double jobs, left_ns, left_sm_ns;
} batch;

// Whether the job would lead a new batch, whose size is still open.
static bool is_forming(const sf_job *job) {
    const sf_model_info *model = sf_model_of(job);
    return job->batch_jobs == 0 && model->max_batch > 1 && !model->is_token_model;
}

static batch batch_of(const sf_job *job) {
    const sf_model_info *model = sf_model_of(job);
    double jobs =
        job->batch_jobs > 0 ? job->batch_jobs : fmin(model->max_batch, (double)model->open_jobs);
    if (!is_forming(job))
        return (batch){jobs, (double)job->remaining_ns, (double)job->remaining_sm_ns};
    const sf_profile_info *profile = sf_profile_for(model, model->waiting_jobs);
    return (batch){fmin(profile->batch_size, (double)model->waiting_jobs),
                   (double)profile->duration_ns, (double)profile->sm_ns};
}

// Thin kernels run in the gaps of others, so they are charged less than their SM time. So are large
// batches, whose end also frees a replica for many waiting jobs.
static double cost(const least_work *self, const sf_job *job) {
    batch own = batch_of(job);
    double density = fmax(own.left_sm_ns / fmax(1, own.left_ns), 0.02);
    double waited_ns = (double)(job->host->now_ns - job->arrival_ns);
    return own.left_ns * density * density / (own.jobs * sqrt(own.jobs)) /
           (waited_ns + (double)self->ageing_ns);
}

// A small batch wastes SM time, which delays every open job. It waits until its own jobs have lost
// as much.
static bool waits_to_grow(const sf_job *job) {
    const sf_model_info *model = sf_model_of(job);
    if (!is_forming(job) || model->waiting_jobs >= model->max_batch) return false;
    batch own = batch_of(job);
    double full_sm_ns = (double)sf_profile_for(model, model->max_batch)->sm_ns;
    double waste_ns = own.left_sm_ns - full_sm_ns * own.jobs / model->max_batch;
    double lost_ns = (double)(job->host->now_ns - job->arrival_ns) * (own.jobs + 1) / 2;
    return lost_ns < waste_weight * waste_ns * (double)job->host->open_jobs;
}

typedef struct load {
    double batches, density;
} load;

// Of the batches in flight that go before a job, or of them all if it is NULL.
static load load_before(const least_work *self, const sf_host *host, const sf_job *job) {
    double limit = job ? cost(self, job) : INFINITY;
    load sum = {0};
    for (int32_t i = 0; i < host->slices_in_flight; i++) {
        const sf_slice *slice = sf_slice_in_flight(host, i);
        if (job && (slice->job == job || cost(self, slice->job) > limit)) continue;
        sum.batches += 1.0 / slice->job->slices_in_flight;
        sum.density += sf_density(slice->profile) / slice->job->slices_in_flight;
    }
    return sum;
}

static const sf_job *cheapest(const least_work *self, const sf_host *host) {
    bool busy = load_before(self, host, NULL).density > busy_part * self->fill;
    const sf_job *best = NULL;
    double least = INFINITY;
    for (int32_t model = 0; model < host->model_count; model++) {
        const sf_job *job = sf_best(host, model);
        double own = job && !(busy && waits_to_grow(job)) ? cost(self, job) : INFINITY;
        if (own >= least) continue;
        best = job;
        least = own;
    }
    return best;
}

// A job that is alone needs no slices. But a token model's step is so long that other models' jobs
// will come, and they could not pass it at the top priority.
static bool goes_whole(const sf_job *job) {
    const sf_host *host = job->host;
    return host->open_jobs == 1 && (host->model_count == 1 || !sf_model_of(job)->is_token_model);
}

// The batches in flight are spread evenly over the priorities, the best at the top.
static sf_decision pick(void *state, const sf_host *host) {
    const least_work *self = state;
    const sf_job *job = cheapest(self, host);
    load before = job ? load_before(self, host, job) : (load){0};
    if (!job || before.density > self->fill) return (sf_decision){SF_WAIT};
    int32_t levels = host->device->top_priority + 1, standing = (int32_t)lround(before.batches);
    int32_t batches = host->jobs_in_flight + (job->slices_in_flight == 0);
    int32_t level = levels - 1 - (batches > levels ? standing * levels / batches : standing);
    return (sf_decision){goes_whole(job) ? SF_DISPATCH_WHOLE : SF_DISPATCH, level, job};
}

// clang-format off
SF_POLICY(least-work, .summary = "least SM time for each job first, with ageing",
          .defaults = "grain=150us+,slots=24,depth=1", .options = options,
          .state_bytes = sizeof(least_work), .start = start, .rank = rank, .pick = pick)
// clang-format on

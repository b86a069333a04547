// What holds under every policy, on seeded random workloads and options.
#include "tests/support/test.h"

#include "base/array.h"
#include "base/text.h"
#include "tests/support/played.h"

#include <stdio.h>

enum { JOBS = 40, MOST_MODELS = 4, CASES_PER_POLICY = 12 };

typedef struct random_case {
    char workload[2048], spec[1024];
    const char *device;
    int64_t slots, depth;
    int64_t patience_ns[JOBS]; // how long after its arrival each job is withdrawn; 0 is never
    bool is_capricious;        // the policy drops jobs, and chooses sizes and partitions
} random_case;

static int pick(uint64_t *seed, int low, int high) {
    return (int)random_between(seed, low, high);
}

static random_case make_case(const char *policy, uint64_t *seed) {
    static const char *const grains[] = {"kernel", "job", "60us", "100us+"};
    static const char *const arrivals[] = {"poisson\nrate = 4000", "uniform\nrate = inf",
                                           "closed\nclients = 9",
                                           "lognormal\nsigma = 2\nrate = 900"};
    random_case made = {.device = pick(seed, 0, 1) ? "h200" : "ideal"};
    // Only a run without limits has quiet slices.
    bool has_limits = pick(seed, 0, 3) > 0, has_partitions = pick(seed, 0, 3) == 0;
    made.slots = has_limits ? pick(seed, 1, 7) : SF_ALL;
    made.depth = has_limits ? pick(seed, 1, 3) : SF_ALL;
    const char *grain = grains[pick(seed, 0, 3)];
    snprintf(made.spec, sizeof made.spec,
             has_limits ? "%s:grain=%s,slots=%d,depth=%d,gate=%d"
                        : "%s:grain=%s,slots=all,depth=all,gate=all",
             policy, grain, (int)made.slots, (int)made.depth, pick(seed, 0, 9));
    FILE *out = fmemopen(made.workload, sizeof made.workload, "w");
    require(out);
    fprintf(out, "[workload]\njobs = %d\narrivals = %s\n", JOBS, arrivals[pick(seed, 0, 3)]);
    if (has_partitions) fputs("[partition p0]\nsms = 32\n[partition p1]\nsms = rest\n", out);
    for (int model = pick(seed, 1, MOST_MODELS); model > 0; model--) {
        fprintf(out, "[model m%d]\nkernels = %d\n", model, pick(seed, 1, 12));
        fprintf(out, "blocks = %d\n", pick(seed, 1, 700));
        fprintf(out, "threads = %d\n", pick(seed, 1, 1024));
        fprintf(out, "shared_memory = %d\n", pick(seed, 0, 1) ? 0 : 60000);
        fprintf(out, "block_time = %dns\n", pick(seed, 1000, 60000));
        fprintf(out, "replicas = %d\n", pick(seed, 1, 4));
        fprintf(out, "priority = %d\n", pick(seed, -2, 7));
        fprintf(out, "deadline = %dus\n", pick(seed, 100, 9000));
        if (has_partitions) fprintf(out, "partition = p%d\n", model % 2);
        if (pick(seed, 0, 2) == 0) continue;
        fprintf(out, "max_batch = %d\n", pick(seed, 4, 9));
        if (pick(seed, 0, 2) == 0) fputs("batch_sizes = 3, 4, 8\n", out);
        if (pick(seed, 0, 2) == 0) fprintf(out, "batch_delay = %dus\n", pick(seed, 1, 900));
    }
    fclose(out);
    return made;
}

// A source whose clients lose patience, as those of a server do when they die.
typedef struct client {
    int64_t leaves_ns;
    bool has_left;
} client;

typedef struct impatient {
    const int64_t *patience_ns;
    sf_dispatcher *dispatcher;
    sf_arrivals *arrivals;
    client clients[JOBS];
    int count;
} impatient;

static bool has_left(const void *cookie) {
    return ((const client *)cookie)->has_left;
}

static void finished(void *context, const sf_job_row *job, void *cookie) {
    ((client *)cookie)->leaves_ns = SF_NEVER;
    sf_arrivals_finished(((impatient *)context)->arrivals, job->model, job->finish_ns);
}

static bool submit_due(void *context, sf_error *error) {
    impatient *source = context;
    int64_t now_ns = sf_dispatcher_now_ns(source->dispatcher);
    for (client *each = source->clients; each < source->clients + source->count; each++)
        if (each->leaves_ns <= now_ns) *each = (client){SF_NEVER, true};
    if (!sf_dispatcher_withdraw(source->dispatcher, has_left, error)) return false;
    sf_arrival arrival;
    while (sf_arrivals_peek(source->arrivals) <= now_ns &&
           sf_arrivals_next(source->arrivals, &arrival)) {
        int64_t patience_ns = source->patience_ns[source->count];
        client *owner = &source->clients[source->count++];
        owner->leaves_ns = patience_ns ? arrival.arrival_ns + patience_ns : SF_NEVER;
        if (!sf_dispatcher_submit(source->dispatcher, &arrival, NULL, owner, error)) return false;
    }
    return true;
}

static int64_t next_ns(void *context) {
    const impatient *source = context;
    int64_t due_ns = sf_arrivals_peek(source->arrivals);
    for (int i = 0; i < source->count; i++) due_ns = sf_min(due_ns, source->clients[i].leaves_ns);
    return due_ns;
}

static bool drive(void *made, sf_dispatcher *dispatcher, sf_arrivals *arrivals, sf_event_sink sink,
                  sf_error *error) {
    impatient clients = {((random_case *)made)->patience_ns, dispatcher, arrivals};
    sf_job_source source = {{finished, &clients}, submit_due, next_ns};
    return sf_loop_run(dispatcher, &source, sink, NULL, error);
}

// What the rows of its jobs and slices say of a batch.
typedef struct batch {
    const sf_job_row *member;
    int32_t jobs, stages, profile;
    int64_t last_dispatch_ns, last_slice_ns, finish_ns;
} batch;

static void gather_batches(const played *run, batch *batches) {
    assert_int_equal(run->job_count, JOBS);
    for (const sf_job_row *job = run->jobs; job < run->jobs + JOBS; job++) {
        assert_int_equal(job->job, job - run->jobs);
        if (job->batch == SF_ABSENT) continue;
        require(job->batch >= 0 && job->batch < JOBS);
        batch *own = &batches[job->batch];
        if (own->jobs++ == 0) own->member = job;
        assert_int_equal(job->model, own->member->model);
        assert_int_equal(job->start_ns, own->member->start_ns);
        assert_in_range(job->replica_wait_ns, 0, job->start_ns - job->arrival_ns);
        own->finish_ns = sf_max(own->finish_ns, job->finish_ns);
    }
    for (const sf_slice_row *slice = run->slices; slice < run->slices + run->slice_count; slice++) {
        batch *own = &batches[slice->batch];
        require(own->member);
        if (own->stages == 0) {
            assert_int_equal(slice->dispatch_ns, own->member->start_ns);
            own->profile = slice->profile;
        }
        assert_int_equal(slice->profile, own->profile);
        assert_int_equal(slice->first_stage, own->stages);
        assert_int_equal(run->jobs[slice->job].batch, slice->batch);
        assert_true(slice->finish_ns <= own->finish_ns);
        own->stages += slice->stages;
        own->last_dispatch_ns = slice->dispatch_ns;
        own->last_slice_ns = slice->finish_ns;
    }
}

static void check_outcome(const played *run, const random_case *made, const batch *batches,
                          const sf_job_row *job) {
    int64_t patience_ns = made->patience_ns[job->job];
    int64_t leaves_ns = patience_ns ? job->arrival_ns + patience_ns : SF_NEVER;
    if (job->outcome == SF_OUTCOME_DROPPED)
        assert_true(made->is_capricious || job->finish_ns >= leaves_ns);
    else
        assert_true(job->outcome == SF_OUTCOME_DONE && job->batch != SF_ABSENT);
    if (job->batch == SF_ABSENT) return;
    const batch *own = &batches[job->batch];
    const sf_profile *profile = &run->workload.models[job->model].profiles[own->profile];
    assert_int_equal(job->batch_jobs, own->jobs);
    assert_in_range(job->batch_size, own->jobs, 9);
    if (!made->is_capricious && job->batch_size > own->jobs) assert_int_equal(own->profile, 0);
    if (job->outcome == SF_OUTCOME_DROPPED) return;
    assert_int_equal(own->stages, profile->stage_count);
    assert_int_equal(job->finish_ns, own->last_slice_ns);
    // The host may be busy with a launch when the client leaves.
    assert_true(own->last_dispatch_ns - 50 * SF_US < leaves_ns);
}

static void check_stages_never_overlap(const played *run, const batch *batches) {
    size_t stages = 0;
    for (size_t i = 0; i < run->slice_count; i++) stages += (size_t)run->slices[i].stages;
    assert_int_equal(run->kernel_count, stages);
    const sf_kernel_row *end = run->kernels + run->kernel_count;
    for (const sf_kernel_row *a = run->kernels; a < end; a++) {
        assert_in_range(a->start_ns, run->jobs[a->job].start_ns, a->end_ns);
        assert_true(a->end_ns <= batches[run->jobs[a->job].batch].finish_ns);
        for (const sf_kernel_row *b = run->kernels; b < end; b++)
            if (a->job == b->job && a->stage < b->stage) assert_true(a->end_ns <= b->start_ns);
    }
}

static void check_limits_at(const played *run, const random_case *made, const batch *batches,
                            const sf_slice_row *slice) {
    int64_t now_ns = slice->dispatch_ns, in_flight[JOBS] = {0}, slots = 0, replicas = 0;
    for (const sf_slice_row *other = run->slices; other < run->slices + run->slice_count; other++) {
        if (other->dispatch_ns > now_ns || other->finish_ns <= now_ns) continue;
        slots += in_flight[other->batch]++ == 0;
        assert_int_equal(other->stream == slice->stream, other->batch == slice->batch);
    }
    int32_t model = run->jobs[slice->job].model;
    for (const batch *other = batches; other < batches + JOBS && other->member; other++)
        replicas += other->member->model == model && other->member->start_ns <= now_ns &&
                    other->finish_ns > now_ns;
    assert_in_range(slots, 1, made->slots);
    assert_in_range(in_flight[slice->batch], 1, made->depth);
    assert_in_range(replicas, 1, run->workload.models[model].replicas);
}

// A batch starts only once the largest size is filled, or a job has waited for the whole delay.
static void check_delay_is_kept(const played *run, const sf_job_row *started) {
    const sf_model *model = &run->workload.models[started->model];
    if (model->batch_delay_ns == 0 || started->batch == SF_ABSENT) return;
    int64_t now_ns = started->start_ns, waiting = 0, oldest_ns = now_ns;
    for (const sf_job_row *job = run->jobs; job < run->jobs + JOBS; job++) {
        int64_t until_ns = job->batch == SF_ABSENT ? job->finish_ns : job->start_ns;
        if (job->model != started->model || job->arrival_ns > now_ns || until_ns < now_ns) continue;
        waiting++;
        oldest_ns = sf_min(oldest_ns, job->arrival_ns);
    }
    assert_true(waiting >= model->batch_sizes[model->profile_count - 1] ||
                now_ns - oldest_ns >= model->batch_delay_ns);
}

static void check_same_rows(const played *run, const played *again) {
    assert_int_equal(run->slice_count, again->slice_count);
    for (size_t i = 0; i < run->slice_count; i++) {
        const sf_slice_row *a = &run->slices[i], *b = &again->slices[i];
        assert_true(a->job == b->job && a->stream == b->stream &&
                    a->dispatch_ns == b->dispatch_ns && a->finish_ns == b->finish_ns);
    }
}

// Returns how many jobs were dropped from a batch that went on to its end.
static int check_case(random_case *made) {
    played run = play_driven(made->workload, made->spec, made->device, drive, made);
    played again = play_driven(made->workload, made->spec, made->device, drive, made);
    batch batches[JOBS] = {0};
    gather_batches(&run, batches);
    int left_early = 0;
    for (const sf_job_row *job = run.jobs; job < run.jobs + JOBS; job++) {
        check_outcome(&run, made, batches, job);
        check_delay_is_kept(&run, job);
        left_early += job->batch != SF_ABSENT && job->finish_ns < batches[job->batch].finish_ns;
    }
    check_stages_never_overlap(&run, batches);
    for (size_t slice = 0; slice < run.slice_count; slice++)
        check_limits_at(&run, made, batches, &run.slices[slice]);
    check_same_rows(&run, &again);
    played_free(&run);
    played_free(&again);
    return left_early;
}

static void every_policy_keeps_the_dispatchers_promises(void **state) {
    (void)state;
    uint64_t seed = 1;
    require(sf_builtin_policy_name(0));
    int left_early = 0;
    for (size_t policy = 0; sf_builtin_policy_name(policy); policy++) {
        for (int i = 0; i < CASES_PER_POLICY; i++) {
            random_case made = make_case(sf_builtin_policy_name(policy), &seed);
            for (int job = 1; i % 2 && job < JOBS; job++)
                if (pick(&seed, 0, 1)) made.patience_ns[job] = pick(&seed, 1, 2000) * SF_US;
            left_early += check_case(&made);
        }
    }
    assert_true(left_early > 20);
}

static void they_hold_whatever_a_policy_drops_and_chooses(void **state) {
    (void)state;
    static const char *const bases[] = {"round-robin", "least-work"};
    uint64_t seed = 2;
    int left_early = 0;
    for (size_t base = 0; base < SF_COUNT(bases); base++) {
        char *text = sf_format(
            "#include <sofrito/policy.h>\n"
            "static void schedule(void *s, const sf_host *host, sf_order *order) {\n"
            "  if (!order->job || order->action == SF_WAIT) return;\n"
            "  uint64_t x = (uint64_t)(host->now_ns + order->job->id) * 0x9e3779b97f4a7c15 >> 40;\n"
            "  if (x %% 7 == 0 && order->job->id > 0) order->action = SF_DROP;\n"
            "  order->batch_size = (int32_t)(x %% 11);\n"
            "  order->partition = (int32_t)(x %% 13) %% (host->device->partition_count + 1); }\n"
            "SF_POLICY(capricious, .extends = \"%s\", .schedule = schedule,\n"
            "          .chooses_partitions = true)\n",
            bases[base]);
        require(text);
        const char *path = scratch_file("capricious.c", text);
        free(text);
        for (int i = 0; i < 3 * CASES_PER_POLICY; i++) {
            random_case made = make_case(path, &seed);
            made.is_capricious = true;
            left_early += check_case(&made);
        }
    }
    assert_true(left_early > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_keeps_the_dispatchers_promises),
        cmocka_unit_test(they_hold_whatever_a_policy_drops_and_chooses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

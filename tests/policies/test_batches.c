// How batches form, and what a policy sees of them.
#include "tests/support/test.h"

#include "base/array.h"
#include "tests/support/played.h"

#include <stdio.h>

// Two of these blocks fill an SM, so a batch takes 100 us for every two jobs, or part of two.
#define BATCHED(name) \
    "[model " #name "]\nkernels = 4\nblocks = 132\nthreads = 1024\nblock_time = 25us\n"

enum { JOBS = 120, CASES = 40 };

static int64_t batch_ns(int32_t size) {
    return (size + 1) / 2 * (100 * SF_US);
}

// Triton's dynamic batcher with one instance. `sizes` rises, and ends with 0.
static void reference_batcher(const sf_arrival *jobs, const int32_t *sizes, int64_t delay_ns,
                              int64_t *finish_ns) {
    int32_t largest = 0;
    for (const int32_t *size = sizes; *size; size++) largest = *size;
    int64_t now_ns = 0;
    for (int32_t first = 0; first < JOBS;) {
        int64_t ready_ns = jobs[first].arrival_ns + delay_ns;
        if (first + largest <= JOBS)
            ready_ns = sf_min(ready_ns, jobs[first + largest - 1].arrival_ns);
        now_ns = sf_max(now_ns, ready_ns);
        int32_t waiting = 0, chosen = sizes[0];
        while (first + waiting < JOBS && jobs[first + waiting].arrival_ns <= now_ns) waiting++;
        for (const int32_t *size = sizes; *size; size++)
            if (*size <= waiting) chosen = *size;
        now_ns += batch_ns(chosen);
        for (int32_t i = 0; i < chosen && i < waiting; i++) finish_ns[first++] = now_ns;
    }
}

static void one_replica_ends_every_job_when_a_plain_batcher_does(void **state) {
    (void)state;
    static const struct {
        const char *keys;
        int32_t sizes[8];
    } ladders[] = {{"max_batch = 8", {1, 2, 3, 4, 6, 8}},
                   {"max_batch = 16\nbatch_sizes = 1, 4, 16", {1, 4, 16}},
                   {"max_batch = 8\nbatch_sizes = 4, 8", {4, 8}}};
    static const char *const policies[] = {"streams", "fifo", "streams:grain=kernel", "kbk"};
    uint64_t seed = 1;
    for (size_t i = 0; i < CASES; i++) {
        sf_arrival jobs[JOBS] = {0};
        int64_t longest_gap_ns = random_between(&seed, 20, 300) * SF_US, finish_ns[JOBS];
        for (int32_t job = 1; job < JOBS; job++)
            jobs[job].arrival_ns =
                jobs[job - 1].arrival_ns + sf_max(0, random_between(&seed, -9000, longest_gap_ns));
        int delay_us = i % 5 < 2 ? 0 : (int)random_between(&seed, 1, 600);
        char model[256];
        snprintf(model, sizeof model, BATCHED(a) "replicas = 1\nbatch_delay = %dus\n%s\n", delay_us,
                 ladders[i % 3].keys);
        reference_batcher(jobs, ladders[i % 3].sizes, delay_us * SF_US, finish_ns);
        played run = play_arrivals(model, jobs, JOBS, policies[i % 4]);
        for (int32_t job = 0; job < JOBS; job++)
            assert_int_equal(run.jobs[job].finish_ns, finish_ns[job]);
        played_free(&run);
    }
}

static void slots_count_batches_and_replicas_bound_them(void **state) {
    (void)state;
    static const char model[] = BATCHED(a) "max_batch = 2\nreplicas = 2\n";
    played run = PLAY(model, "streams:slots=3", {0}, {0}, {0}, {0}, {0}, {0});
    for (int job = 0; job < 6; job++) {
        assert_int_equal(run.jobs[job].batch, job / 2);
        assert_int_equal(run.jobs[job].start_ns == 0, job < 4);
    }
    played_free(&run);
    run = PLAY(model, "streams:slots=1", {0}, {0}, {0}, {0});
    assert_int_equal(run.jobs[1].start_ns, 0);
    assert_int_equal(run.jobs[2].start_ns, batch_ns(2));
    played_free(&run);
}

static const char *policy_file(const char *name, const char *body) {
    char *text = sf_format("#include <sofrito/policy.h>\n%s\n", body);
    require(text);
    const char *path = scratch_file(name, text);
    free(text);
    return path;
}

static void a_batch_takes_the_best_ranked_jobs(void **state) {
    (void)state;
    const char *newest = policy_file(
        "newest.c", "static int64_t rank(void *s, const sf_job *job) { return -job->id; }\n"
                    "SF_POLICY(newest, .rank = rank)");
    played run = PLAY(BATCHED(a) "max_batch = 2\nreplicas = 1\n", newest, {0}, {0}, {0});
    assert_int_equal(run.jobs[2].batch, 0);
    assert_int_equal(run.jobs[1].batch, 0);
    assert_int_equal(run.jobs[0].batch, 1);
    played_free(&run);
}

static void a_dropped_job_costs_the_rest_of_its_batch_nothing(void **state) {
    (void)state;
    // Whichever job stands for the batch is dropped once, after its first and its third slice.
    const char *dropper = policy_file(
        "dropper.c", "static sf_decision pick(void *s, const sf_host *host) {\n"
                     "  const sf_job *job = sf_best(host, SF_ANY_MODEL);\n"
                     "  int stage = sf_next_slice(job)->first_stage;\n"
                     "  int drops = (job->id == 0 && stage == 1) || (job->id == 1 && stage == 3);\n"
                     "  return (sf_decision){drops ? SF_DROP : SF_DISPATCH, 0, job};\n"
                     "}\n"
                     "SF_POLICY(dropper, .defaults = \"grain=kernel,depth=2\", .pick = pick)");
    played run = PLAY(BATCHED(a) "max_batch = 4\n", dropper, {0}, {0}, {0}, {0});
    const int64_t finish_ns[] = {batch_ns(4) / 4, batch_ns(4) * 3 / 4, batch_ns(4), batch_ns(4)};
    for (int job = 0; job < 4; job++) {
        assert_int_equal(run.jobs[job].outcome, job < 2 ? SF_OUTCOME_DROPPED : SF_OUTCOME_DONE);
        assert_int_equal(run.jobs[job].finish_ns, finish_ns[job]);
    }
    played_free(&run);
}

static void the_jobs_shares_add_up_to_their_batch(void **state) {
    (void)state;
    // The counter is logged only if the accounts are right when the last job ends.
    const char *accountant = policy_file(
        "accountant.c",
        "typedef struct { int64_t ns, service_ns, kernels, open; } sums;\n"
        "static void sent(void *s, const sf_slice *slice) {\n"
        "  ((sums *)s)->ns += slice->duration_ns; ((sums *)s)->kernels += slice->kernels;\n"
        "  ((sums *)s)->open += slice->first_stage == 0; }\n"
        "static void seen(void *s, const sf_slice *slice) {\n"
        "  ((sums *)s)->service_ns += slice->service_ns; }\n"
        "static void ended(void *s, const sf_job *job) { sums *t = s;\n"
        "  if (--t->open == 0 && t->ns == 200000 && t->service_ns == 200000 && t->kernels == 4)\n"
        "    sf_log_counter(job->host, \"right\", 1); }\n"
        "SF_POLICY(accountant, .defaults = \"grain=kernel\", .state_bytes = sizeof(sums),\n"
        "          .on_dispatch = sent, .on_completion = seen, .on_finish = ended)");
    played run = PLAY(BATCHED(a) "max_batch = 3\n", accountant, {0}, {0}, {0});
    assert_int_equal(run.jobs[2].batch_jobs, 3);
    assert_int_equal(run.counter_count, 1);
    played_free(&run);
}

static void a_policy_can_choose_the_size(void **state) {
    (void)state;
    const char *fours = policy_file(
        "fours.c", "static void schedule(void *s, const sf_host *host, sf_order *order) {\n"
                   "  order->batch_size = 5; }\n"
                   "SF_POLICY(fours, .schedule = schedule)");
    played run =
        PLAY(BATCHED(a) "max_batch = 8\nreplicas = 1\n", fours, {0}, {0}, {0}, {0}, {0}, {0});
    assert_int_equal(run.jobs[3].batch_jobs, 4);
    assert_int_equal(run.jobs[5].batch_jobs, 2);
    assert_int_equal(run.jobs[5].batch_size, 4);
    assert_int_equal(run.jobs[5].finish_ns, 2 * batch_ns(4));
    played_free(&run);
}

static void hold_back_waits_as_long_as_the_deadline_allows(void **state) {
    (void)state;
    played run = PLAY(BATCHED(a) "max_batch = 4\ndeadline = 1ms\n",
                      SF_SOURCE_DIR "/docs/examples/hold_back.c:margin=1", {0}, {300 * SF_US},
                      {5 * SF_MS}, {5 * SF_MS}, {5 * SF_MS}, {5100 * SF_US});
    // Two jobs wait until a batch of three could just end in time. A full batch goes at once.
    assert_int_equal(run.jobs[0].start_ns, SF_MS - batch_ns(3));
    assert_int_equal(run.jobs[1].batch, 0);
    assert_int_equal(run.jobs[2].start_ns, 5100 * SF_US);
    played_free(&run);
}

static void drop_late_allows_for_the_time_of_the_whole_batch(void **state) {
    (void)state;
    // Three or four jobs would take 200 us together, and two take 100 us.
    played run = PLAY(BATCHED(a) "max_batch = 4\ndeadline = 150us\n",
                      SF_SOURCE_DIR "/docs/examples/drop_late.c", {0}, {0}, {0}, {0});
    for (int job = 0; job < 4; job++) {
        assert_int_equal(run.jobs[job].outcome, job < 2 ? SF_OUTCOME_DROPPED : SF_OUTCOME_DONE);
        assert_int_equal(run.jobs[job].finish_ns, job < 2 ? 0 : batch_ns(2));
    }
    played_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_replica_ends_every_job_when_a_plain_batcher_does),
        cmocka_unit_test(slots_count_batches_and_replicas_bound_them),
        cmocka_unit_test(a_batch_takes_the_best_ranked_jobs),
        cmocka_unit_test(a_dropped_job_costs_the_rest_of_its_batch_nothing),
        cmocka_unit_test(the_jobs_shares_add_up_to_their_batch),
        cmocka_unit_test(a_policy_can_choose_the_size),
        cmocka_unit_test(hold_back_waits_as_long_as_the_deadline_allows),
        cmocka_unit_test(drop_late_allows_for_the_time_of_the_whole_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

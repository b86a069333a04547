// The three rules of least-work, as docs/policies.md gives them.
#include "tests/support/test.h"

#include "tests/support/played.h"

// A kernel of 264 such blocks fills the GPU.
#define WIDE(name, kernels, blocks, time)                                               \
    "[model " #name "]\nkernels = " #kernels "\nblocks = " #blocks "\nthreads = 1024\n" \
    "block_time = " #time "\n"

#define SERIAL "least-work:grain=job,slots=1"

static void assert_starts_before(played run, int first, int second) {
    assert_true(run.jobs[first].start_ns < run.jobs[second].start_ns);
    played_free(&run);
}

static void a_long_thin_job_goes_before_a_short_one_that_fills_the_gpu(void **state) {
    (void)state;
    // 400 us at a density of 1/4 cost 25 us, and 100 us at a density of 1 cost 100 us.
    assert_starts_before(
        PLAY(WIDE(dense, 1, 264, 100us) WIDE(thin, 4, 66, 100us), SERIAL, {0, 0}, {0, 1}), 1, 0);
    // At a density of 3/4 they cost 225 us.
    assert_starts_before(
        PLAY(WIDE(dense, 1, 264, 100us) WIDE(thin, 4, 198, 100us), SERIAL, {0, 1}, {0, 0}), 1, 0);
}

static void a_batchs_cost_is_divided_among_its_jobs(void **state) {
    (void)state;
    // One job costs 150 us. Four cost 600 us over 4 to the power 1.5, which is 75 us.
    static const char models[] =
        WIDE(single, 1, 264, 100us) WIDE(batched, 1, 264, 150us) "max_batch = 4\n";
    assert_starts_before(PLAY(models, SERIAL, {0, 1}, {0, 0}), 1, 0);
    assert_starts_before(PLAY(models, SERIAL, {0, 0}, {0, 1}, {0, 1}, {0, 1}, {0, 1}), 1, 0);
}

static void work_counts_half_once_it_has_waited_for_the_ageing_time(void **state) {
    (void)state;
    // The GPU falls free at 1 ms, when the long job has waited for 999 us and the short one not.
    static const char models[] =
        WIDE(first, 1, 264, 1ms) WIDE(long, 1, 264, 200us) WIDE(short, 1, 264, 100us);
    assert_starts_before(PLAY(models, SERIAL ",ageing=990us", {0, 0}, {SF_US, 1}, {SF_MS, 2}), 1,
                         2);
    assert_starts_before(PLAY(models, SERIAL ",ageing=1010us", {0, 0}, {SF_US, 1}, {SF_MS, 2}), 2,
                         1);
}

static void a_batch_is_held_back_while_cheaper_ones_fill_the_gpu(void **state) {
    (void)state;
    static const char models[] = WIDE(cheap, 1, 264, 100us) WIDE(dear, 10, 264, 150us);
    played run = PLAY(models, "least-work:fill=1.5", {0, 0}, {0, 0}, {0, 1});
    assert_int_equal(run.jobs[2].start_ns, 100 * SF_US);
    played_free(&run);
    run = PLAY(models, "least-work:fill=2.5", {0, 0}, {0, 0}, {0, 1});
    assert_int_equal(run.jobs[2].start_ns, 0);
    assert_true(run.slices[2].priority < run.slices[0].priority);
    played_free(&run);
    // Dearer ones hold nothing back.
    run = PLAY(models, "least-work:fill=1.5", {0, 1}, {0, 1}, {SF_US, 0});
    assert_int_equal(run.jobs[2].start_ns, SF_US);
    played_free(&run);
}

static void a_small_batch_waits_to_grow_only_while_the_gpu_is_busy(void **state) {
    (void)state;
    // Each size takes 100 us of the whole GPU, so a batch of one wastes half of that.
    scratch_file("flat.csv", "duration_us,blocks,threads\n100,264,1024\n");
    static const char models[] = "[model flat]\nmax_batch = 2\nprofile.1 = flat.csv\n"
                                 "profile.2 = flat.csv\n" WIDE(other, 100, 264, 30us);
    static const char spec[] = "least-work:fill=1,grain=kernel,depth=2";
    played run = PLAY(models, spec, {0, 0}, {50 * SF_US, 0});
    assert_int_equal(run.jobs[0].start_ns, 0);
    played_free(&run);

    run = PLAY(models, spec, {0, 1}, {SF_US, 0}, {50 * SF_US, 0});
    assert_int_equal(run.jobs[1].start_ns, 50 * SF_US);
    assert_int_equal(run.jobs[1].batch_jobs, 2);
    played_free(&run);

    // With none to join it, it goes long before the other model's 3 ms are over.
    run = PLAY(models, spec, {0, 1}, {SF_US, 0});
    assert_in_range(run.jobs[1].start_ns, 100 * SF_US, 500 * SF_US);
    played_free(&run);
}

static void a_lone_token_step_is_sliced_if_there_are_other_models(void **state) {
    (void)state;
#define FOUR(row) row row row row
    scratch_file("step.csv", "duration_us,blocks,threads\n" FOUR(FOUR("450,26400,1024\n")));
#define CHAT                                                                        \
    "[model chat]\nstep_costs = llama3_8b\nprofile = step.csv\nprompt_tokens = 1\n" \
    "output_tokens = 1\nkv_tokens = 16\n"
    played run = PLAY(CHAT, "least-work", {0, 0});
    assert_int_equal(run.slice_count, 1);
    played_free(&run);
    // The other job waits for one of the step's kernels, and not for one before each of its own.
    run = PLAY(CHAT WIDE(small, 10, 1, 10us), "least-work", {0, 0}, {SF_MS, 1});
    assert_in_range(run.jobs[1].finish_ns, SF_MS, 2 * SF_MS);
    played_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_thin_job_goes_before_a_short_one_that_fills_the_gpu),
        cmocka_unit_test(a_batchs_cost_is_divided_among_its_jobs),
        cmocka_unit_test(work_counts_half_once_it_has_waited_for_the_ageing_time),
        cmocka_unit_test(a_batch_is_held_back_while_cheaper_ones_fill_the_gpu),
        cmocka_unit_test(a_small_batch_waits_to_grow_only_while_the_gpu_is_busy),
        cmocka_unit_test(a_lone_token_step_is_sliced_if_there_are_other_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// The property that defines each policy.
#include "tests/support/test.h"

#include "tests/support/played.h"

#define SERIAL ":grain=kernel,slots=1,depth=1"
#define EXAMPLES SF_SOURCE_DIR "/docs/examples/"

// Takes the job of each slice in turn, as a digit, and frees the run.
static void assert_order(played run, const char *expected) {
    char order[64] = "";
    require(run.slice_count < sizeof order);
    for (size_t i = 0; i < run.slice_count; i++) order[i] = (char)('0' + run.slices[i].job);
    assert_string_equal(order, expected);
    played_free(&run);
}

static void streams_submits_each_job_whole_on_arrival_at_its_models_priority(void **state) {
    (void)state;
    played run = PLAY(MODEL(a, 5, 100us) "priority = 9\n" MODEL(b, 5, 100us) "priority = -3\n",
                      "streams", {0, 0}, {SF_US, 1});
    assert_int_equal(run.slice_count, 2);
    assert_int_equal(run.slices[1].dispatch_ns, SF_US);
    assert_int_equal(run.slices[0].priority, 5);
    assert_int_equal(run.slices[1].priority, 0);
    played_free(&run);
}

static void kbk_and_paella_send_a_kernel_when_the_last_has_finished(void **state) {
    (void)state;
    static const char *const specs[] = {"kbk", "paella"};
    for (size_t spec = 0; spec < SF_COUNT(specs); spec++) {
        played run = PLAY(MODEL(a, 5, 100us), specs[spec], {0, 0});
        assert_int_equal(run.slice_count, 5);
        for (int64_t i = 0; i < 5; i++) {
            assert_int_equal(run.slices[i].dispatch_ns, i * 100 * SF_US);
            assert_int_equal(run.slices[i].priority, 0);
        }
        played_free(&run);
    }
}

static void srpt_raises_a_jobs_priority_as_it_nears_its_end(void **state) {
    (void)state;
    played run = PLAY(MODEL(a, 30, 100us) MODEL(b, 2, 100us), "srpt:grain=kernel", {0, 0});
    assert_int_equal(run.slices[0].priority, 0);
    for (size_t i = 1; i < run.slice_count; i++)
        assert_in_range(run.slices[i].priority - run.slices[i - 1].priority, 0, 1);
    assert_int_equal(run.slices[run.slice_count - 1].priority, 5);
    played_free(&run);
}

// Each kernel of the short job gives the long one's model half a kernel of deficit.
static void srpt_serves_a_model_when_its_deficit_reaches_the_threshold(void **state) {
    (void)state;
    static const char models[] = MODEL(a, 6, 10us) MODEL(b, 3, 100us);
    assert_order(PLAY(models, "srpt" SERIAL ",threshold=inf", {0, 0}, {0, 1}), "000000111");
    assert_order(PLAY(models, "srpt" SERIAL ",threshold=2", {0, 0}, {0, 1}), "000010101");
    assert_order(PLAY(models, "paella" SERIAL ",threshold=0", {0, 0}, {0, 1}), "010101000");
}

#define FULL_GPU(name, kernels)                                                              \
    "[model " #name "]\nkernels = " #kernels "\nblocks = 264\nthreads = 1024\nblock_time = " \
    "100us\n"

// The long job's slices are in flight at the lowest priority when short jobs flood the GPU for
// 100 ms. At an equal share its 4 ms of kernels take 8, once the threshold is reached.
static void srpt_keeps_its_threshold_for_slices_already_in_flight(void **state) {
    (void)state;
    sf_arrival arrivals[501] = {{0, 0}};
    for (size_t i = 1; i < SF_COUNT(arrivals); i++) arrivals[i] = (sf_arrival){50 * SF_US, 1};
    played run = play_arrivals(FULL_GPU(lengthy, 40) FULL_GPU(brief, 2) "replicas = 2\n", arrivals,
                               SF_COUNT(arrivals), "srpt:threshold=10");
    assert_in_range(run.jobs[0].finish_ns, 8 * SF_MS, 16 * SF_MS);
    played_free(&run);
}

static void priority_puts_the_more_important_model_first(void **state) {
    (void)state;
    assert_order(PLAY(MODEL(low, 2, 10us) MODEL(high, 3, 10us) "priority = 1\n", "priority" SERIAL,
                      {0, 0}, {0, 0}, {5 * SF_US, 1}),
                 "0222011");
}

static void priority_can_keep_background_work_from_an_urgent_job(void **state) {
    (void)state;
    played run = PLAY(MODEL(low, 2, 10us) MODEL(high, 3, 10us) "priority = 1\n",
                      "priority:beside=0", {0, 1}, {SF_US, 0});
    assert_int_equal(run.jobs[1].start_ns, run.jobs[0].finish_ns);
    played_free(&run);
}

#define DEADLINES         \
    MODEL(loose, 1, 10us) \
    MODEL(large, 4, 10us) "deadline = 65us\n" MODEL(soon, 1, 10us) "deadline = 50us\n"

static void edf_goes_by_deadline(void **state) {
    (void)state;
    assert_order(PLAY(DEADLINES, "edf" SERIAL, {0, 0}, {0, 1}, {0, 2}), "211110");
}

// The large job must start by 25 us, then 35 and 45; the other by 40.
static void laxity_goes_by_latest_start(void **state) {
    (void)state;
    assert_order(PLAY(DEADLINES, "laxity" SERIAL, {0, 0}, {0, 1}, {0, 2}), "112110");
}

static void sjf_goes_by_length_and_never_interrupts(void **state) {
    (void)state;
    assert_order(PLAY(MODEL(a, 9, 10us) MODEL(b, 5, 10us) MODEL(c, 1, 10us), "sjf:slots=1", {0, 0},
                      {SF_US, 1}, {2 * SF_US, 2}),
                 "021");
}

static void round_robin_gives_each_job_a_slice_in_turn(void **state) {
    (void)state;
    assert_order(PLAY(MODEL(a, 3, 10us), "round-robin" SERIAL, {0, 0}, {0, 0}, {15 * SF_US, 0}),
                 "010210212");
}

static void fair_shares_gpu_time_by_weight(void **state) {
    (void)state;
    played run = PLAY(MODEL(a, 400, 30us) "user.weight = 3\n" MODEL(b, 400, 20us), "fair" SERIAL,
                      {0, 0}, {0, 1});
    int64_t served_ns[2] = {0};
    for (const sf_slice_row *slice = run.slices; slice->finish_ns <= 8 * SF_MS; slice++)
        served_ns[slice->job] += slice->finish_ns - slice->dispatch_ns;
    assert_in_range(served_ns[0], 6 * SF_MS - 60 * SF_US, 6 * SF_MS + 60 * SF_US);
    played_free(&run);
}

static void fair_gives_no_credit_for_idle_time(void **state) {
    (void)state;
    assert_order(PLAY(MODEL(a, 8, 10us) MODEL(b, 3, 10us), "fair" SERIAL, {0, 0}, {45 * SF_US, 1}),
                 "00000101010");
}

static void mlfq_favours_the_least_served_job_until_a_boost(void **state) {
    (void)state;
    static const char models[] = MODEL(a, 5, 10us) MODEL(b, 2, 10us);
    assert_order(PLAY(models, "mlfq" SERIAL ",quantum=20us", {0, 0}, {25 * SF_US, 1}), "0001100");
    // The boost at 32 us takes the long job back to the top, once the slice in flight has ended.
    assert_order(PLAY(models, "mlfq" SERIAL ",quantum=20us,boost=32us", {0, 0}, {25 * SF_US, 1},
                      {35 * SF_US, 1}),
                 "000100122");
}

static void the_small_beside_example_holds_back_only_large_kernels(void **state) {
    (void)state;
    static const char models[] = MODEL(urgent, 1, 100us) "priority = 1\n" MODEL(
        small, 1,
        10us) "[model large]\nkernels = 1\nblocks = 200\nthreads = 1024\nblock_time = 10us\n";
    played run = PLAY(models, EXAMPLES "small_beside.c", {0, 0}, {SF_US, 2}, {2 * SF_US, 1});
    assert_int_equal(run.jobs[1].start_ns, 100 * SF_US);
    assert_int_equal(run.jobs[2].start_ns, 2 * SF_US);
    played_free(&run);
}

static void the_drop_late_example_drops_what_would_be_late(void **state) {
    (void)state;
    played run = PLAY(MODEL(a, 1, 100us) "deadline = 250us\n", EXAMPLES "drop_late.c", {0, 0},
                      {0, 0}, {0, 0}, {150 * SF_US, 0});
    static const sf_outcome outcomes[] = {SF_OUTCOME_DONE, SF_OUTCOME_DONE, SF_OUTCOME_DROPPED,
                                          SF_OUTCOME_DONE};
    for (size_t i = 0; i < SF_COUNT(outcomes); i++)
        assert_int_equal(run.jobs[i].outcome, outcomes[i]);
    assert_int_equal(run.jobs[3].finish_ns, 300 * SF_US);
    assert_int_equal(run.counter_count, 1);
    played_free(&run);
}

static void priority_lets_only_small_kernels_beside_an_urgent_job(void **state) {
    (void)state;
    static const char models[] = MODEL(high, 3, 100us) "priority = 1\n" MODEL(
        small, 2,
        10us) "[model wide]\nkernels = 6\nblocks = 264\nthreads = 1024\nblock_time = 100us\n";
    played run = PLAY(models, "priority:depth=all", {0, 0}, {SF_US, 1}, {SF_US, 2});
    assert_int_equal(run.jobs[1].start_ns, SF_US);
    assert_int_equal(run.jobs[2].start_ns, 300 * SF_US);
    // Two of the wide job's slices go at once, and then one as each completes.
    assert_int_equal(run.slices[run.slice_count - 1].dispatch_ns, 700 * SF_US);
    played_free(&run);
    run = PLAY(models, "priority:beside=4", {0, 0}, {SF_US, 1}, {SF_US, 2});
    assert_int_equal(run.jobs[2].start_ns, SF_US);
    played_free(&run);
}

static void time_slice_gives_models_turns_and_pays_for_each_switch(void **state) {
    (void)state;
    played run = PLAY(MODEL(a, 5, 100us) MODEL(b, 2, 100us),
                      "time-slice:quantum=300us,switch=50us,grain=kernel", {0, 0}, {0, 0}, {0, 1});
    // Both jobs of a run side by side for a quantum, then b, then the rest of a.
    assert_int_equal(run.jobs[2].start_ns, (300 + 50) * SF_US);
    assert_int_equal(run.jobs[2].finish_ns, (300 + 50 + 200) * SF_US);
    assert_int_equal(run.jobs[0].finish_ns, (300 + 50 + 200 + 50 + 200) * SF_US);
    assert_int_equal(run.jobs[1].finish_ns, run.jobs[0].finish_ns);
    played_free(&run);
}

int main(void) {
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_submits_each_job_whole_on_arrival_at_its_models_priority),
        cmocka_unit_test(kbk_and_paella_send_a_kernel_when_the_last_has_finished),
        cmocka_unit_test(srpt_raises_a_jobs_priority_as_it_nears_its_end),
        cmocka_unit_test(srpt_serves_a_model_when_its_deficit_reaches_the_threshold),
        cmocka_unit_test(srpt_keeps_its_threshold_for_slices_already_in_flight),
        cmocka_unit_test(priority_lets_only_small_kernels_beside_an_urgent_job),
        cmocka_unit_test(time_slice_gives_models_turns_and_pays_for_each_switch),
        cmocka_unit_test(priority_puts_the_more_important_model_first),
        cmocka_unit_test(priority_can_keep_background_work_from_an_urgent_job),
        cmocka_unit_test(edf_goes_by_deadline),
        cmocka_unit_test(laxity_goes_by_latest_start),
        cmocka_unit_test(sjf_goes_by_length_and_never_interrupts),
        cmocka_unit_test(round_robin_gives_each_job_a_slice_in_turn),
        cmocka_unit_test(fair_shares_gpu_time_by_weight),
        cmocka_unit_test(fair_gives_no_credit_for_idle_time),
        cmocka_unit_test(mlfq_favours_the_least_served_job_until_a_boost),
        cmocka_unit_test(the_small_beside_example_holds_back_only_large_kernels),
        cmocka_unit_test(the_drop_late_example_drops_what_would_be_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

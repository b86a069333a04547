// When the host hears of a quiet slice.
#include "base/units.h"
#include "sim/sim.h"
#include "tests/support/played.h"
#include "tests/support/scenario.h"
#include "tests/support/test.h"

static const sf_stage kernel = {.blocks = 1, .threads = 32, .duration_ns = 10 * SF_US};

static void quiet_slice_is_reported_with_the_next_signal_of_its_stream(void **state) {
    (void)state;
    sf_device device = changed_device("ideal", "");
    const scenario_slice slices[] = {
        {0, 0, 0, &kernel, 1, true}, {0, 1, 0, &kernel, 1}, {50 * SF_US, 0, 0, &kernel, 1}};
    scenario_result result = play_scenario(&(scenario){&device, slices, 3});
    assert_int_equal(result.kernels[0].end_ns, 10 * SF_US);
    assert_int_equal(result.seen_ns[0], 60 * SF_US);
    assert_int_equal(result.seen_ns[1], 10 * SF_US);
    free_scenario_result(&result);
    sf_device_free(&device);
}

static void waiting_for_a_quiet_slice_is_a_hang_until_a_flush(void **state) {
    (void)state;
    sf_error error;
    sf_device device = changed_device("ideal", "launch_latency=2us signal=1us");
    sf_profile profile = {.stages = (sf_stage *)&kernel, .stage_count = 1};
    sf_program program = {.profile = &profile, .cuts = &(sf_cut){0, 1}, .cut_count = 1};
    sf_plan plan = {&program, 1, &(sf_stream_group){.count = 1}, 1};
    sf_backend *sim = sf_sim_open(&(sf_sim_config){.device = &device, .connections = 1}, &error);
    require_ok(sim && sim->ops->prepare(sim, &plan, &error) &&
                   sim->ops->start(sim, (sf_event_sink){0}, &error) &&
                   sim->ops->launch(sim, &(sf_launch){.ticket = 7, .quiet = true}, &error),
               error);
    const int32_t *tickets;
    int32_t count;
    require_ok(sim->ops->wait(sim, 100 * SF_US, &tickets, &count, &error), error);
    assert_int_equal(count, 0);
    assert_false(sim->ops->wait(sim, SF_NEVER, &tickets, &count, &error));
    require_ok(sim->ops->flush(sim, 0, &error) &&
                   sim->ops->wait(sim, SF_NEVER, &tickets, &count, &error),
               error);
    require(count == 1 && tickets[0] == 7);
    assert_int_equal(sim->ops->now_ns(sim), 103 * SF_US);
    sim->ops->close(sim);
    sf_device_free(&device);
}

static void job_that_changes_priority_behind_quiet_slices_finishes(void **state) {
    (void)state;
    const char *policy = scratch_file(
        "rising.c", "#include <sofrito/policy.h>\n"
                    "static int32_t priority(void *state, const sf_job *job) {\n"
                    "    (void)state;\n"
                    "    return job->remaining_ns < job->dispatched_ns;\n"
                    "}\n"
                    "SF_POLICY(rising, .defaults = \"slots=all,depth=all,grain=200us\",\n"
                    "          .priority = priority)\n");
    played run = PLAY(MODEL(a, 10, 100us), policy, {0, 0});
    assert_int_equal(run.slice_count, 5);
    assert_int_not_equal(run.slices[2].stream, run.slices[3].stream);
    assert_int_equal(run.jobs[0].finish_ns, 1000 * SF_US);
    played_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quiet_slice_is_reported_with_the_next_signal_of_its_stream),
        cmocka_unit_test(waiting_for_a_quiet_slice_is_a_hang_until_a_flush),
        cmocka_unit_test(job_that_changes_priority_behind_quiet_slices_finishes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

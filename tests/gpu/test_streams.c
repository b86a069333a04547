// Priorities, signals and launching ahead, on a real GPU.
#include "base/array.h"
#include "base/units.h"
#include "tests/support/gpu_fixture.h"

#include <string.h>
#include <unistd.h>

// The second of two jobs that each fill the GPU twenty times over.
static bool second_job_overtakes(gpu_fixture *fixture, int32_t stream) {
    int32_t first = fixture->launched;
    require_ok(fixture_launch(fixture, (sf_launch){.job = 0}) &&
                   fixture_launch(fixture, (sf_launch){.job = 1, .replica = 1, .stream = stream}) &&
                   fixture_wait(fixture, 0),
               fixture->error);
    return fixture->order[first] == first + 1;
}

static void a_slice_runs_at_its_streams_priority(void **state) {
    gpu_fixture *fixture = *state;
    for (int32_t stages = 1; stages <= 2; stages++) {
        require_ok(fixture_open(fixture, NULL), fixture->error);
        sf_stage kernel = spinning(fixture->device.sms * 2 * 20, 1024, 200 * SF_US);
        fixture_add(fixture, (sf_stage[]){kernel, kernel}, stages, 2, stages);
        require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
        for (int round = 0; round < 2; round++) {
            assert_false(second_job_overtakes(fixture, 1));
            assert_true(second_job_overtakes(fixture, FIXTURE_STREAMS));
        }
        fixture_close(fixture);
    }
}

static void add_short_jobs(gpu_fixture *fixture, const char *option) {
    require_ok(fixture_open(fixture, option), fixture->error);
    sf_stage kernel = spinning(2, 64, 20 * SF_US);
    fixture_add(fixture, (sf_stage[]){kernel, kernel, kernel, kernel, kernel}, 5, FIXTURE_STREAMS,
                2);
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
}

// There are more slices in flight than the backend has events.
static void every_signal_reports_a_streams_slices_in_order(void **state) {
    gpu_fixture *fixture = *state;
    const char *const options[] = {"signal=flag", "signal=event", "signal=callback"};
    for (size_t i = 0; i < SF_COUNT(options); i++) {
        add_short_jobs(fixture, options[i]);
        for (int32_t n = 0; n < 5000; n++) {
            sf_launch launch = {.job = n, .cut = 2, .replica = n % 40, .stream = n % 40};
            require_ok(fixture_launch(fixture, launch), fixture->error);
        }
        require_ok(fixture_wait(fixture, 0) && fixture_finish(fixture), fixture->error);
        int32_t seen[40] = {0};
        for (int32_t n = 0; n < 5000; n++)
            assert_int_equal(fixture->order[n] / 40, seen[fixture->order[n] % 40]++);
        fixture_close(fixture);
    }
}

static void a_quiet_slice_completes_with_the_next(void **state) {
    gpu_fixture *fixture = *state;
    add_short_jobs(fixture, NULL);
    require_ok(fixture_launch(fixture, (sf_launch){.quiet = true}) &&
                   fixture_poll(fixture, fixture_now_ns(fixture) + SF_MS),
               fixture->error);
    assert_int_equal(fixture->completed, 0);
    require_ok(fixture_launch(fixture, (sf_launch){.cut = 1}) && fixture_poll(fixture, SF_NEVER),
               fixture->error);
    assert_int_equal(fixture->completed, 2);
}

static void a_flush_completes_a_quiet_slice(void **state) {
    gpu_fixture *fixture = *state;
    add_short_jobs(fixture, NULL);
    require_ok(fixture_launch(fixture, (sf_launch){.quiet = true}) &&
                   fixture->backend->ops->flush(fixture->backend, 0, &fixture->error) &&
                   fixture_wait(fixture, 0) &&
                   fixture_launch(fixture, (sf_launch){.cut = 1, .quiet = true}) &&
                   fixture_poll(fixture, fixture_now_ns(fixture) + SF_MS),
               fixture->error);
    assert_int_equal(fixture->completed, 1);
}

// With a write after each, 8 queues would run them in six rounds.
static void lone_stand_ins_leave_their_queues_free(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    sf_stage kernel = spinning(2, 32, 0);
    kernel.block_trace_ns = (int64_t[]){50 * SF_MS, 0};
    fixture_add(fixture, &kernel, 1, FIXTURE_STREAMS, 1);
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
    for (int32_t i = 0; i < FIXTURE_STREAMS; i++)
        require_ok(fixture_launch(fixture, (sf_launch){.job = i, .replica = i, .stream = i}),
                   fixture->error);
    require_ok(fixture_wait(fixture, 0), fixture->error);
    for (int32_t i = 0; i < FIXTURE_STREAMS; i++)
        assert_in_range(fixture->completed_ns[i], 50 * SF_MS, 100 * SF_MS);
}

// Each round waits for all of 48 streams, while gates block the 8 queues that they share.
static void gates_do_not_deadlock_streams_that_share_queues(void **state) {
    gpu_fixture *fixture = *state;
    add_short_jobs(fixture, "ahead=yes");
    uint64_t seed = 1;
    for (int32_t round = 0; round < 30; round++) {
        for (int32_t i = 0; i < FIXTURE_STREAMS; i++) {
            sf_launch launch = {
                .job = round / 3 * FIXTURE_STREAMS + i, .cut = round % 3, .replica = i};
            launch.stream = i + FIXTURE_STREAMS * (int32_t)random_between(&seed, 0, 1);
            require_ok(fixture_launch(fixture, launch) && fixture_wait(fixture, round % 2 ? 4 : 48),
                       fixture->error);
        }
        require_ok(fixture_wait(fixture, 0), fixture->error);
    }
    require_ok(fixture_finish(fixture), fixture->error);
    assert_contains(fixture->warned, "ran before the policy chose them");
}

static void a_run_ends_with_its_gates_closed(void **state) {
    gpu_fixture *fixture = *state;
    add_short_jobs(fixture, "ahead=yes");
    require_ok(fixture_launch(fixture, (sf_launch){0}) && fixture_wait(fixture, 0) &&
                   fixture_finish(fixture),
               fixture->error);
    assert_null(strstr(fixture->warned, "still on the GPU"));
    require_ok(fixture_start(fixture, SF_LOG_JOBS) && fixture_run_job(fixture, (sf_launch){0}),
               fixture->error);
}

// A server with no jobs sleeps, and a closed gate would then hold up all who wait for the GPU.
static void dropping_a_job_opens_its_gate(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, "ahead=yes"), fixture->error);
    sf_stage kernel = spinning(1, 32, 20 * SF_MS);
    fixture_add(fixture, (sf_stage[]){kernel, kernel}, 2, 1, 1);
    require_ok(fixture_start(fixture, SF_LOG_JOBS) && fixture_launch(fixture, (sf_launch){0}) &&
                   fixture_poll(fixture, 0) &&
                   fixture->backend->ops->abandon(fixture->backend, 0, 0, &fixture->error),
               fixture->error);
    alarm(10);
    synchronize();
    alarm(0);
    assert_true(fixture_now_ns(fixture) > 40 * SF_MS);
}

int main(void) {
    if (!gpu_is_present()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        fixture_test(a_slice_runs_at_its_streams_priority),
        fixture_test(every_signal_reports_a_streams_slices_in_order),
        fixture_test(a_quiet_slice_completes_with_the_next),
        fixture_test(a_flush_completes_a_quiet_slice),
        fixture_test(lone_stand_ins_leave_their_queues_free),
        fixture_test(gates_do_not_deadlock_streams_that_share_queues),
        fixture_test(a_run_ends_with_its_gates_closed),
        fixture_test(dropping_a_job_opens_its_gate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Stand-in kernels and their log, on a real GPU.
#include "base/array.h"
#include "base/units.h"
#include "tests/support/gpu_fixture.h"

#include <string.h>

// How far the GPU's clock may be set from the host's.
#define SKEW_NS (5 * SF_US)

static void run_logged(gpu_fixture *fixture, sf_log_level level) {
    require_ok(fixture_start(fixture, level) &&
                   fixture_run_job(fixture, (sf_launch){.logged = true}) && fixture_finish(fixture),
               fixture->error);
}

// The blocks that are on SM 0 half way through the stage's first block there.
static int32_t blocks_at_once(const gpu_fixture *fixture, int32_t stage, int64_t block_ns) {
    int64_t first_ns = INT64_MAX;
    int32_t count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (const sf_event *row = fixture->rows; row < fixture->rows + fixture->row_count; row++) {
            if (row->kind != SF_EVENT_BLOCK || row->block.stage != stage || row->block.sm != 0)
                continue;
            first_ns = sf_min(first_ns, row->block.start_ns);
            count += pass == 1 && row->block.start_ns < first_ns + block_ns / 2;
        }
    return count;
}

static void a_stand_in_has_the_occupancy_of_its_kernel(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    if (!strstr(fixture->backend->gpu, "H100") && !strstr(fixture->backend->gpu, "H200")) skip();
    sf_stage stages[60];
    uint64_t seed = 1;
    for (int32_t i = 0; i < 60; i++) {
        stages[i] = spinning(0, 32 * (int32_t)random_between(&seed, 1, 8), 100 * SF_US);
        stages[i].registers = 17 + 4 * i + (i == 59 ? 2 : 0);
        stages[i].shared_bytes = i % 3 ? 0 : (int32_t)random_between(&seed, 1, 200000);
        stages[i].blocks = 2 * fixture->device.sms * sf_blocks_per_sm(&fixture->device, &stages[i]);
    }
    fixture_add(fixture, stages, 60, 1, 7);
    run_logged(fixture, SF_LOG_BLOCKS);
    for (int32_t i = 0; i < 60; i++)
        assert_int_equal(blocks_at_once(fixture, i, 100 * SF_US),
                         sf_blocks_per_sm(&fixture->device, &stages[i]));
}

static void blocks_follow_a_block_trace(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    const int64_t trace_ns[] = {30000, 5000, 90000, 60000};
    sf_stage stages[] = {spinning(4, 64, 0), spinning(3, 64, 0)};
    stages[0].block_trace_ns = trace_ns;
    stages[1].block_trace_ns = trace_ns + 1;
    fixture_add(fixture, stages, 2, 1, 2);
    run_logged(fixture, SF_LOG_BLOCKS);
    assert_int_equal(fixture->row_count, 2 + 7);
    for (const sf_event *row = fixture->rows; row < fixture->rows + fixture->row_count; row++) {
        if (row->kind != SF_EVENT_BLOCK) continue;
        int64_t ns = trace_ns[row->block.stage + row->block.block];
        assert_in_range(row->block.end_ns - row->block.start_ns, ns - 100, ns + 2 * SF_US);
    }
}

// Each kernel has two waves of blocks, and the GPU's costs around them do not stretch.
static void a_stretched_step_spins_for_as_long_as_gives_it_its_time(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    sf_stage stage = spinning(0, 1024, 10 * SF_US);
    stage.blocks = 2 * fixture->device.sms * sf_blocks_per_sm(&fixture->device, &stage);
    fixture_add(fixture, (sf_stage[]){stage, stage}, 2, 1, 1);
    fixture->programs[0].stretched = true;
    require_ok(fixture_start(fixture, SF_LOG_BLOCKS), fixture->error);
    int64_t plain_ns = sf_stage_alone_ns(&fixture->device, &stage) + fixture->device.graph_gap_ns;
    const int64_t blocks_ns[] = {5 * SF_US, 300 * SF_US, 40 * SF_US};
    for (int32_t job = 0; job < 3; job++) {
        int64_t ns = plain_ns + 2 * (blocks_ns[job] - stage.block_ns);
        sf_launch step = {.job = job, .logged = true, .duration_ns = ns};
        require_ok(fixture_run_job(fixture, step), fixture->error);
    }
    require_ok(fixture_finish(fixture), fixture->error);
    assert_int_equal(fixture->row_count, (1 + stage.blocks) * 2 * 3);
    for (const sf_event *row = fixture->rows; row < fixture->rows + fixture->row_count; row++) {
        if (row->kind != SF_EVENT_BLOCK) continue;
        int64_t ns = blocks_ns[row->block.job];
        assert_in_range(row->block.end_ns - row->block.start_ns, ns - 100, ns + 2 * SF_US);
    }
}

static void kernel_rows_lie_between_launch_and_completion(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    sf_stage kernel = spinning(500, 128, 20 * SF_US);
    fixture_add(fixture, (sf_stage[]){kernel, kernel, kernel}, 3, 2, 2);
    require_ok(fixture_start(fixture, SF_LOG_KERNELS), fixture->error);
    int64_t launch_ns[40];
    for (int32_t job = 0; job < 40; job++) {
        launch_ns[job] = fixture_now_ns(fixture);
        sf_launch launch = {.job = job, .replica = job % 2, .logged = job % 4 < 2};
        require_ok(fixture_run_job(fixture, launch), fixture->error);
    }
    require_ok(fixture_finish(fixture), fixture->error);
    assert_int_equal(fixture->row_count, 20 * 3);
    for (size_t i = 0; i < fixture->row_count; i++) {
        sf_kernel_row row = fixture->rows[i].kernel;
        assert_true(row.job % 4 < 2);
        assert_int_equal(row.stage, i % 3);
        assert_true(row.start_ns >= (row.stage ? fixture->rows[i - 1].kernel.end_ns
                                               : launch_ns[row.job] - SKEW_NS));
        assert_in_range(row.end_ns, row.start_ns + 19 * SF_US,
                        fixture->completed_ns[2 * row.job + row.stage / 2] + SKEW_NS);
    }
}

static void copies_and_memsets_move_their_bytes(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    const int64_t bytes = 100000000;
    const sf_stage stages[] = {
        {SF_COPY, .direction = SF_HOST_TO_DEVICE, .bytes = bytes},
        {SF_COPY, .direction = SF_DEVICE_TO_HOST, .bytes = bytes},
        {SF_COPY, .direction = SF_DEVICE_TO_DEVICE, .bytes = 3},
        {SF_MEMSET, .bytes = 0},
        {SF_MEMSET, .bytes = bytes},
    };
    fixture_add(fixture, stages, 5, 1, 1);
    run_logged(fixture, SF_LOG_KERNELS);
    // No link to a host carries 1,000 bytes a nanosecond.
    assert_true(fixture->completed_ns[0] > bytes / 1000);
    assert_true(fixture->completed_ns[1] - fixture->completed_ns[0] > bytes / 1000);
}

static void a_kernel_that_cannot_fit_is_named(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    fixture->device.threads_per_block = 2048;
    fixture_add(fixture, (sf_stage[]){spinning(1, 64, 1), spinning(1, 2048, 1)}, 2, 1, 1);
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    assert_contains(fixture->error.message,
                    "model \"spins\": stage 1: needs 2048 threads per block");
    assert_contains(fixture->error.message, fixture->backend->gpu);
}

static void the_watchdog_lets_a_long_kernel_be(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, "watchdog=10ms"), fixture->error);
    fixture_add(fixture, (sf_stage[]){spinning(1, 32, 200 * SF_MS)}, 1, 1, 1);
    run_logged(fixture, SF_LOG_JOBS);
    assert_true(fixture->completed_ns[0] >= 200 * SF_MS);
}

int main(void) {
    if (!gpu_is_present()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        fixture_test(a_stand_in_has_the_occupancy_of_its_kernel),
        fixture_test(blocks_follow_a_block_trace),
        fixture_test(a_stretched_step_spins_for_as_long_as_gives_it_its_time),
        fixture_test(kernel_rows_lie_between_launch_and_completion),
        fixture_test(copies_and_memsets_move_their_bytes),
        fixture_test(a_kernel_that_cannot_fit_is_named),
        fixture_test(the_watchdog_lets_a_long_kernel_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

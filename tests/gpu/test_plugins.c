// Captured graphs, through the plug-in jobs.cu and the example, on a real GPU.
#include "base/array.h"
#include "base/units.h"
#include "tests/support/gpu_fixture.h"

#ifdef SF_HAVE_CUDA
#include "gpu_backend/cuda/graph.h"
#endif

#include <string.h>
#include <unistd.h>

enum { WORDS = 1024, REPLICAS = 4, STAGES = 12 };

typedef struct data {
    uint32_t in[WORDS], out[WORDS];
    const void *inputs[1];
    void *outputs[1];
    sf_gpu_payload payload;
} data;

static sf_gpu_payload *fill(data *one, uint64_t seed) {
    for (int i = 0; i < WORDS; i++) one->in[i] = (uint32_t)random_between(&seed, 0, UINT32_MAX);
    one->inputs[0] = one->in;
    one->outputs[0] = one->out;
    one->payload = (sf_gpu_payload){one->inputs, one->outputs};
    return &one->payload;
}

static bool load(gpu_fixture *fixture, const char *option, const char *job, int32_t replicas,
                 int32_t grain) {
    setenv("TEST_JOB", job, 1);
    require_ok(fixture_open(fixture, option), fixture->error);
    return fixture_add_plugin(fixture, built_plugin("jobs"), replicas, grain);
}

static void a_profile_has_the_graphs_stages_in_order(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, "time_confined=yes", "every kind", 1, 1), fixture->error);
    const sf_stage *stages = fixture->profiles[0].stages;
    const char *const names[] = {"memcpy", "affine", "affine",  "add(",    "memset", "add(",
                                 "memcpy", "memcpy", "reverse", "cluster", "affine", "affine"};
    assert_int_equal(fixture->profiles[0].stage_count, STAGES);
    for (int i = 0; i < STAGES; i++) {
        assert_contains(stages[i].name, names[i]);
        assert_int_equal(stages[i].blocks * stages[i].threads + stages[i].bytes / 4, WORDS);
    }
    assert_int_equal(stages[0].direction, SF_DEVICE_TO_DEVICE);
    assert_int_equal(stages[6].direction, SF_DEVICE_TO_HOST);
    assert_int_equal(stages[7].direction, SF_HOST_TO_DEVICE);
    assert_in_range(stages[1].duration_ns + stages[2].duration_ns, 50 * SF_US, 58 * SF_US);
    assert_in_range(stages[10].duration_ns, 20 * SF_US, 24 * SF_US);
    assert_in_range(stages[11].duration_ns, 5 * SF_US, 9 * SF_US);
    assert_string_equal(fixture->profiles[0].recorded_on, fixture->backend->gpu);
}

// The jobs take turns, and now and then change streams.
static void run_side_by_side(gpu_fixture *fixture, data *jobs, int64_t first_job) {
    uint64_t seed = (uint64_t)first_job;
    for (int32_t i = 0; i < REPLICAS; i++) fill(&jobs[i], (uint64_t)(first_job + i));
    for (int32_t cut = 0; cut < fixture->programs[0].cut_count; cut++) {
        int32_t priority = random_between(&seed, 0, 3) == 0;
        for (int32_t i = 0; i < REPLICAS; i++) {
            sf_launch launch = {.job = first_job + i,
                                .cut = cut,
                                .replica = i,
                                .stream =
                                    fixture_stream(fixture->programs[0].partition, priority) + i,
                                .payloads = (void *[]){&jobs[i].payload},
                                .rows = 1};
            require_ok(fixture_launch(fixture, launch), fixture->error);
        }
        require_ok(fixture_wait(fixture, 0), fixture->error);
    }
}

static void check_results(gpu_fixture *fixture, data *jobs) {
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
    assert_string_equal(fixture->backend->execution, "real");
    for (int64_t job = 0; job < 40; job += REPLICAS) {
        run_side_by_side(fixture, jobs, job);
        for (const data *one = jobs; one < jobs + REPLICAS; one++)
            for (int i = 0; i < WORDS; i++)
                assert_int_equal(one->out[i], 7 * (13 * one->in[WORDS - 1 - i] + 0x01010105) + 5);
    }
    require_ok(fixture_finish(fixture), fixture->error);
}

static void results_are_right_at_every_grain_and_signal(void **state) {
    gpu_fixture *fixture = *state;
    const struct {
        const char *option;
        int32_t grain;
    } cases[] = {{NULL, 1},           {NULL, 2},        {NULL, 5},        {NULL, STAGES},
                 {"signal=event", 3}, {"ahead=yes", 1}, {"ahead=yes", 4}, {"signal=callback", 3}};
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        require_ok(load(fixture, cases[i].option, "every kind", REPLICAS, cases[i].grain),
                   fixture->error);
        check_results(fixture, pinned(REPLICAS * sizeof(data)));
        fixture_close(fixture);
    }
}

static void real_stages_and_stand_ins_are_logged_on_one_clock(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, NULL, "every kind", 1, 5), fixture->error);
    fixture_add(fixture, (sf_stage[]){spinning(1, 32, 10 * SF_US)}, 1, 1, 1);
    require_ok(fixture_start(fixture, SF_LOG_KERNELS), fixture->error);
    assert_string_equal(fixture->backend->execution, "mixed");
    for (int32_t job = 0; job < 4; job++)
        require_ok(
            fixture_run_job(fixture, (sf_launch){.program = job % 2, .job = job, .logged = true}),
            fixture->error);
    require_ok(fixture_finish(fixture), fixture->error);
    assert_int_equal(fixture->row_count, 2 * (STAGES + 1));
    for (size_t i = 0; i < fixture->row_count; i++) {
        sf_kernel_row row = fixture->rows[i].kernel;
        int64_t ticket = row.job / 2 * 4 + (row.job % 2 ? 3 : row.stage / 5);
        assert_true(row.start_ns > (ticket ? fixture->completed_ns[ticket - 1] : 0) - 10 * SF_US);
        assert_in_range(row.end_ns, row.start_ns, fixture->completed_ns[ticket] + 10 * SF_US);
        if (row.stage == 8) assert_true(row.end_ns - row.start_ns < 20 * SF_US);
        if (row.stage == 10) assert_true(row.end_ns - row.start_ns > 20 * SF_US);
    }
}

static void a_block_ends_with_its_last_thread(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, NULL, "early", 1, 2) && fixture_start(fixture, SF_LOG_BLOCKS),
               fixture->error);
    for (int32_t job = 0; job < 3; job++)
        require_ok(fixture_run_job(fixture, (sf_launch){.job = job, .logged = job != 1}),
                   fixture->error);
    require_ok(fixture_finish(fixture), fixture->error);
    assert_int_equal(fixture->row_count, 2 * (2 + 8));
    for (const sf_event *row = fixture->rows; row < fixture->rows + fixture->row_count; row++) {
        if (row->kind != SF_EVENT_BLOCK) continue;
        int64_t ns = 20 * SF_US * (row->block.block + 1);
        assert_int_equal(row->block.stage, 1);
        assert_in_range(row->block.sm, 0, fixture->device.sms - 1);
        assert_in_range(row->block.end_ns - row->block.start_ns, ns - SF_US, ns + 5 * SF_US);
    }
}

static void what_cannot_run_is_named_with_the_reason(void **state) {
    gpu_fixture *fixture = *state;
    const char *const cases[][2] = {
        {"callback", "node 1 of its CUDA graph cannot be sliced: it calls back to the host"},
        {"synchronise", "neither allocate nor synchronise"},
        {"large", "out of memory; only 2 fit"},
    };
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        assert_false(load(fixture, NULL, cases[i][0], REPLICAS, 1));
        assert_contains(fixture->error.message, cases[i][1]);
        fixture_close(fixture);
    }
}

static void every_kind_of_node_runs_on_a_partition(void **state) {
    gpu_fixture *fixture = *state;
    for (int32_t grain = 1; grain <= STAGES; grain += STAGES - 1) {
        require_ok(load(fixture, NULL, "every kind", REPLICAS, grain), fixture->error);
        fixture->partitions[fixture->plan.partition_count++] = (sf_partition){"small", 0, 16};
        fixture->programs[0].partition = 1;
        check_results(fixture, pinned(REPLICAS * sizeof(data)));
        fixture_close(fixture);
    }
}

static void a_cooperative_kernel_that_outgrows_its_partition_is_named(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, "time_confined=yes", "wide", 1, 2), fixture->error);
    fixture->partitions[fixture->plan.partition_count++] = (sf_partition){"small", 0, 16};
    require_ok(fixture_start(fixture, SF_LOG_JOBS) && fixture_run_job(fixture, (sf_launch){0}),
               fixture->error);
    fixture->programs[0].partition = 1;
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    assert_contains(fixture->error.message,
                    "partition \"small\": stage 1, kernel meet(): it is cooperative");
}

static void a_launch_attribute_newer_than_the_oldest_toolkit_is_kept(void **state) {
#if defined(SF_HAVE_CUDA) && CUDA_VERSION >= 12080
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, NULL, "wide", 1, 2), fixture->error);
    void *source = sf_gpu_plugin_capture(fixture->plugins[0], 0)->replicas[0].graph;
    sf_graph graph = {0};
    require_ok(sf_graph_read(source, &graph, &fixture->error), fixture->error);
    const sf_node *kernel = &graph.nodes[1];
    const CUlaunchAttribute *last = &kernel->attributes[kernel->attribute_count - 1];
    assert_int_equal(last->id, CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    assert_int_equal(last->value.sharedMemCarveout, 50);
    sf_graph_free(&graph);
#else
    (void)state;
    skip();
#endif
}

static void the_example_gives_the_same_bits_sliced_and_whole(void **state) {
    gpu_fixture *fixture = *state;
    if (access(built_plugin("mlp"), R_OK) != 0) skip();
    enum { VALUES = 64 * 1024 };
    require_ok(fixture_open(fixture, NULL), fixture->error);
    float *in = pinned(sizeof(float[3][VALUES])), *out[] = {in + VALUES, in + VALUES + VALUES};
    for (int i = 0; i < VALUES; i++) in[i] = (float)(i % 17) / 8;
    for (int32_t i = 0; i < 2; i++) {
        sf_gpu_payload payload = {(const void *[]){in}, (void *[]){out[i]}};
        require_ok(
            (i == 0 || fixture_open(fixture, NULL)) &&
                fixture_add_plugin(fixture, built_plugin("mlp"), 1, i == 0 ? 1 : 100) &&
                fixture_start(fixture, SF_LOG_JOBS) &&
                fixture_run_job(fixture, (sf_launch){.payloads = (void *[]){&payload}, .rows = 1}),
            fixture->error);
        fixture_close(fixture);
    }
    assert_memory_equal(out[0], out[1], sizeof(float[VALUES]));
    assert_memory_not_equal(out[0], out[0] + 1, sizeof(float[1024]));
}

// Last, since the process cannot use the GPU afterwards.
static void the_watchdog_ends_a_run_that_is_stuck(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(load(fixture, "watchdog=100ms", "obey", 1, 1) && fixture_start(fixture, SF_LOG_JOBS),
               fixture->error);
    data *job = pinned(sizeof *job);
    sf_gpu_payload *payload = fill(job, 0);
    memcpy(job->in, (uint32_t[]){1000, 0}, 8);
    assert_false(fixture_run_job(fixture, (sf_launch){.payloads = (void *[]){payload}, .rows = 1}));
    assert_contains(fixture->error.message, "gpu.watchdog");
    require_ok(fixture_finish(fixture), fixture->error);
    assert_contains(fixture->warned, "still on the GPU");
}

int main(void) {
    if (!gpu_is_present()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        fixture_test(a_profile_has_the_graphs_stages_in_order),
        fixture_test(results_are_right_at_every_grain_and_signal),
        fixture_test(real_stages_and_stand_ins_are_logged_on_one_clock),
        fixture_test(a_block_ends_with_its_last_thread),
        fixture_test(what_cannot_run_is_named_with_the_reason),
        fixture_test(every_kind_of_node_runs_on_a_partition),
        fixture_test(a_cooperative_kernel_that_outgrows_its_partition_is_named),
        fixture_test(a_launch_attribute_newer_than_the_oldest_toolkit_is_kept),
        fixture_test(the_example_gives_the_same_bits_sliced_and_whole),
        fixture_test(the_watchdog_ends_a_run_that_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// The GPU backend when the driver fails it. The driver is a fake.
#include "base/array.h"
#include "base/units.h"
#include "tests/gpu_backend/fake_cuda.h"
#include "tests/support/gpu_fixture.h"

#include <string.h>

#ifdef SF_HAVE_CUDA

#include "gpu_backend/cuda/driver.h"

enum { NO_DEVICE = 100, DRIVER_MISMATCH = 803 };

// First, since a driver that has started stays.
static void a_driver_that_does_not_start_gets_advice(void **state) {
    gpu_fixture *fixture = *state;
    fake_cuda.start_result = NO_DEVICE;
    assert_false(fixture_open(fixture, NULL));
    assert_contains(fixture->error.message, "finds no GPU; use --backend sim");
    fixture_close(fixture);
    fake_cuda.start_result = DRIVER_MISMATCH;
    assert_false(fixture_open(fixture, NULL));
    assert_contains(fixture->error.message, "cannot start CUDA: cuInit failed");
    fake_cuda.start_result = 0;
}

static void a_card_that_the_device_does_not_describe_is_warned_of(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    assert_contains(fixture->warned, "this GPU is Fake GPU with 132 SMs, but the device \"h200\"");
}

static void a_graph_is_put_in_order_or_refused(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL) &&
                   fixture_add_plugin(fixture, built_plugin("fake/libplugin"), 1, 1),
               fixture->error);
    const sf_stage_kind kinds[] = {SF_MEMSET, SF_KERNEL, SF_KERNEL, SF_COPY};
    assert_int_equal(fixture->profiles[0].stage_count, 4);
    for (int i = 0; i < 4; i++) assert_int_equal(fixture->profiles[0].stages[i].kind, kinds[i]);

    fixture->programs[0].replicas = 2;
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    assert_contains(fixture->error.message, "asks for 2 replicas, but 1 were captured");
    fixture->programs[0].replicas = 1;
    fake_cuda.host_node = true;
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    fake_cuda.host_node = false;
    assert_contains(fixture->error.message,
                    "node 0 of its CUDA graph cannot be sliced: it calls back");
}

static void a_file_that_is_no_plugin_is_refused(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    assert_false(fixture_add_plugin(fixture, scratch_file("mine.cu", "int x;"), 1, 1));
    assert_contains(fixture->error.message, "mine.cu: cannot load it");
    assert_false(fixture_add_plugin(fixture, built_plugin("fake/libcuda"), 1, 1));
    assert_contains(fixture->error.message, "end its source with SF_PLUGIN");
    assert_int_equal(fixture->error.kind, SF_ERROR_INPUT);
}

static bool add_fake(gpu_fixture *fixture) {
    return fixture_add_plugin(fixture, built_plugin("fake/libplugin"), 1, 3);
}

static void a_released_plugin_loads_but_takes_no_batches(void **state) {
    gpu_fixture *fixture = *state;
    const sf_gpu_plugin_config batched = {built_plugin("fake/libplugin"), "mine", 1,
                                          (int32_t[]){1, 2}, 2};
    require_ok(fixture_open(fixture, NULL), fixture->error);
    assert_false(fixture_add_sizes(fixture, &batched, 1));
    assert_contains(fixture->error.message, "it takes one job at a time; remove max_batch");
    assert_true(add_fake(fixture));
}

static void slices_keep_an_attribute_that_the_toolkit_does_not_know(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL) && add_fake(fixture), fixture->error);
    fake_cuda.newest_attribute = 0;
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
    assert_int_equal(fake_cuda.newest_attribute, FAKE_FUTURE_ATTRIBUTE);
}

static void cupti_is_finalised_once_for_many_profiles_and_never_if_old(void **state) {
    gpu_fixture *fixture = *state;
    for (int old = 0; old < 2; old++) {
        fake_cuda = (fake_cuda_state){.old_cupti = old};
        require_ok(fixture_open(fixture, NULL) && add_fake(fixture) && add_fake(fixture) &&
                       fixture_start(fixture, SF_LOG_JOBS) && fixture_finish(fixture),
                   fixture->error);
        assert_int_equal(fake_cuda.finalised, !old);
        assert_false(fake_cuda.subscribed);
        assert_int_equal(strstr(fixture->warned, "CUPTI stayed attached") != NULL, old);
        fixture_close(fixture);
    }
}

static bool yes(void) {
    return true;
}

static void another_profiler_keeps_cupti(void **state) {
    gpu_fixture *fixture = *state;
    fake_cuda = (fake_cuda_state){.subscribed = true};
    assert_false(fixture_open(fixture, NULL) && add_fake(fixture));
    assert_contains(fixture->error.message, "which another profiler is using");
    fixture_close(fixture);
    sf_gpu_share_cupti(yes);
    require_ok(fixture_open(fixture, NULL) && add_fake(fixture) &&
                   fixture_start(fixture, SF_LOG_JOBS),
               fixture->error);
    sf_gpu_share_cupti(NULL);
    assert_true(fake_cuda.subscribed);
    assert_int_equal(fake_cuda.finalised, 0);
    fake_cuda.subscribed = false;
}

// The fake GPU has 15 groups of 8 SMs, and 12 more.
static void a_partition_that_cannot_be_had_is_refused(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL) && add_fake(fixture), fixture->error);
    fixture->plan.partition_count = 2;
    fixture->programs[0].partition = 1;
    const struct {
        int32_t sms[2];
        const char *refusal;
    } cases[] = {{{16, 116}},
                 {{68, 64}},
                 {{64, 64}},
                 {{128, 4}, "partition \"b\": it needs 4 SMs, but this GPU has only 0 left"},
                 {{8, 8}, "partition \"a\": stage 1, kernel kernel: it is cooperative"}};
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        fixture->partitions[0] = (sf_partition){"a", 0, cases[i].sms[0]};
        fixture->partitions[1] = (sf_partition){"b", cases[i].sms[0], cases[i].sms[1]};
        assert_int_equal(fixture_start(fixture, SF_LOG_JOBS), !cases[i].refusal);
        if (cases[i].refusal) assert_contains(fixture->error.message, cases[i].refusal);
    }
    sf_cuda.has_green_contexts = false;
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    sf_cuda.has_green_contexts = true;
    assert_contains(fixture->error.message, "this CUDA driver has no green contexts");
}

typedef struct scenario {
    const char *option;
    sf_log_level level;
    bool stand_ins, partitioned, tokens;
} scenario;

static bool run_job(gpu_fixture *fixture, sf_launch launch) {
    for (; launch.cut < fixture->programs[launch.program].cut_count; launch.cut++) {
        // An idle moment in which to launch ahead, and then a change of stream.
        fake_cuda.hung = true;
        bool launched = fixture_launch(fixture, launch) && fixture_poll(fixture, 0);
        fake_cuda.hung = false;
        if (!launched) return false;
        launch.stream = FIXTURE_STREAMS - launch.stream;
    }
    return true;
}

static bool play(gpu_fixture *fixture, scenario s) {
    if (!fixture_open(fixture, s.option) || !add_fake(fixture)) return false;
    sf_stage stages[] = {spinning(8, 32, 1),
                         {SF_MEMSET},
                         {SF_COPY, .direction = SF_HOST_TO_DEVICE},
                         spinning(1, 32, 0)};
    stages[3].block_trace_ns = (int64_t[]){1};
    if (s.stand_ins) fixture_add(fixture, stages, 4, 2, 3);
    fixture->programs[1].stretched = s.tokens;
    fixture->partitions[0] = (sf_partition){"some", 0, 16};
    fixture->plan.partition_count = s.partitioned;
    fixture->programs[0].partition = s.partitioned ? SF_ANY_PARTITION : SF_NO_PARTITION;
    if (!fixture_start(fixture, s.level)) return false;
    char data;
    sf_gpu_payload payload = {(const void *[]){&data}, (void *[]){&data}, &data};
    sf_step_io step = {&data, &data, &data, .planes = 70, .moves = &(sf_cache_move){1, 0, 1}, 1};
    for (int32_t job = 0; job < 4; job++)
        if (!run_job(fixture, (sf_launch){.program = s.stand_ins && job > 0,
                                          .job = job,
                                          .logged = job != 2,
                                          .payloads = (void *[]){&payload, &payload},
                                          .rows = 1 + job % 2,
                                          .step_io = s.tokens ? &step : NULL}))
            return false;
    return fixture_finish(fixture);
}

// Failures to destroy, and to look up what need not be there, do not end a run.
static bool may_be_ignored(const char *function) {
    const char *const parts[] = {"Destroy",
                                 "Free",
                                 "Unload",
                                 "cuCtxSetCurrent",
                                 "cuStreamQuery",
                                 "cuFuncGetModule",
                                 "cuModuleGetGlobal",
                                 "cuPointerGetAttribute"};
    for (size_t i = 0; i < SF_COUNT(parts); i++)
        if (strstr(function, parts[i])) return true;
    return false;
}

static void fail_call(gpu_fixture *fixture, scenario s, long call) {
    fake_cuda = (fake_cuda_state){.failing_call = call};
    if (play(fixture, s)) {
        require(!fake_cuda.failed || may_be_ignored(fake_cuda.failed));
    } else {
        require_ok(fake_cuda.failed, fixture->error);
        assert_contains(fixture->error.message, fake_cuda.failed);
        assert_contains(fixture->error.message, "injected");
    }
    fixture_close(fixture);
    assert_int_equal(fake_cuda.objects, 0);
}

static void each_call_that_fails_is_named_and_leaks_nothing(void **state) {
    const scenario scenarios[] = {{"signal=callback", SF_LOG_BLOCKS, true},
                                  {"signal=flag", SF_LOG_BLOCKS, false},
                                  {"ahead=yes", SF_LOG_JOBS, true},
                                  {"signal=event", SF_LOG_JOBS, false, true},
                                  {"signal=flag", SF_LOG_JOBS, true, false, true}};
    for (size_t i = 0; i < SF_COUNT(scenarios); i++) {
        fail_call(*state, scenarios[i], 0);
        long calls = fake_cuda.calls;
        for (long call = 1; call <= calls; call++) {
            fail_call(*state, scenarios[i], call);
        }
    }
}

static void a_lost_signal_ends_the_run(void **state) {
    gpu_fixture *fixture = *state;
    fake_cuda = (fake_cuda_state){0};
    require_ok(fixture_open(fixture, "watchdog=1ms"), fixture->error);
    fixture_add(fixture, (sf_stage[]){spinning(1, 32, 1)}, 1, 1, 1);
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
    assert_false(fixture_run_job(fixture, (sf_launch){.quiet = true}));
    assert_contains(fixture->error.message, "never signalled");
}

// Last, since the process cannot use the GPU afterwards.
static void the_watchdog_ends_a_run_that_is_stuck(void **state) {
    gpu_fixture *fixture = *state;
    fake_cuda = (fake_cuda_state){0};
    require_ok(fixture_open(fixture, "watchdog=20ms"), fixture->error);
    fixture_add(fixture, (sf_stage[]){spinning(1, 32, 50 * SF_MS)}, 1, 1, 1);
    require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
    fake_cuda.hung = true;
    assert_false(fixture_run_job(fixture, (sf_launch){0}));
    assert_contains(fixture->error.message, "the GPU has completed nothing for");
    assert_true(fixture_now_ns(fixture) > 120 * SF_MS);
    require_ok(fixture_finish(fixture), fixture->error);
    assert_false(fixture_start(fixture, SF_LOG_JOBS));
    assert_contains(fixture->error.message, "start a new process");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(a_driver_that_does_not_start_gets_advice),
        fixture_test(a_card_that_the_device_does_not_describe_is_warned_of),
        fixture_test(a_graph_is_put_in_order_or_refused),
        fixture_test(a_file_that_is_no_plugin_is_refused),
        fixture_test(a_released_plugin_loads_but_takes_no_batches),
        fixture_test(slices_keep_an_attribute_that_the_toolkit_does_not_know),
        fixture_test(cupti_is_finalised_once_for_many_profiles_and_never_if_old),
        fixture_test(another_profiler_keeps_cupti),
        fixture_test(a_partition_that_cannot_be_had_is_refused),
        fixture_test(each_call_that_fails_is_named_and_leaks_nothing),
        fixture_test(a_lost_signal_ends_the_run),
        fixture_test(the_watchdog_ends_a_run_that_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void a_build_without_cuda_says_so(void **state) {
    gpu_fixture *fixture = *state;
    assert_false(fixture_open(fixture, NULL));
    assert_contains(fixture->error.message, "this build has no GPU backend; use --backend sim");
}

int main(void) {
    const struct CMUnitTest tests[] = {fixture_test(a_build_without_cuda_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif

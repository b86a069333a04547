#include "tests/support/test.h"

#include "base/array.h"
#include "base/units.h"
#include "traces/read.h"

#define DATA SF_SOURCE_DIR "/tests/traces/data/"

static sf_profile read_profile(const char *path) {
    sf_profile profile;
    sf_error error;
    require_ok(sf_profile_read(path, NULL, &profile, NULL, &error), error);
    return profile;
}

static void assert_kernel(const sf_stage *stage, sf_stage expected) {
    assert_int_equal(stage->kind, SF_KERNEL);
    assert_string_equal(stage->name, expected.name);
    assert_int_equal(stage->duration_ns, expected.duration_ns);
    assert_int_equal(stage->blocks, expected.blocks);
    assert_int_equal(stage->threads, expected.threads);
    assert_int_equal(stage->registers, expected.registers);
    assert_int_equal(stage->shared_bytes, expected.shared_bytes);
}

static void nsight_megabytes_are_decimal_and_nvprof_kilobytes_binary(void **state) {
    (void)state;
    sf_profile nsight = read_profile(DATA "nsys.csv"), nvprof = read_profile(DATA "nvprof.csv");
    require(nsight.stage_count == 3 && nvprof.stage_count == 2);
    assert_string_equal(nsight.recorded_on, "NVIDIA L4");
    assert_int_equal(nsight.stages[0].direction, SF_HOST_TO_DEVICE);
    assert_int_equal(nsight.stages[0].bytes, 602000);
    assert_int_equal(nsight.stages[1].kind, SF_MEMSET);
    assert_kernel(&nsight.stages[2], (sf_stage){SF_KERNEL, "scale<float, 2>(float *, int)", 12345,
                                                20, 128, 40, 49000});
    assert_kernel(&nvprof.stages[0],
                  (sf_stage){SF_KERNEL, "scale(float*, int)", 12345, 20, 128, 40, 1536 + 512});
    assert_int_equal(nvprof.stages[1].direction, SF_DEVICE_TO_HOST);
    assert_int_equal(nvprof.stages[1].bytes, 262144);
    sf_profile_free(&nsight);
    sf_profile_free(&nvprof);
}

static void rocm_kernels_take_their_grid_from_the_launch(void **state) {
    (void)state;
    sf_profile profile = read_profile(DATA "rocm.json");
    require(profile.stage_count == 4);
    assert_string_equal(profile.recorded_on, "AMD Instinct MI300X");
    assert_kernel(&profile.stages[0], (sf_stage){SF_KERNEL, "gemm", 6880, 6, 256, 32, 4096});
    assert_kernel(&profile.stages[1], (sf_stage){SF_KERNEL, "add", 2000, 512, 256, 32, 0});
    assert_kernel(&profile.stages[2], (sf_stage){SF_KERNEL, "norm", 3000, 1024, 256, 32, 0});
    sf_profile_free(&profile);
}

static void a_written_profile_keeps_its_hash_and_gpu(void **state) {
    (void)state;
    static const char *const sources[] = {DATA "profile.csv", DATA "rocm.json", DATA "nsys.csv",
                                          DATA "nvprof.csv"};
    for (size_t i = 0; i < SF_COUNT(sources); i++) {
        sf_profile source = read_profile(sources[i]);
        sf_error error;
        const char *path = scratch_path("copy.csv");
        require_ok(sf_profile_write(&source, path, &error), error);
        sf_profile copy = read_profile(path);
        assert_int_equal(sf_profile_hash(&copy), sf_profile_hash(&source));
        assert_string_equal(copy.recorded_on, source.recorded_on);
        sf_profile_free(&source);
        sf_profile_free(&copy);
    }
}

static void a_profile_keeps_its_times_on_fewer_sms(void **state) {
    (void)state;
    sf_profile source = read_profile(
        scratch_file("confined.csv", "blocks,threads,duration_ns,ns_on_64,ns_on_64_beside_copy\n"
                                     "4,128,100,,\n4,128,100,150,400\n"));
    sf_error error;
    require_ok(sf_profile_write(&source, scratch_path("copy.csv"), &error), error);
    sf_profile copy = read_profile(scratch_path("copy.csv"));
    const sf_confined_times *confined = copy.stages[1].confined;
    require(!copy.stages[0].confined && confined && confined->count == 2);
    require(confined->items[0].sms == 64 && !confined->items[0].beside_copy);
    require(confined->items[1].duration_ns == 400 && confined->items[1].beside_copy);
    assert_int_equal(sf_profile_hash(&copy), sf_profile_hash(&source));
    sf_profile_free(&source);
    sf_profile_free(&copy);
}

static void a_profile_holds_block_times(void **state) {
    (void)state;
    sf_profile profile = read_profile(DATA "profile.csv");
    require(profile.stage_count == 5 && profile.stages[4].block_trace_ns);
    assert_int_equal(profile.stages[1].block_ns, 0);
    assert_int_equal(profile.stages[3].block_ns, 100 * SF_US);
    assert_int_equal(profile.stages[4].block_trace_ns[2], 1750);
    sf_profile_free(&profile);
}

static void a_count_of_blocks_is_not_a_block_time_in_seconds(void **state) {
    (void)state;
    sf_profile profile =
        read_profile(scratch_file("typed.csv", "Blocks,Threads,Duration (µs)\n4,128,2.5\n"));
    assert_kernel(&profile.stages[0], (sf_stage){SF_KERNEL, "", 2500, 4, 128, 32, 0});
    assert_int_equal(profile.stages[0].block_ns, 0);
    sf_profile_free(&profile);
}

static sf_arrival_trace read_requests(const char *path, const char *key, const char *column) {
    sf_settings keys = {0};
    sf_arrival_trace trace;
    sf_error error;
    require_ok(!key || sf_settings_parse(&keys, key, &error), error);
    require_ok(
        sf_arrival_trace_read(path, &keys, (const char *[]){column, NULL}, &trace, NULL, &error),
        error);
    sf_settings_free(&keys);
    return trace;
}

static void requests_are_ordered_by_start_with_ties_in_file_order(void **state) {
    (void)state;
    sf_arrival_trace trace = read_requests(DATA "azure_functions.csv", "model_column=app", NULL);
    require(trace.request_count == 3 && trace.model_count == 2);
    static const sf_request expected[] = {{0, 0, 0}, {0, 2, 0}, {2125 * SF_MS, 1, 1}};
    for (size_t i = 0; i < SF_COUNT(expected); i++) {
        assert_int_equal(trace.requests[i].arrival_ns, expected[i].arrival_ns);
        assert_int_equal(trace.requests[i].source_row, expected[i].source_row);
        assert_int_equal(trace.requests[i].model, expected[i].model);
    }
    sf_arrival_trace_free(&trace);
}

static void a_window_keeps_each_request_with_its_row_and_columns(void **state) {
    (void)state;
    sf_arrival_trace trace =
        read_requests(DATA "arrivals.csv", "window=1ms..2ms", "GeneratedTokens");
    require(trace.request_count == 1 && trace.model_count == 1);
    assert_int_equal(trace.requests[0].arrival_ns, 395500);
    assert_int_equal(trace.requests[0].source_row, 1);
    assert_string_equal(trace.model_names[trace.requests[0].model], "chat");
    assert_int_equal(sf_request_value(&trace, &trace.requests[0], 0), 1200);
    sf_arrival_trace_free(&trace);

    trace = read_requests(DATA "mooncake.jsonl", "window=1s..", "output_length");
    require(trace.request_count == 1);
    assert_int_equal(trace.requests[0].arrival_ns, 1500 * SF_MS);
    assert_int_equal(sf_request_value(&trace, &trace.requests[0], 0), 3);
    sf_arrival_trace_free(&trace);
}

static void plain_times_are_kept_unless_they_are_a_clock(void **state) {
    (void)state;
    sf_arrival_trace trace = read_requests(DATA "arrivals.csv", NULL, NULL);
    assert_int_equal(trace.requests[0].arrival_ns, 270 * SF_US);
    sf_arrival_trace_free(&trace);
    const char *clock = "arrival_s\n1712195495.505582988\n1712195495.505582989\n";
    trace = read_requests(scratch_file("clock.csv", clock), NULL, NULL);
    assert_int_equal(trace.requests[0].arrival_ns, 0);
    assert_int_equal(trace.requests[1].arrival_ns, 1);
    sf_arrival_trace_free(&trace);
}

static void disb_tasks_without_a_trace_are_listed_too(void **state) {
    (void)state;
    sf_arrival_trace trace = read_requests(DATA "disb.json", NULL, NULL);
    require(trace.request_count == 4 && trace.task_count == 3);
    assert_string_equal(trace.model_names[trace.requests[1].model], "second");
    assert_int_equal(trace.requests[1].arrival_ns, 120 * SF_MS);
    assert_string_equal(trace.tasks[2].model, "bert");
    assert_string_equal(trace.tasks[2].load, "periodic");
    assert_true(trace.tasks[2].frequency == 12.5);
    assert_int_equal(trace.duration_ns, 2 * SF_SECOND);
    sf_arrival_trace_free(&trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nsight_megabytes_are_decimal_and_nvprof_kilobytes_binary),
        cmocka_unit_test(rocm_kernels_take_their_grid_from_the_launch),
        cmocka_unit_test(a_written_profile_keeps_its_hash_and_gpu),
        cmocka_unit_test(a_profile_keeps_its_times_on_fewer_sms),
        cmocka_unit_test(a_profile_holds_block_times),
        cmocka_unit_test(a_count_of_blocks_is_not_a_block_time_in_seconds),
        cmocka_unit_test(requests_are_ordered_by_start_with_ties_in_file_order),
        cmocka_unit_test(a_window_keeps_each_request_with_its_row_and_columns),
        cmocka_unit_test(plain_times_are_kept_unless_they_are_a_clock),
        cmocka_unit_test(disb_tasks_without_a_trace_are_listed_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

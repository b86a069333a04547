// Seeded random scenarios, on GPUs of several shapes.
#include "base/array.h"
#include "tests/support/reference.h"
#include "tests/support/test.h"

#include <math.h>

enum { SLICES = 16, STAGES = 3, MOST_BLOCKS = 600, ROUNDS = 150 };

typedef struct random_case {
    sf_device device;
    scenario scenario;
    sf_partition partitions[2];
    scenario_slice slices[SLICES];
    sf_stage stages[SLICES][STAGES];
    int64_t traces_ns[SLICES][STAGES][MOST_BLOCKS];
} random_case;

// Often round, so that events tie.
static int64_t random_ns(uint64_t *seed, int64_t most_us) {
    int64_t ns = 1000 * random_between(seed, 0, most_us);
    return random_between(seed, 0, 1) ? ns : ns + random_between(seed, 0, 999);
}

static sf_stage random_kernel(uint64_t *seed, const sf_device *device) {
    sf_stage kernel = {0};
    kernel.blocks = random_between(seed, 1, MOST_BLOCKS >> random_between(seed, 0, 7));
    while (sf_blocks_per_sm(device, &kernel) == 0) {
        kernel.threads = (int32_t)random_between(seed, 1, 1024 >> random_between(seed, 0, 3));
        kernel.registers = (int32_t)random_between(seed, 8, 255 >> random_between(seed, 0, 3));
        int64_t most_bytes = 232448 >> random_between(seed, 0, 10);
        kernel.shared_bytes = (int32_t)sf_max(random_between(seed, -500, most_bytes), 0);
    }
    int64_t room = device->sms * sf_blocks_per_sm(device, &kernel);
    if (room <= MOST_BLOCKS && random_between(seed, 0, 4) == 0) kernel.blocks = room;
    return kernel;
}

// Whether they suit a kernel or not.
static const sf_confined_times some_times = {
    3, {{1, false, 30000}, {2, false, 9000}, {2, true, 20000}}};

static sf_stage random_stage(uint64_t *seed, const sf_device *device, int64_t *trace_ns) {
    int64_t kind = random_between(seed, 0, 9), ns = random_ns(seed, 20);
    if (kind == 0) return (sf_stage){.kind = SF_MEMSET, .duration_ns = ns};
    if (kind == 1) {
        sf_copy_direction direction = (sf_copy_direction)random_between(seed, 0, 2);
        return (sf_stage){.kind = SF_COPY, .direction = direction, .duration_ns = ns};
    }
    sf_stage kernel = random_kernel(seed, device);
    for (int64_t i = 0; kind == 2 && i < kernel.blocks; i++) trace_ns[i] = random_ns(seed, 3);
    if (kind == 2) kernel.block_trace_ns = trace_ns;
    *(kind == 3 || kind == 4 ? &kernel.block_ns : &kernel.duration_ns) = kind == 4 ? ns / 50 : ns;
    if (kind == 5) kernel.confined = &some_times;
    return kernel;
}

static void make_case(random_case *made, uint64_t seed) {
    static const char *const devices[][2] = {
        {"h200", "sms=3 short_part=0.4"},
        {"ideal", "sms=5"},
        {"h200", "sms=17 resident_kernels=3 blocks_per_s=50e6"},
        {"t4", "sms=2 copy_engines=1"},
        {"ideal", "sms=16 resident_kernels=2 contention=0.5 cold_start=1us eviction=0.3"},
        {"l4", "sms=7"},
        {"h200", ""},
    };
    const char *const *chosen = devices[seed % SF_COUNT(devices)];
    made->device = changed_device(chosen[0], chosen[1]);
    int32_t sms = (int32_t)made->device.sms, partitions = seed % 3 == 0 ? 2 : 0;
    int32_t first = (int32_t)random_between(&seed, 1, sms - 1);
    made->partitions[0] = (sf_partition){.sms = first};
    made->partitions[1] =
        (sf_partition){NULL, first, (int32_t)random_between(&seed, 1, sms - first)};
    int64_t at_ns = 0, pause_us = 40 >> random_between(&seed, 0, 6);
    for (int i = 0; i < SLICES; i++) {
        scenario_slice *slice = &made->slices[i];
        slice->at_ns = at_ns += random_ns(&seed, pause_us);
        slice->stream = (int32_t)random_between(&seed, 0, 3);
        slice->priority = (int32_t)random_between(&seed, 0, 2);
        slice->quiet = random_between(&seed, 0, 1);
        slice->partition = (int32_t)random_between(&seed, 0, partitions);
        slice->stages = made->stages[i];
        slice->stage_count = (int32_t)random_between(&seed, 1, STAGES);
        for (int stage = 0; stage < STAGES; stage++)
            made->stages[i][stage] = random_stage(&seed, &made->device, made->traces_ns[i][stage]);
    }
    int32_t connections = (int32_t)random_between(&seed, 1, 10);
    made->scenario = (scenario){&made->device,
                                made->slices,
                                SLICES,
                                connections,
                                SF_LOG_BLOCKS,
                                .partitions = made->partitions,
                                .partition_count = partitions};
}

static void for_each_case(void (*check)(const scenario *played)) {
    static random_case made;
    for (uint64_t seed = 1; seed <= ROUNDS; seed++) {
        make_case(&made, seed);
        check(&made.scenario);
        sf_device_free(&made.device);
    }
}

// Plays the scenario at that level, and compares the rows that it logs.
static void expect_rows(scenario played, sf_log_level level, const sf_sim_choices *choices,
                        const scenario_result *expected) {
    played.level = level;
    played.choices = choices;
    scenario_result result = play_scenario(&played);
    assert_int_equal(result.kernel_count, expected->kernel_count);
    for (size_t i = 0; i < result.kernel_count; i++) {
        assert_int_equal(result.kernels[i].start_ns, expected->kernels[i].start_ns);
        assert_int_equal(result.kernels[i].end_ns, expected->kernels[i].end_ns);
    }
    assert_int_equal(result.block_count, level == SF_LOG_BLOCKS ? expected->block_count : 0);
    if (result.block_count > 0)
        assert_memory_equal(result.blocks, expected->blocks,
                            result.block_count * sizeof *result.blocks);
    free_scenario_result(&result);
}

// Without block rows, waves are skipped and lone slices coast.
static void check_against_reference(const scenario *played) {
    scenario_result expected = play_reference(played);
    expect_rows(*played, SF_LOG_BLOCKS, NULL, &expected);
    expect_rows(*played, SF_LOG_BLOCKS, &(sf_sim_choices){.vectorise = false}, &expected);
    expect_rows(*played, SF_LOG_KERNELS, NULL, &expected);
    free_scenario_result(&expected);
}

static void every_path_gives_the_rows_of_the_slow_reference(void **state) {
    (void)state;
    for_each_case(check_against_reference);
}

static void check_jitter_repeats(const scenario *played) {
    scenario jittery = *played;
    jittery.choices = &(sf_sim_choices){.jitter = 0.3, .vectorise = true};
    scenario_result first = play_scenario(&jittery);
    expect_rows(jittery, SF_LOG_BLOCKS, jittery.choices, &first);
    expect_rows(jittery, SF_LOG_KERNELS, jittery.choices, &first);
    free_scenario_result(&first);
}

static void same_seed_gives_the_same_rows(void **state) {
    (void)state;
    for_each_case(check_jitter_repeats);
}

static int by_sm_and_start(const void *left, const void *right) {
    const sf_block_row *a = left, *b = right;
    if (a->sm != b->sm) return a->sm - b->sm;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

// Sums the blocks up to `last` that still run when it starts.
static void check_sm(const scenario *played, const sf_block_row *first, const sf_block_row *last) {
    const sf_device *device = played->device;
    int64_t blocks = 0, threads = 0, registers = 0, shared_bytes = 0;
    for (const sf_block_row *row = first; row <= last; row++) {
        if (row->end_ns <= last->start_ns) continue;
        const sf_stage *kernel = &played->slices[row->job].stages[row->stage];
        blocks++;
        threads += sf_round_up(kernel->threads, 32);
        registers += sf_round_up(kernel->threads, 32) * sf_round_up(kernel->registers, 8);
        shared_bytes += kernel->shared_bytes + device->shared_reserved_bytes;
    }
    require(last->sm < device->sms && blocks <= device->blocks_per_sm);
    require(threads <= device->threads_per_sm && registers <= device->registers_per_sm);
    require(shared_bytes <= device->shared_bytes_per_sm);
}

static void check_limits(const scenario *played) {
    scenario_result result = play_scenario(played);
    sf_block_row *rows = result.blocks;
    qsort(rows, result.block_count, sizeof *rows, by_sm_and_start);
    for (size_t first = 0, i = 0; i < result.block_count; i++) {
        while (first < i && (rows[first].sm != rows[i].sm || rows[first].end_ns < rows[i].start_ns))
            first++;
        check_sm(played, &rows[first], &rows[i]);
        int32_t confined = played->slices[rows[i].job].partition;
        const sf_partition *partition = confined ? &played->partitions[confined - 1] : NULL;
        if (partition)
            assert_in_range(rows[i].sm, partition->first_sm,
                            partition->first_sm + partition->sms - 1);
    }
    free_scenario_result(&result);
}

static void no_block_oversteps_a_limit_or_its_partition(void **state) {
    (void)state;
    for_each_case(check_limits);
}

static void check_streams(const scenario *played) {
    scenario_result result = play_scenario(played);
    int64_t ended_ns[3][3][4] = {0};
    for (const sf_kernel_row *row = result.kernels; row < result.kernels + result.kernel_count;
         row++) {
        const scenario_slice *slice = &played->slices[row->job];
        int64_t *last_ns = &ended_ns[slice->partition][slice->priority][slice->stream];
        require(row->start_ns >= *last_ns && row->start_ns >= slice->at_ns);
        require(row->end_ns >= row->start_ns && row->end_ns <= result.seen_ns[row->job]);
        *last_ns = row->end_ns;
    }
    free_scenario_result(&result);
}

static void stages_of_a_stream_never_overlap(void **state) {
    (void)state;
    for_each_case(check_streams);
}

static void check_alone(const scenario *played) {
    scenario alone = *played;
    alone.slice_count = 1;
    for (int i = 0; i < SLICES; i++, alone.slices++) {
        if (alone.slices->partition != SF_NO_PARTITION) continue;
        scenario_result result = play_scenario(&alone);
        for (size_t at = 0; at < result.kernel_count; at++) {
            const sf_stage *stage = &alone.slices->stages[at];
            int64_t took_ns = result.kernels[at].end_ns - result.kernels[at].start_ns;
            assert_int_equal(took_ns, sf_stage_alone_ns(played->device, stage));
            if (stage->duration_ns > 0 && !stage->block_trace_ns)
                assert_int_equal(took_ns, stage->duration_ns);
        }
        free_scenario_result(&result);
    }
}

static void stage_alone_takes_its_time_to_the_nanosecond(void **state) {
    (void)state;
    for_each_case(check_alone);
}

static void jitter_keeps_the_mean_and_has_the_deviation_asked_for(void **state) {
    (void)state;
    enum { COUNT = 20000, NS = 100000 };
    static sf_stage stages[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        stages[i] = (sf_stage){.blocks = 1, .threads = 32, .duration_ns = NS};
    sf_device device = changed_device("ideal", "");
    scenario_slice slice = {0, 0, 0, stages, COUNT};
    int64_t ends_ns[2];
    for (int seed = 0; seed < 2; seed++) {
        scenario_result result = play_scenario(&(scenario){
            &device, &slice, 1, .choices = &(sf_sim_choices){.jitter = 0.4}, .seed = seed});
        double squares = 0;
        for (size_t i = 0; i < COUNT; i++)
            squares += pow((double)(result.kernels[i].end_ns - result.kernels[i].start_ns - NS), 2);
        ends_ns[seed] = result.seen_ns[0];
        assert_in_range(ends_ns[seed] / COUNT, 0.99 * NS, 1.01 * NS);
        assert_in_range(sqrt(squares / COUNT), 0.39 * NS, 0.41 * NS);
        free_scenario_result(&result);
    }
    assert_int_not_equal(ends_ns[0], ends_ns[1]);
    sf_device_free(&device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_gives_the_rows_of_the_slow_reference),
        cmocka_unit_test(same_seed_gives_the_same_rows),
        cmocka_unit_test(no_block_oversteps_a_limit_or_its_partition),
        cmocka_unit_test(stages_of_a_stream_never_overlap),
        cmocka_unit_test(stage_alone_takes_its_time_to_the_nanosecond),
        cmocka_unit_test(jitter_keeps_the_mean_and_has_the_deviation_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

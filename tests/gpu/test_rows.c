// Batches and partitions, through the plug-in rows.cu, on a real GPU.
#include "base/array.h"
#include "base/units.h"
#include "tests/gpu/rows.h"
#include "tests/support/gpu_fixture.h"

#include <string.h>

enum { MOST_JOBS = 80 };

typedef struct row {
    uint32_t words[ROW_WORDS], sms[ROW_SMS];
    uint8_t bytes[ROW_BYTES];
} row;

typedef struct job {
    row in, out;
    const void *inputs[2];
    void *outputs[3];
    sf_gpu_payload payload;
} job;

static void *fill(job *j, uint64_t seed) {
    *j = (job){.inputs = {j->in.words, j->in.bytes},
               .outputs = {j->out.words, j->out.bytes, j->out.sms},
               .payload = {j->inputs, j->outputs}};
    for (int i = 0; i < ROW_WORDS; i++)
        j->in.words[i] = (uint32_t)random_between(&seed, 0, UINT32_MAX);
    memcpy(j->in.bytes, j->in.words, ROW_BYTES);
    return &j->payload;
}

static void check(const job *j, int32_t batch_size) {
    for (int i = 0; i < ROW_WORDS; i++)
        assert_int_equal(j->out.words[i], 3 * j->in.words[i] + (uint32_t)batch_size);
    for (int i = 0; i < ROW_BYTES; i++)
        assert_int_equal(j->out.bytes[i], (uint8_t)(j->in.bytes[i] + 1));
}

static void run_batch(gpu_fixture *fixture, job *jobs, int32_t program, int32_t rows) {
    void *payloads[MOST_JOBS];
    for (int32_t i = 0; i < rows; i++) payloads[i] = fill(&jobs[i], (uint64_t)rows + (uint64_t)i);
    const int32_t dropped = 2;
    payloads[dropped] = NULL;
    sf_launch batch = {.program = program, .replica = 1, .payloads = payloads, .rows = rows};
    require_ok(fixture_run_job(fixture, batch), fixture->error);
    for (int32_t i = 0; i < rows; i++)
        if (i != dropped) check(&jobs[i], fixture->programs[program].batch_size);
    if (rows > dropped) assert_int_equal(jobs[dropped].out.words[0], 0);
}

// The largest batch has more copies than one kernel makes.
static void each_job_has_its_own_row_in_full_and_padded_batches(void **state) {
    gpu_fixture *fixture = *state;
    const int32_t sizes[] = {1, 8, MOST_JOBS};
    const char *const options[] = {NULL, "ahead=yes"};
    job *memories[] = {pinned(MOST_JOBS * sizeof(job)), calloc(MOST_JOBS, sizeof(job))};
    for (size_t i = 0; i < SF_COUNT(options); i++) {
        const sf_gpu_plugin_config config = {built_plugin("rows"), "mine", 2, sizes, 3};
        require_ok(fixture_open(fixture, options[i]) && fixture_add_sizes(fixture, &config, 1) &&
                       fixture_start(fixture, SF_LOG_JOBS),
                   fixture->error);
        for (size_t memory = 0; memory < SF_COUNT(memories); memory++) {
            run_batch(fixture, memories[memory], 0, 1);
            run_batch(fixture, memories[memory], 1, 8);
            run_batch(fixture, memories[memory], 1, 5);
            run_batch(fixture, memories[memory], 2, MOST_JOBS);
        }
        fixture_close(fixture);
    }
    free(memories[1]);
}

static int64_t count_common(const uint32_t *sms, const uint32_t *others) {
    int64_t count = 0;
    for (int i = 0; i < ROW_SMS; i++) count += sms[i] && others[i];
    return count;
}

static void divide(gpu_fixture *fixture) {
    int32_t sms = (int32_t)fixture->device.sms;
    fixture->partitions[0] = (sf_partition){"small", 0, 16};
    fixture->partitions[1] = (sf_partition){"rest", 16, sms - 16};
    fixture->plan.partition_count = 2;
}

static void check_division(const gpu_fixture *fixture, const uint32_t *const used[3]) {
    assert_int_equal(count_common(used[0], used[0]), fixture->device.sms);
    assert_int_equal(count_common(used[1], used[1]), 16);
    assert_int_equal(count_common(used[2], used[2]), fixture->device.sms - 16);
    assert_int_equal(count_common(used[1], used[2]), 0);
}

static void real_kernels_keep_to_the_partition_of_their_stream(void **state) {
    gpu_fixture *fixture = *state;
    const struct {
        const char *option;
        int32_t grain;
    } cases[] = {{NULL, 1}, {NULL, ROW_STAGES}, {"signal=event", 2}, {"ahead=yes", 2}};
    job *jobs = pinned(6 * sizeof(job));
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        const sf_gpu_plugin_config config = {built_plugin("rows"), "mine", 1, (int32_t[]){2}, 1};
        require_ok(fixture_open(fixture, cases[i].option) &&
                       fixture_add_sizes(fixture, &config, cases[i].grain),
                   fixture->error);
        divide(fixture);
        fixture->programs[0].partition = SF_ANY_PARTITION;
        require_ok(fixture_start(fixture, SF_LOG_JOBS), fixture->error);
        for (int32_t p = 0; p < 3; p++) {
            void *payloads[] = {fill(&jobs[p], 1), fill(&jobs[3 + p], 2)};
            sf_launch batch = {
                .job = p, .stream = fixture_stream(p, 1), .payloads = payloads, .rows = 2};
            require_ok(fixture_run_job(fixture, batch), fixture->error);
            check(&jobs[p], 2);
            check(&jobs[3 + p], 2);
        }
        check_division(fixture,
                       (const uint32_t *[]){jobs[0].out.sms, jobs[1].out.sms, jobs[2].out.sms});
        fixture_close(fixture);
    }
}

static void stand_ins_keep_to_their_models_partition(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, NULL), fixture->error);
    divide(fixture);
    sf_stage kernel = spinning(4 * fixture->device.sms, 1024, 20 * SF_US);
    kernel.shared_bytes = 64 << 10;
    const sf_stage stages[] = {
        kernel, {SF_MEMSET, .bytes = 1 << 20}, {SF_COPY, .bytes = 1 << 20}, kernel, kernel};
    for (int32_t p = 0; p < 3; p++) {
        fixture_add(fixture, stages, 5, 1, 4);
        fixture->programs[p].partition = p;
    }
    require_ok(fixture_start(fixture, SF_LOG_BLOCKS), fixture->error);
    for (int32_t p = 0; p < 3; p++) {
        sf_launch launch = {.program = p, .job = p, .stream = fixture_stream(p, 0), .logged = true};
        require_ok(fixture_run_job(fixture, launch), fixture->error);
    }
    require_ok(fixture_finish(fixture), fixture->error);
    uint32_t used[3][ROW_SMS] = {0};
    for (const sf_event *e = fixture->rows; e < fixture->rows + fixture->row_count; e++)
        if (e->kind == SF_EVENT_BLOCK) used[e->block.job][e->block.sm] = 1;
    check_division(fixture, (const uint32_t *[]){used[0], used[1], used[2]});
}

// Its spinning kernel takes 5 µs for each wave of two blocks on an SM.
static void a_profile_has_each_stages_time_on_parts_of_the_gpu(void **state) {
    gpu_fixture *fixture = *state;
    require_ok(fixture_open(fixture, "time_confined=yes"), fixture->error);
    const sf_gpu_plugin_config config = {built_plugin("rows"), "mine", 1, (int32_t[]){512}, 1};
    require_ok(fixture_add_sizes(fixture, &config, 1), fixture->error);
    const sf_stage *spin = &fixture->profiles[0].stages[1], *work = spin + 1;
    require(spin->confined && spin->confined->count == 5);
    for (int32_t i = 0; i < 5; i++) {
        sf_confined_time time = spin->confined->items[i];
        int64_t least_ns = 5 * SF_US * sf_divide_up(spin->blocks, 2 * (int64_t)time.sms);
        assert_in_range(time.duration_ns, least_ns, least_ns * 3 / 2);
        if (!time.beside_copy) continue;
        const sf_confined_time *bound_by_memory = &work->confined->items[i];
        assert_int_equal(bound_by_memory[-1].sms, time.sms);
        assert_true(bound_by_memory->duration_ns > bound_by_memory[-1].duration_ns * 5 / 4);
    }
}

int main(void) {
    if (!gpu_is_present()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        fixture_test(each_job_has_its_own_row_in_full_and_padded_batches),
        fixture_test(real_kernels_keep_to_the_partition_of_their_stream),
        fixture_test(stand_ins_keep_to_their_models_partition),
        fixture_test(a_profile_has_each_stages_time_on_parts_of_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "database/jobs.h"
#include "database/recorded.h"
#include "database/ring.h"
#include "tests/support/stored_runs.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define assert_rows(path, sql, rows) assert_string_equal(query_text(path, sql), rows)

static void finish(sf_run_log *log) {
    sf_error error;
    require_ok(sf_run_log_close(log, NULL, &error), error);
}

static void put_jobs(sf_run_log *log, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        put_event(log, (sf_event){SF_EVENT_JOB, .job = done_job(i, 0, i * 300000, 2000000)});
}

static void views_give_back_every_kind_of_event(void **state) {
    (void)state;
    const char *path = scratch_path("events.db");
    sf_run_header header = plain_header();
    header.partitions = &(sf_partition){"reserved", 8, 16};
    header.partition_count = 1;
    sf_run_log *log = open_log(path, &header, false);
    put_event(log,
              (sf_event){SF_EVENT_JOB, .job = {1, 0, SF_OUTCOME_DROPPED, 0, 20, SF_ABSENT,
                                               SF_ABSENT, 25, SF_ABSENT, SF_ABSENT, 0, SF_ABSENT}});
    put_event(log, (sf_event){SF_EVENT_JOB, .job = {0, 1, SF_OUTCOME_DONE, 3, 10, 14, 30, 90, 70, 8,
                                                    2, 7, 1, 2, 55}});
    put_event(log, (sf_event){SF_EVENT_SLICE, .slice = {0, 2, 7, 1, 4, 5, 6, 3, 1, 14, 29}});
    put_event(log, (sf_event){SF_EVENT_KERNEL, .kernel = {0, 2, 4, 15, 19}});
    put_event(log, (sf_event){SF_EVENT_BLOCK, .block = {0, 2, 4, 131, 7, 16, 18}});
    put_event(log, (sf_event){SF_EVENT_COUNTER, .counter = {33, 1.5, "it's"}});
    sf_run_log_warn(log, "careful");
    sf_run_log_note(log, "mean_error", "0.05");
    finish(log);

    assert_rows(
        path, "SELECT * FROM jobs",
        "1|0|long|done|3|10|14|30|90|70|8|2|7|1|2|55|0|NULL|NULL|NULL;"
        "1|1|short|dropped|0|20|NULL|NULL|25|NULL|NULL|0|NULL|NULL|NULL|NULL|0|NULL|NULL|NULL");
    assert_rows(path, "SELECT * FROM slices", "1|0|2|4|5|6|3|14|29|1|7|1");
    assert_rows(path, "SELECT * FROM partitions", "1|1|reserved|8|16");
    assert_rows(path, "SELECT * FROM notes", "1|mean_error|0.05");
    assert_rows(path, "SELECT * FROM kernels", "1|0|2|4|15|19");
    assert_rows(path, "SELECT * FROM blocks", "1|0|2|4|7|131|16|18");
    assert_rows(path, "SELECT * FROM counters", "1|it's|33|1.5|0");
    assert_rows(path, "SELECT * FROM warnings", "1|careful");
    assert_rows(path,
                "SELECT id, experiment, backend, execution, device, policy, seed, rate FROM runs",
                "1|1|sim|sim|ideal|fifo|1|100.0");
    assert_rows(path, "PRAGMA user_version; PRAGMA journal_mode", "2;delete");
}

static void batches_has_a_row_for_each_that_started(void **state) {
    (void)state;
    const char *path = scratch_path("batches.db");
    sf_run_header header = plain_header();
    const sf_job_row jobs[] = {
        {0, 0, SF_OUTCOME_DONE, 1, 0, 30, 80, 80, .batch = 1, 2, 4, 100},
        {1, 1, SF_OUTCOME_DONE, 1, 5, 10, 20, 20, .batch = 0, 1, 1, 7},
        {2, 0, SF_OUTCOME_DROPPED, 0, 6, 30, SF_ABSENT, 40, .batch = 1, 2, 4, 50},
        {3, 0, SF_OUTCOME_REJECTED, 0, 7, SF_ABSENT, SF_ABSENT, 7, .batch = SF_ABSENT},
    };
    store_run(path, &header, jobs, 4);
    assert_rows(path, "SELECT * FROM batches", "1|0|long|1|1|10|20|7|0;1|1|short|2|4|30|80|150|0");
}

static void run_that_fails_stays_out_of_the_views(void **state) {
    (void)state;
    const char *path = scratch_path("failed.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, false);
    put_jobs(log, 5);
    sf_error error;
    require_ok(sf_run_log_close(log, "interrupted", &error), error);
    assert_rows(path, "SELECT id FROM runs UNION ALL SELECT job FROM jobs", "");
    assert_rows(path, "SELECT id, failure FROM partial_runs", "1|interrupted");
}

static sqlite3 *start_slow_reader(const char *path) {
    sqlite3 *reader;
    require(sqlite3_open(path, &reader) == SQLITE_OK);
    require(sqlite3_exec(reader, "BEGIN; SELECT * FROM run_rows", NULL, NULL, NULL) == SQLITE_OK);
    return reader;
}

static void events_wait_in_order_while_a_reader_holds_the_file(void **state) {
    (void)state;
    const char *path = scratch_path("slow.db");
    sf_run_header header = plain_header();
    setenv("SOFRITO_LOCK_WAIT", "1ms", 1);
    sf_run_log *log = open_log(path, &header, false);
    unsetenv("SOFRITO_LOCK_WAIT");
    sqlite3 *reader = start_slow_reader(path);
    for (int64_t i = 0; i < 80000; i++)
        put_event(log, (sf_event){SF_EVENT_COUNTER, .counter = {i, 1, "c"}});
    sqlite3_close(reader);
    finish(log);
    assert_rows(path, "SELECT count(*), sum(position = time_ns) FROM counter_rows", "80000|80000");
}

enum { HELD_EVENTS = SF_LOG_BACKLOG_EVENTS + SF_RING_EVENTS };

static atomic_bool is_full;

static void *end_reader_when_full(void *reader) {
    while (!atomic_load(&is_full)) usleep(10000);
    usleep(200000);
    sqlite3_close(reader);
    return NULL;
}

static void full_ring_stalls_and_drops_nothing(void **state) {
    (void)state;
    const char *path = scratch_path("ring.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, true);
    pthread_t ender;
    require(pthread_create(&ender, NULL, end_reader_when_full, start_slow_reader(path)) == 0);
    for (int64_t i = 0; i < HELD_EVENTS + 1000; i++) {
        atomic_store(&is_full, i >= HELD_EVENTS);
        put_event(log, (sf_event){SF_EVENT_KERNEL, .kernel = {i, 0, 0, i, 2 * i}});
    }
    assert_true(sf_run_log_stalled_ns(log) > 0);
    pthread_join(ender, NULL);
    finish(log);
    assert_rows(path, "SELECT count(*), max(job), sum(end_ns = 2 * job) FROM kernels",
                "1311720|1311719|1311720");
}

static bool expect_job(void *context, const sf_job_row *job, sf_error *error) {
    int64_t *next = context;
    return job->job == (*next)++ || sf_fail(error, "a job is out of order");
}

static void jobs_are_visited_once_each_across_locks(void **state) {
    (void)state;
    const char *path = scratch_path("many.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, false);
    put_jobs(log, 70000);
    finish(log);
    sf_error error;
    sf_stored_run run;
    int64_t next = 5;
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, &error);
    require_ok(database && sf_stored_run_read(database, 1, &run, &error) &&
                   sf_jobs_visit(database, &run, next, expect_job, &next, &error),
               error);
    assert_int_equal(next, 70000);
    sf_stored_run_free(&run);
    sf_database_close(database);
}

static void running_log_can_be_read(void **state) {
    (void)state;
    const char *path = scratch_path("running.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, true);
    put_jobs(log, 3);
    const char *count = "SELECT count(*) FROM job_rows";
    for (int tries = 0; tries < 200 && strcmp(query_text(path, count), "3") != 0; tries++)
        usleep(50000);
    assert_rows(path, count, "3");
    assert_rows(path, "SELECT id, failure FROM partial_runs", "1|NULL");
    finish(log);
}

static void log_held_to_a_size_keeps_its_newest_jobs_and_other_runs(void **state) {
    (void)state;
    const char *path = scratch_path("held.db");
    sf_run_header header = plain_header();
    sf_job_row job = done_job(0, 0, 0, 5);
    store_run(path, &header, &job, 1);
    struct stat before, after;
    require(stat(path, &before) == 0);
    header.max_bytes = 300000;
    sf_run_log *log = open_log(path, &header, false);
    put_jobs(log, 150000); // over 4 MB
    finish(log);
    require(stat(path, &after) == 0);
    assert_in_range(after.st_size - before.st_size, 300000, 330000);
    assert_rows(path,
                "SELECT run, max(job), min(job) = trimmed_jobs, count(*) = max(job) - min(job) + 1,"
                " count(*) BETWEEN 5000 AND 15000 FROM jobs JOIN runs ON run = id GROUP BY run",
                "1|0|1|1|0;2|149999|1|1|1");
}

static void log_held_to_a_size_keeps_only_the_steps_of_its_jobs(void **state) {
    (void)state;
    const char *path = scratch_path("steps.db");
    sf_run_header header = plain_header();
    header.max_bytes = 200000;
    sf_run_log *log = open_log(path, &header, false);
    for (int64_t i = 0; i < 10000; i++) {
        put_event(log, (sf_event){SF_EVENT_STEP, .step = {i, 0, 1, 10 * i, 10 * i + 5}});
        put_event(log, (sf_event){SF_EVENT_JOB, .job = done_job(i, 0, 10 * i, 5)});
    }
    finish(log);
    assert_rows(
        path,
        "SELECT min(batch) = trimmed_jobs, trimmed_jobs BETWEEN 5000 AND 9000 FROM step_rows, runs",
        "1|1");
}

static void recorded_run_gives_median_durations_and_whole_block_traces(void **state) {
    (void)state;
    const char *path = scratch_path("recorded.db");
    const sf_confined_times confined = {2, {{64, false, 1500}, {64, true, 1800}}};
    sf_stage stages[] = {{SF_KERNEL, "a", 999, .blocks = 2, .threads = 64, .confined = &confined},
                         {SF_COPY, "b", 77, .direction = SF_DEVICE_TO_HOST, .bytes = 4096}};
    sf_profile given = {stages, 2, .assumed_grids = 1};
    sf_run_model models[] = {{"other", 1, &given, NULL, 1}, {"net", 1, &given, NULL, 1}};
    sf_run_header header = plain_header();
    header.models = models;
    header.gpu = "NVIDIA H200";
    sf_run_log *log = open_log(path, &header, false);
    const int64_t durations_ns[] = {500, 100, 120};
    for (int64_t job = 0; job < 3; job++) {
        put_event(log, (sf_event){SF_EVENT_JOB, .job = done_job(job, 1, 0, 1000)});
        put_event(log, (sf_event){SF_EVENT_KERNEL, .kernel = {job, 0, 0, 0, durations_ns[job]}});
        for (int64_t block = 0; block < (job == 2 ? 1 : 2); block++)
            put_event(log, (sf_event){SF_EVENT_BLOCK,
                                      .block = {job, 0, 0, 0, block, 0, 10 * job + block + 1}});
    }
    finish(log);

    sf_error error;
    sf_profile profile = {0};
    assert_false(sf_recorded_profile_read(path, &(sf_keys){0}, &profile, &error));
    assert_contains(error.message, "other, net");
    require_ok(sf_recorded_profile_read(path, &(sf_keys){.model = "net"}, &profile, &error), error);
    require(profile.stage_count == 2 && profile.stages[0].block_trace_ns);
    assert_string_equal(profile.recorded_on, "NVIDIA H200");
    assert_int_equal(profile.assumed_grids, 1);
    assert_int_equal(profile.stages[0].duration_ns, 120);
    assert_memory_equal(profile.stages[0].block_trace_ns, ((int64_t[]){11, 12}), 16);
    const sf_confined_times *read = profile.stages[0].confined;
    require(read && read->count == 2 && !profile.stages[1].confined);
    assert_true(read->items[0].sms == 64 && !read->items[0].beside_copy &&
                read->items[1].beside_copy);
    assert_int_equal(read->items[1].duration_ns, 1800);
    assert_int_equal(profile.stages[1].duration_ns, 77);
    assert_int_equal(profile.stages[1].direction, SF_DEVICE_TO_HOST);
    sf_profile_free(&profile);
    assert_rows(path, "SELECT stage, kind, name, threads FROM stages WHERE model = 'net'",
                "0|kernel|a|64;1|copy|b|0");
}

static void recorded_run_gives_each_of_its_batch_sizes(void **state) {
    (void)state;
    const char *path = scratch_path("sizes.db");
    sf_stage small = {SF_KERNEL, "small", 100, .blocks = 1},
             large = {SF_KERNEL, "large", 300, .blocks = 8};
    sf_profile given[] = {{&small, 1}, {&large, 1}};
    sf_run_header header = plain_header();
    header.models = &(sf_run_model){"net", 1, given, NULL, 2, (const int32_t[]){2, 8}};
    header.model_count = 1;
    sf_run_log *log = open_log(path, &header, false);
    put_event(log, (sf_event){SF_EVENT_JOB, .job = done_job(0, 0, 0, 1000)});
    put_event(log, (sf_event){SF_EVENT_SLICE, .slice = {.profile = 1, .stages = 1}});
    put_event(log, (sf_event){SF_EVENT_KERNEL, .kernel = {0, 0, 0, 0, 350}});
    finish(log);

    sf_error error;
    int32_t *sizes, count;
    require_ok(sf_recorded_batch_sizes(path, "net", &sizes, &count, &error), error);
    require(count == 2);
    assert_memory_equal(sizes, ((int32_t[]){2, 8}), 8);
    free(sizes);
    const int64_t duration_ns[][2] = {{0, 100}, {2, 100}, {8, 350}};
    for (int i = 0; i < 3; i++) {
        sf_profile profile = {0};
        require_ok(sf_recorded_profile_read(path, &(sf_keys){.profile_batch = duration_ns[i][0]},
                                            &profile, &error),
                   error);
        assert_int_equal(profile.stages[0].duration_ns, duration_ns[i][1]);
        sf_profile_free(&profile);
    }
    assert_false(
        sf_recorded_profile_read(path, &(sf_keys){.profile_batch = 4}, &(sf_profile){0}, &error));
    assert_contains(error.message, "a batch of 4; its sizes are 2, 8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_give_back_every_kind_of_event),
        cmocka_unit_test(batches_has_a_row_for_each_that_started),
        cmocka_unit_test(recorded_run_gives_each_of_its_batch_sizes),
        cmocka_unit_test(run_that_fails_stays_out_of_the_views),
        cmocka_unit_test(events_wait_in_order_while_a_reader_holds_the_file),
        cmocka_unit_test(jobs_are_visited_once_each_across_locks),
        cmocka_unit_test(full_ring_stalls_and_drops_nothing),
        cmocka_unit_test(running_log_can_be_read),
        cmocka_unit_test(log_held_to_a_size_keeps_its_newest_jobs_and_other_runs),
        cmocka_unit_test(log_held_to_a_size_keeps_only_the_steps_of_its_jobs),
        cmocka_unit_test(recorded_run_gives_median_durations_and_whole_block_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

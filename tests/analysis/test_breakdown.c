#include "analysis/breakdown.h"
#include "tests/support/stored_runs.h"
#include "tests/support/test.h"

static void put_slice(sf_run_log *log, int32_t stage, int64_t dispatch_ns, int64_t start_ns,
                      int64_t end_ns, int64_t seen_ns) {
    put_event(log, (sf_event){SF_EVENT_SLICE, .slice = {.first_stage = stage,
                                                        .stages = 1,
                                                        .dispatch_ns = dispatch_ns,
                                                        .finish_ns = seen_ns}});
    put_event(log, (sf_event){SF_EVENT_KERNEL, .kernel = {0, 0, stage, start_ns, end_ns}});
}

static void close_and_break_down(sf_run_log *log, const char *path, sf_breakdown *by_model) {
    sf_error error;
    require_ok(sf_run_log_close(log, NULL, &error), error);
    sf_stored_run run;
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, &error);
    require_ok(database && sf_stored_run_read(database, 1, &run, &error) &&
                   sf_break_down(database, &run, by_model, &error),
               error);
    sf_stored_run_free(&run);
    sf_database_close(database);
}

static void overlapping_slices_count_each_moment_once(void **state) {
    (void)state;
    const char *path = scratch_path("parts.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, false);
    put_slice(log, 0, 110, 113, 150, 155);
    put_slice(log, 1, 112, 151, 200, 207); // launched behind the first
    put_slice(log, 2, 230, 234, 300, 302);
    put_event(log, (sf_event){SF_EVENT_JOB, .job = done_job(0, 1, 100, 202)});
    sf_breakdown by_model[2] = {0};
    close_and_break_down(log, path, by_model);
    const double *total_ns = by_model[1].total_ns;
    assert_int_equal(by_model[1].jobs, 1);
    assert_int_equal(total_ns[SF_WAITING], 10 + 23);
    assert_int_equal(total_ns[SF_DISPATCH], 3 + 1 + 4);
    assert_int_equal(total_ns[SF_EXECUTION], 37 + 49 + 66);
    assert_int_equal(total_ns[SF_NOTIFICATION], 7 + 2);
}

static void every_job_of_a_batch_has_its_slices(void **state) {
    (void)state;
    const char *path = scratch_path("batch.db");
    sf_run_header header = plain_header();
    sf_run_log *log = open_log(path, &header, false);
    put_slice(log, 0, 110, 113, 150, 155);
    for (int64_t i = 0; i < 3; i++) {
        sf_job_row job = done_job(i, 1, 80 + 10 * i, 75 - 10 * i);
        job.batch_jobs = job.batch_size = 3;
        put_event(log, (sf_event){SF_EVENT_JOB, .job = job});
    }
    sf_breakdown by_model[2] = {0};
    close_and_break_down(log, path, by_model);
    assert_int_equal(by_model[1].jobs, 3);
    assert_int_equal(by_model[1].total_ns[SF_WAITING], 30 + 20 + 10);
    assert_int_equal(by_model[1].total_ns[SF_EXECUTION], 3 * 37);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_slices_count_each_moment_once),
        cmocka_unit_test(every_job_of_a_batch_has_its_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

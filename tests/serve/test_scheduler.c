#include "serve/in_process/scheduler.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <sched.h>
#include <sofrito/scheduler.h>

enum { THREADS = 4, JOBS_PER_THREAD = 500, JOBS = THREADS * JOBS_PER_THREAD };

static sf_scheduler *open_scheduler(int32_t queue_size) {
    sf_scheduler_config config = {
        .size = sizeof config,
        .queue_size = queue_size,
        .workload = scratch_file("w.ini", "[workload]\nclients=1\n[model quick]\nblock_time=1us\n"
                                          "[model slow]\nkernels=2\nblock_time=10ms\n"),
        .backend = "sim",
        .keys = (const char *const[]){"device=ideal", NULL},
    };
    sf_error error;
    sf_scheduler *scheduler = sf_scheduler_open(&config, &error);
    require_ok(scheduler, error);
    return scheduler;
}

static void a_full_queue_is_a_distinct_answer_until_a_job_is_collected(void **state) {
    (void)state;
    sf_scheduler *scheduler = open_scheduler(1);
    sf_submission job = {sizeof job, sf_scheduler_model(scheduler, "absent"), .tag = 7};
    assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_BAD_SUBMISSION);
    job.model = sf_scheduler_model(scheduler, "slow");
    assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_ADMITTED);
    assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_QUEUE_FULL);

    sf_completion completion;
    require(sf_scheduler_collect(scheduler, &completion));
    assert_true(completion.tag == 7 && completion.ending == SF_JOB_DONE && completion.job == 0);
    assert_true(completion.latency_ns >= 20000000);
    assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_ADMITTED);

    sf_scheduler_stop(scheduler, false);
    assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_STOPPED);
    require(sf_scheduler_collect(scheduler, &completion));
    assert_int_equal(completion.ending, SF_JOB_DONE);
    assert_false(sf_scheduler_collect(scheduler, &completion));
    assert_false(sf_scheduler_collect(scheduler, &completion));
    sf_error error;
    require_ok(sf_scheduler_close(scheduler, &error), error);
}

static void a_struct_of_a_later_release_is_accepted_while_its_new_members_are_zero(void **state) {
    (void)state;
    struct {
        sf_scheduler_config known;
        int64_t added;
    } config = {{sizeof config, .workload = "short-long", .backend = "sim"}, 1};
    sf_error error;
    assert_null(sf_scheduler_open(&config.known, &error));
    config.added = 0;
    sf_scheduler *scheduler = sf_scheduler_open(&config.known, &error);
    require_ok(scheduler, error);

    struct {
        sf_submission known;
        int64_t added;
    } job = {{sizeof job}, 1};
    assert_int_equal(sf_scheduler_submit(scheduler, &job.known), SF_BAD_SUBMISSION);
    job.added = 0;
    assert_int_equal(sf_scheduler_submit(scheduler, &job.known), SF_ADMITTED);
    job.known.size = 0;
    assert_int_equal(sf_scheduler_submit(scheduler, &job.known), SF_BAD_SUBMISSION);
    require_ok(sf_scheduler_close(scheduler, &error), error);
}

static void a_struct_of_an_earlier_release_gets_zero_for_the_members_that_it_lacks(void **state) {
    (void)state;
    uint32_t earlier[] = {2 * sizeof(uint32_t), 7}, own[] = {1, 1, 1};
    require(sf_copy_sized(own, sizeof own, earlier, sizeof earlier));
    assert_true(own[1] == 7 && own[2] == 0);
}

typedef struct submitter {
    pthread_t thread;
    sf_scheduler *scheduler;
    uint64_t first_tag;
    int admitted;
} submitter;

static void *submit_all(void *context) {
    submitter *s = context;
    while (s->admitted < JOBS_PER_THREAD) {
        sf_submission job = {sizeof job, .tag = s->first_tag + (uint64_t)s->admitted};
        sf_admission admission = sf_scheduler_submit(s->scheduler, &job);
        if (admission == SF_STOPPED) break;
        s->admitted += admission == SF_ADMITTED;
        if (admission == SF_QUEUE_FULL) sched_yield();
    }
    return NULL;
}

static void collect_from_threads(int stop_after, bool abandon) {
    sf_scheduler *scheduler = open_scheduler(64);
    submitter submitters[THREADS];
    for (int i = 0; i < THREADS; i++) {
        submitters[i] =
            (submitter){.scheduler = scheduler, .first_tag = (uint64_t)i * JOBS_PER_THREAD};
        require(pthread_create(&submitters[i].thread, NULL, submit_all, &submitters[i]) == 0);
    }
    int seen[JOBS] = {0}, count = 0;
    for (sf_completion completion; sf_scheduler_collect(scheduler, &completion);) {
        seen[completion.tag]++;
        assert_true(completion.ending == SF_JOB_DONE ||
                    (abandon && sf_scheduler_failure(scheduler)));
        if (++count == stop_after) sf_scheduler_stop(scheduler, abandon);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(submitters[i].thread, NULL);
        for (int job = 0; job < JOBS_PER_THREAD; job++)
            assert_int_equal(seen[i * JOBS_PER_THREAD + job], job < submitters[i].admitted);
    }
    sf_error error;
    assert_true(sf_scheduler_close(scheduler, &error) || abandon);
}

static void every_admitted_job_is_collected_once_however_the_scheduler_stops(void **state) {
    (void)state;
    collect_from_threads(JOBS, false);
    collect_from_threads(300, false);
    collect_from_threads(300, true);
}

static void a_job_goes_to_the_thread_that_awaits_it_or_is_collected_but_never_both(void **state) {
    (void)state;
    sf_scheduler *scheduler = open_scheduler(1);
    for (uint64_t tag = 1; tag <= 300; tag++) {
        sf_slot *slot;
        require(sf_scheduler_submit_to(scheduler,
                                       &(sf_submission){sizeof(sf_submission), .tag = tag},
                                       &slot) == SF_ADMITTED);
        sf_completion completion;
        assert_false(sf_scheduler_await(scheduler, slot, tag + 1, SF_SECOND, &completion));
        require(
            sf_scheduler_await(scheduler, slot, tag, (int64_t)(tag % 30) * SF_US, &completion) ||
            sf_scheduler_collect(scheduler, &completion));
        assert_true(completion.tag == tag && completion.ending == SF_JOB_DONE);
    }
    sf_scheduler_stop(scheduler, false);
    assert_false(sf_scheduler_collect(scheduler, &(sf_completion){0}));
    sf_error error;
    require_ok(sf_scheduler_close(scheduler, &error), error);
}

static void a_job_ends_as_cancelled_exactly_if_cancelling_it_succeeded(void **state) {
    (void)state;
    enum { BURST = 8 };
    sf_scheduler *scheduler = open_scheduler(BURST);
    assert_false(sf_scheduler_cancel(scheduler, 0));
    int cancellations = 0;
    for (uint64_t first = 0; first < JOBS; first += BURST) {
        bool cancelled[BURST];
        for (uint64_t i = 0; i < BURST; i++) {
            sf_submission job = {sizeof job, .tag = first + i};
            assert_int_equal(sf_scheduler_submit(scheduler, &job), SF_ADMITTED);
            if (i % 3 == 0) sched_yield();
            cancelled[i] = i % 2 && sf_scheduler_cancel(scheduler, job.tag);
            cancellations += cancelled[i];
        }
        for (int i = 0; i < BURST; i++) {
            sf_completion done;
            require(sf_scheduler_collect(scheduler, &done));
            assert_int_equal(done.ending,
                             cancelled[done.tag - first] ? SF_JOB_CANCELLED : SF_JOB_DONE);
            assert_false(sf_scheduler_cancel(scheduler, done.tag));
        }
    }
    assert_true(cancellations > 0);
    sf_error error;
    require_ok(sf_scheduler_close(scheduler, &error), error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_queue_is_a_distinct_answer_until_a_job_is_collected),
        cmocka_unit_test(a_struct_of_a_later_release_is_accepted_while_its_new_members_are_zero),
        cmocka_unit_test(a_struct_of_an_earlier_release_gets_zero_for_the_members_that_it_lacks),
        cmocka_unit_test(every_admitted_job_is_collected_once_however_the_scheduler_stops),
        cmocka_unit_test(a_job_goes_to_the_thread_that_awaits_it_or_is_collected_but_never_both),
        cmocka_unit_test(a_job_ends_as_cancelled_exactly_if_cancelling_it_succeeded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

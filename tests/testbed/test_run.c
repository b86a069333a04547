#include "database/runs.h"
#include "testbed/run/run.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct blocker {
    sqlite3 *connection; // holds the database's write lock
    _Atomic int64_t rows_put;
} blocker;

// Frees the lock once rows have stopped going into the ring.
static void *release_when_stuck(void *context) {
    blocker *self = context;
    for (int64_t seen = -1; seen <= 0 || seen != self->rows_put; usleep(300000))
        seen = self->rows_put;
    sqlite3_close(self->connection);
    return NULL;
}

static void stall(sf_run *run, const char *path) {
    blocker other = {0};
    require(sqlite3_open(path, &other.connection) == SQLITE_OK);
    sqlite3_busy_timeout(other.connection, 10000);
    require(sqlite3_exec(other.connection, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK);
    pthread_t thread;
    require(pthread_create(&thread, NULL, release_when_stuck, &other) == 0);
    sf_event_sink sink = sf_run_log_sink(run->log);
    sf_error error;
    while (sf_run_log_stalled_ns(run->log) == 0) {
        sf_event row = {SF_EVENT_KERNEL, .kernel = {.job = other.rows_put++}};
        require_ok(sink.put(sink.context, &row, &error), error);
    }
    pthread_join(thread, NULL);
    // No job has ended since, so none was held up yet.
    assert_int_equal(sf_run_log_delay_ns(run->log), 0);
    require_ok(sink.put(sink.context, &(sf_event){SF_EVENT_JOB}, &error), error);
}

static void keep_last(void *context, const char *message) {
    sf_fail((sf_error *)context, "%s", message);
}

static void a_stalled_log_is_warned_of_and_stored_with_the_run(void **state) {
    (void)state;
    sf_run_request request = {"short-long", "fifo", .scope = {SF_LOG_KERNELS, 0, SF_NEVER}};
    sf_inputs inputs = sf_setup_inputs(&request);
    sf_setup setup;
    sf_error error, heard = {0};
    require_ok(sf_setup_load(&request, &inputs, &setup, NULL, &error), error);
    sf_runtime *runtime = sf_runtime_open(&setup, NULL, &error);
    require_ok(runtime && sf_runtime_load(runtime, &setup, &error), error);

    sf_destination destination = {scratch_path("stalled.db"), "1", .threaded = true};
    sf_warnings warnings = {keep_last, &heard};
    sf_run run;
    require_ok(sf_run_open(&run, &setup, runtime, destination, &warnings, &error), error);
    stall(&run, destination.database);
    require_ok(sf_run_close(&run, true, &error), error);
    assert_contains(heard.message, "dispatch paused for");

    sf_database *database = sf_database_open(destination.database, SF_DATABASE_READ, &error);
    sf_stored_run stored;
    require_ok(database && sf_stored_run_read(database, 1, &stored, &error), error);
    require(stored.finished && stored.warning_count == 1);
    assert_string_equal(stored.warnings[0], heard.message);

    sf_stored_run_free(&stored);
    sf_database_close(database);
    sf_runtime_close(runtime);
    sf_setup_free(&setup);
    sf_inputs_free(&inputs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_log_is_warned_of_and_stored_with_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

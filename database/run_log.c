#include "database/run_log.h"

#include "base/array.h"
#include "base/thread.h"
#include "base/units.h"
#include "database/event_buffer.h"
#include "database/ring.h"
#include "database/sql.h"
#include "database/trim.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Readers see an event after about this long, and a kill loses no more.
#define COMMIT_PERIOD_NS (250 * SF_MS)

// A commit needs every reader to let go. The log waits this long, and then keeps its events for the
// next try, so a slow reader costs memory and no time until SF_LOG_BACKLOG_EVENTS are waiting.
#define BRIEF_WAIT_NS (20 * SF_MS)

enum { MOST_COMMIT_EVENTS = 1 << 15, CATCH_UP_COMMITS = 4 };

// New rows go in before older rows go, so under a limit a commit is kept to a small part of that.
enum { ROW_BYTES = 48, COMMITS_IN_LIMIT = 16, LEAST_COMMIT_EVENTS = 64 };

enum { WRITER_SLEEP_US = 20000, STALL_SLEEP_US = 100, EVENTS_PER_CLOCK_READ = 64 };

struct sf_run_log {
    int64_t run;

    // The writer's, between opening and closing.
    sf_database *database;
    sf_event_buffer *buffer;
    size_t commit_events; // the most in one transaction
    size_t added;         // since the last try to commit
    int64_t tried_ns, lock_wait_ns, bytes, max_bytes;
    bool locked_out; // at that try
    sf_error error;  // readable once `failed` is set

    // The caller's.
    char **warnings;
    size_t warning_count, warning_capacity;
    sf_settings notes;
    const int64_t *alone_ns;
    int32_t revised_models;
    bool out_of_memory;

    sf_ring *ring; // NULL without a writer thread
    pthread_t writer;
    atomic_bool closing, failed;
    _Atomic int64_t stalled_ns;
    int64_t stalled_by_last_job_ns;
};

// Gives the bytes that the run takes afterwards.
static bool insert_and_trim(sf_run_log *log, size_t count, int64_t *bytes, sf_error *error) {
    int64_t before, after;
    if (!sf_used_bytes(log->database, &before, error)) return false;
    int64_t others = before - log->bytes;
    if (!sf_event_buffer_insert(log->buffer, count, error) ||
        !sf_trim_run(log->database, log->run, others + log->max_bytes, error) ||
        !sf_used_bytes(log->database, &after, error))
        return false;
    *bytes = after - others;
    return true;
}

static bool commit_oldest(sf_run_log *log, int64_t wait_ns) {
    size_t count = sf_event_buffer_count(log->buffer);
    if (count == 0) return true;
    if (count > log->commit_events) count = log->commit_events;
    sf_error *error = &log->error;
    int64_t bytes = 0;
    log->database->lock_wait_ns = wait_ns;
    log->database->locked = false;
    bool ok = sf_sql_begin(log->database, error) &&
              (log->max_bytes ? insert_and_trim(log, count, &bytes, error)
                              : sf_event_buffer_insert(log->buffer, count, error));
    if (!sf_sql_end(log->database, ok, error)) return false;
    log->bytes = bytes;
    sf_event_buffer_drop(log->buffer, count);
    return true;
}

static bool give_up(sf_run_log *log) {
    atomic_store(&log->failed, true);
    return false;
}

static bool try_to_commit(sf_run_log *log) {
    bool ok = true;
    for (int i = 0; ok && i < CATCH_UP_COMMITS; i++) ok = commit_oldest(log, BRIEF_WAIT_NS);
    log->locked_out = !ok && log->database->locked;
    log->added = 0;
    log->tried_ns = sf_clock_ns();
    return ok || log->locked_out || give_up(log);
}

static bool commit_if_due(sf_run_log *log) {
    return sf_clock_ns() - log->tried_ns < COMMIT_PERIOD_NS || try_to_commit(log);
}

static bool write_event(sf_run_log *log, const sf_event *event) {
    if (!sf_event_buffer_add(log->buffer, event, &log->error)) return give_up(log);
    if (sf_event_buffer_count(log->buffer) == SF_LOG_BACKLOG_EVENTS)
        return commit_oldest(log, log->lock_wait_ns) || give_up(log);
    if (++log->added == log->commit_events && !log->locked_out) return try_to_commit(log);
    return log->added % EVENTS_PER_CLOCK_READ != 0 || commit_if_due(log);
}

static bool commit_all(sf_run_log *log) {
    while (sf_event_buffer_count(log->buffer) > 0)
        if (!commit_oldest(log, log->lock_wait_ns)) return false;
    log->database->lock_wait_ns = log->lock_wait_ns;
    return true;
}

static bool is_sound(sf_run_log *log, sf_error *error) {
    if (!atomic_load(&log->failed)) return true;
    *error = log->error;
    return false;
}

static bool put_directly(void *context, const sf_event *event, sf_error *error) {
    sf_run_log *log = context;
    return is_sound(log, error) && (write_event(log, event) || is_sound(log, error));
}

static bool put_in_ring(void *context, const sf_event *event, sf_error *error) {
    sf_run_log *log = context;
    if (event->kind == SF_EVENT_JOB) log->stalled_by_last_job_ns = sf_run_log_stalled_ns(log);
    if (sf_ring_push(log->ring, event)) return is_sound(log, error);
    int64_t start_ns = sf_clock_ns();
    while (!atomic_load(&log->failed) && !sf_ring_push(log->ring, event)) usleep(STALL_SLEEP_US);
    atomic_fetch_add(&log->stalled_ns, sf_clock_ns() - start_ns);
    return is_sound(log, error);
}

static void *drain_ring(void *context) {
    sf_run_log *log = context;
    for (;;) {
        // Read first, so that the pass below sees every event put before the log was closed.
        bool closing = atomic_load(&log->closing);
        for (sf_event event; sf_ring_pop(log->ring, &event);)
            if (!write_event(log, &event)) return NULL;
        if (closing || !commit_if_due(log)) return NULL;
        usleep(WRITER_SLEEP_US);
    }
}

static bool start_writer(sf_run_log *log, sf_error *error) {
    log->ring = aligned_alloc(alignof(sf_ring), sizeof *log->ring);
    if (!log->ring) return sf_no_memory(error);
    // Touching every page now spares the dispatcher the faults.
    memset(log->ring, 0, sizeof *log->ring);
    return sf_thread_start(&log->writer, drain_ring, log, error);
}

static void free_log(sf_run_log *log) {
    for (size_t i = 0; i < log->warning_count; i++) free(log->warnings[i]);
    free(log->warnings);
    sf_settings_free(&log->notes);
    free(log->ring);
    sf_event_buffer_close(log->buffer);
    sf_database_close(log->database);
    free(log);
}

sf_run_log *sf_run_log_open(const char *path, const sf_run_header *header, bool threaded,
                            sf_error *error) {
    sf_run_log *log = calloc(1, sizeof *log);
    if (!log) {
        sf_no_memory(error);
        return NULL;
    }
    log->max_bytes = header->max_bytes;
    int64_t events = log->max_bytes ? log->max_bytes / COMMITS_IN_LIMIT / ROW_BYTES : INT64_MAX;
    log->commit_events = (size_t)sf_clamp(events, LEAST_COMMIT_EVENTS, MOST_COMMIT_EVENTS);
    log->tried_ns = sf_clock_ns();
    log->database =
        sf_database_open(path, header->scratch ? SF_DATABASE_SCRATCH : SF_DATABASE_WRITE, error);
    if (log->database) log->lock_wait_ns = log->database->lock_wait_ns;
    if (log->database && sf_header_write(log->database, header, &log->run, error))
        log->buffer = sf_event_buffer_open(log->database, log->run, error);
    if (log->buffer && (!threaded || start_writer(log, error))) return log;
    free_log(log);
    return NULL;
}

int64_t sf_run_log_id(const sf_run_log *log) {
    return log->run;
}

sf_event_sink sf_run_log_sink(sf_run_log *log) {
    return (sf_event_sink){log->ring ? put_in_ring : put_directly, log};
}

int64_t sf_run_log_stalled_ns(const sf_run_log *log) {
    return atomic_load(&log->stalled_ns);
}

int64_t sf_run_log_delay_ns(const sf_run_log *log) {
    return log->stalled_by_last_job_ns;
}

void sf_run_log_warn(sf_run_log *log, const char *message) {
    char *copy = strdup(message);
    if (copy && SF_RESERVE(log->warnings, log->warning_capacity, log->warning_count + 1)) {
        log->warnings[log->warning_count++] = copy;
    } else {
        free(copy);
        log->out_of_memory = true;
    }
}

void sf_run_log_note(sf_run_log *log, const char *key, const char *value) {
    sf_error error;
    if (!sf_settings_put(&log->notes, key, value, &error)) log->out_of_memory = true;
}

void sf_run_log_revise_alone(sf_run_log *log, const int64_t *alone_ns, int32_t model_count) {
    log->alone_ns = alone_ns;
    log->revised_models = model_count;
}

static bool write_ending(sf_run_log *log, const char *failure, sf_error *error) {
    if (log->out_of_memory) return sf_no_memory(error);
    bool ok = sf_sql_begin(log->database, error) &&
              sf_settings_write(log->database, log->run, "note", &log->notes, error);
    for (int32_t i = 0; ok && i < log->revised_models; i++)
        ok = sf_sql_run(log->database,
                        "UPDATE model_rows SET alone_ns = ? WHERE run = ? AND model = ?",
                        SF_VALUES(SF_INT(log->alone_ns[i]), SF_INT(log->run), SF_INT(i)), error);
    for (size_t i = 0; ok && i < log->warning_count; i++)
        ok =
            sf_sql_insert(log->database, "warning_rows(run, position, message)",
                          SF_VALUES(SF_INT(log->run), SF_INT(i), SF_TEXT(log->warnings[i])), error);
    ok = ok && sf_sql_run(log->database,
                          "UPDATE run_rows SET finished = ?2 IS NULL, failure = ?2, digest = ?3"
                          " WHERE id = ?1",
                          SF_VALUES(SF_INT(log->run), SF_TEXT(failure),
                                    SF_INT(sf_event_buffer_digest(log->buffer))),
                          error);
    return sf_sql_end(log->database, ok, error);
}

bool sf_run_log_close(sf_run_log *log, const char *failure, sf_error *error) {
    if (log->ring) {
        atomic_store(&log->closing, true);
        pthread_join(log->writer, NULL);
    }
    bool ok =
        !atomic_load(&log->failed) && commit_all(log) && write_ending(log, failure, &log->error);
    if (!ok) {
        // One try: whatever stopped the log may well stop this too.
        log->database->lock_wait_ns = 0;
        write_ending(log, log->error.message, error);
        *error = log->error;
    }
    free_log(log);
    return ok;
}

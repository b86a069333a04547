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

// A batch goes in before older rows go, so under a limit it is kept to a small part of that.
enum { ROW_BYTES = 40, BATCHES_IN_LIMIT = 16, LEAST_BATCH_EVENTS = 64 };

enum { WRITER_SLEEP_US = 20000, STALL_SLEEP_US = 100, EVENTS_PER_CLOCK_READ = 64 };

struct sf_run_log {
    int64_t run;

    // The writer's, between opening and closing.
    sf_database *database;
    sf_event_buffer *batch;
    size_t batched, most_batched;
    int64_t committed_ns, bytes, max_bytes;
    sf_error error; // readable once `failed` is set

    // The caller's.
    char **warnings;
    size_t warning_count, warning_capacity;
    sf_settings notes;
    bool out_of_memory;

    sf_ring *ring; // NULL without a writer thread
    pthread_t writer;
    atomic_bool closing, failed;
    _Atomic int64_t stalled_ns;
    int64_t stalled_by_last_job_ns;
};

static bool insert_and_trim(sf_run_log *log, sf_error *error) {
    int64_t before, after;
    if (!sf_used_bytes(log->database, &before, error)) return false;
    int64_t others = before - log->bytes;
    if (!sf_event_buffer_insert(log->batch, error) ||
        !sf_trim_run(log->database, log->run, others + log->max_bytes, error) ||
        !sf_used_bytes(log->database, &after, error))
        return false;
    log->bytes = after - others;
    return true;
}

static bool commit(sf_run_log *log) {
    if (log->batched == 0) return true;
    sf_error *error = &log->error;
    bool ok =
        sf_sql_begin(log->database, error) &&
        (log->max_bytes ? insert_and_trim(log, error) : sf_event_buffer_insert(log->batch, error));
    log->batched = 0;
    log->committed_ns = sf_clock_ns();
    if (sf_sql_end(log->database, ok, error)) return true;
    atomic_store(&log->failed, true);
    return false;
}

static bool commit_if_due(sf_run_log *log) {
    return sf_clock_ns() - log->committed_ns < COMMIT_PERIOD_NS || commit(log);
}

static bool write_event(sf_run_log *log, const sf_event *event) {
    log->batched = sf_event_buffer_add(log->batch, event);
    if (log->batched == log->most_batched) return commit(log);
    return log->batched % EVENTS_PER_CLOCK_READ != 0 || commit_if_due(log);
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
    sf_event_buffer_close(log->batch);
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
    int64_t events = log->max_bytes ? log->max_bytes / BATCHES_IN_LIMIT / ROW_BYTES : INT64_MAX;
    log->most_batched = (size_t)sf_clamp(events, LEAST_BATCH_EVENTS, SF_BATCH_EVENTS);
    log->committed_ns = sf_clock_ns();
    log->database =
        sf_database_open(path, header->scratch ? SF_DATABASE_SCRATCH : SF_DATABASE_WRITE, error);
    if (log->database && sf_header_write(log->database, header, &log->run, error))
        log->batch = sf_event_buffer_open(log->database, log->run, error);
    if (log->batch && (!threaded || start_writer(log, error))) return log;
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

static bool write_ending(sf_run_log *log, const char *failure, sf_error *error) {
    if (log->out_of_memory) return sf_no_memory(error);
    bool ok = sf_sql_begin(log->database, error) &&
              sf_settings_write(log->database, log->run, "note", &log->notes, error);
    for (size_t i = 0; ok && i < log->warning_count; i++)
        ok =
            sf_sql_insert(log->database, "warning_rows(run, position, message)",
                          SF_VALUES(SF_INT(log->run), SF_INT(i), SF_TEXT(log->warnings[i])), error);
    ok = ok && sf_sql_run(log->database,
                          "UPDATE run_rows SET finished = ?2 IS NULL, failure = ?2, digest = ?3"
                          " WHERE id = ?1",
                          SF_VALUES(SF_INT(log->run), SF_TEXT(failure),
                                    SF_INT(sf_event_buffer_digest(log->batch))),
                          error);
    return sf_sql_end(log->database, ok, error);
}

bool sf_run_log_close(sf_run_log *log, const char *failure, sf_error *error) {
    if (log->ring) {
        atomic_store(&log->closing, true);
        pthread_join(log->writer, NULL);
    }
    bool ok = !atomic_load(&log->failed) && commit(log) && write_ending(log, failure, &log->error);
    if (!ok) {
        // One try: whatever stopped the log may well stop this too.
        log->database->lock_wait_ns = 0;
        write_ending(log, log->error.message, error);
        *error = log->error;
    }
    free_log(log);
    return ok;
}

#include "database/event_buffer.h"

#include "base/hash.h"
#include "database/sql.h"

#include <stdlib.h>
#include <string.h>

// One statement inserts this many rows: most of a single row's cost is starting the statement.
enum { ROWS_AT_ONCE = 64, KINDS = SF_EVENT_COUNTER + 1 };

// `columns` leaves out `run`.
static const struct {
    const char *name;
    int columns;
} tables[KINDS] = {
    [SF_EVENT_JOB] = {"job_rows", 11},        [SF_EVENT_SLICE] = {"slice_rows", 9},
    [SF_EVENT_KERNEL] = {"kernel_rows", 5},   [SF_EVENT_BLOCK] = {"block_rows", 7},
    [SF_EVENT_COUNTER] = {"counter_rows", 4},
};

struct sf_event_buffer {
    sf_database *database;
    int64_t run, counters;
    uint64_t digest;
    sqlite3_stmt *insert_one[KINDS], *insert_many[KINDS];
    size_t count, count_of[KINDS];
    sf_event events[SF_BATCH_EVENTS];
};

#define NO_VALUE INT64_MIN

static void bind_integers(sqlite3_stmt *insert, int first, const int64_t *values, int count) {
    for (int i = 0; i < count; i++) {
        if (values[i] == NO_VALUE)
            sqlite3_bind_null(insert, first + i);
        else
            sqlite3_bind_int64(insert, first + i, values[i]);
    }
}

static void bind_job(sqlite3_stmt *insert, int first, const sf_job_row *job) {
    const int64_t values[] = {
        job->job,
        job->model,
        job->outcome,
        job->steps,
        job->arrival_ns,
        job->finish_ns - job->arrival_ns,
        job->start_ns == SF_ABSENT ? NO_VALUE : job->start_ns - job->arrival_ns,
        job->replica_wait_ns,
        job->first_step_ns == SF_ABSENT ? NO_VALUE : job->finish_ns - job->first_step_ns,
        job->deadline_ns == SF_ABSENT ? NO_VALUE : job->deadline_ns - job->arrival_ns,
        job->source_row == SF_ABSENT ? NO_VALUE : job->source_row,
    };
    bind_integers(insert, first, values, tables[SF_EVENT_JOB].columns);
}

static void bind_slice(sqlite3_stmt *insert, int first, const sf_slice_row *slice) {
    const int64_t values[] = {
        slice->job,      slice->step,        slice->first_stage,
        slice->stages,   slice->profile,     slice->stream,
        slice->priority, slice->dispatch_ns, slice->finish_ns - slice->dispatch_ns,
    };
    bind_integers(insert, first, values, tables[SF_EVENT_SLICE].columns);
}

static void bind_kernel(sqlite3_stmt *insert, int first, const sf_kernel_row *kernel) {
    const int64_t values[] = {kernel->job, kernel->step, kernel->stage, kernel->start_ns,
                              kernel->end_ns - kernel->start_ns};
    bind_integers(insert, first, values, tables[SF_EVENT_KERNEL].columns);
}

static void bind_block(sqlite3_stmt *insert, int first, const sf_block_row *block) {
    const int64_t values[] = {block->job,
                              block->step,
                              block->stage,
                              block->block,
                              block->sm,
                              block->start_ns,
                              block->end_ns - block->start_ns};
    bind_integers(insert, first, values, tables[SF_EVENT_BLOCK].columns);
}

static void bind_counter(sqlite3_stmt *insert, int first, const sf_counter_row *counter,
                         int64_t position) {
    int length = (int)strnlen(counter->name, sizeof counter->name);
    sqlite3_bind_int64(insert, first, position);
    sqlite3_bind_text(insert, first + 1, counter->name, length, SQLITE_STATIC);
    sqlite3_bind_int64(insert, first + 2, counter->time_ns);
    sqlite3_bind_double(insert, first + 3, counter->value);
}

static void bind_event(sf_event_buffer *batch, sqlite3_stmt *insert, int row,
                       const sf_event *event) {
    int first = 1 + row * tables[event->kind].columns;
    switch (event->kind) {
    case SF_EVENT_JOB: bind_job(insert, first, &event->job); break;
    case SF_EVENT_SLICE: bind_slice(insert, first, &event->slice); break;
    case SF_EVENT_KERNEL: bind_kernel(insert, first, &event->kernel); break;
    case SF_EVENT_BLOCK: bind_block(insert, first, &event->block); break;
    case SF_EVENT_COUNTER: bind_counter(insert, first, &event->counter, batch->counters++); break;
    }
}

// OR FAIL spares SQLite a journal for each statement; a failure rolls the transaction back anyway.
static bool prepare(sf_event_buffer *batch, int kind, int rows, sqlite3_stmt **insert,
                    sf_error *error) {
    if (*insert) return true;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT OR FAIL INTO %s VALUES", tables[kind].name);
    for (int row = 0; row < rows; row++) {
        sqlite3_str_appendf(text, "%s(%lld", row ? "," : "", (long long)batch->run);
        for (int i = 0; i < tables[kind].columns; i++) sqlite3_str_appendall(text, ",?");
        sqlite3_str_appendall(text, ")");
    }
    char *sql = sqlite3_str_finish(text);
    if (!sql) return sf_no_memory(error);
    sf_query query = sf_query_open(batch->database, sql, NULL, error);
    sqlite3_free(sql);
    *insert = query.row;
    return query.ok;
}

static bool insert_kind(sf_event_buffer *batch, sf_event_kind kind, sf_error *error) {
    const sf_event *event = batch->events;
    for (size_t left = batch->count_of[kind]; left > 0;) {
        int rows = left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
        sqlite3_stmt **insert = rows > 1 ? &batch->insert_many[kind] : &batch->insert_one[kind];
        if (!prepare(batch, kind, rows, insert, error)) return false;
        for (int row = 0; row < rows; event++)
            if (event->kind == kind) bind_event(batch, *insert, row++, event);
        bool ok = sqlite3_step(*insert) == SQLITE_DONE || sf_sql_fail(batch->database, error);
        sqlite3_reset(*insert);
        if (!ok) return false;
        left -= (size_t)rows;
    }
    return true;
}

sf_event_buffer *sf_event_buffer_open(sf_database *database, int64_t run, sf_error *error) {
    sf_event_buffer *batch = calloc(1, sizeof *batch);
    if (!batch) {
        sf_no_memory(error);
        return NULL;
    }
    batch->database = database;
    batch->run = run;
    return batch;
}

size_t sf_event_buffer_add(sf_event_buffer *batch, const sf_event *event) {
    if (event->kind == SF_EVENT_JOB)
        batch->digest +=
            sf_hash_integer(sf_hash_integer(SF_HASH_START, event->job.job), event->job.finish_ns);
    batch->events[batch->count++] = *event;
    batch->count_of[event->kind]++;
    return batch->count;
}

bool sf_event_buffer_insert(sf_event_buffer *batch, sf_error *error) {
    bool ok = true;
    for (int kind = 0; kind < KINDS; kind++) {
        ok = ok && insert_kind(batch, kind, error);
        batch->count_of[kind] = 0;
    }
    batch->count = 0;
    return ok;
}

uint64_t sf_event_buffer_digest(const sf_event_buffer *batch) {
    return batch->digest;
}

void sf_event_buffer_close(sf_event_buffer *batch) {
    if (!batch) return;
    for (int kind = 0; kind < KINDS; kind++) {
        sqlite3_finalize(batch->insert_one[kind]);
        sqlite3_finalize(batch->insert_many[kind]);
    }
    free(batch);
}

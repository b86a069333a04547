#include "database/event_buffer.h"

#include "base/array.h"
#include "base/hash.h"
#include "database/sql.h"

#include <stdlib.h>
#include <string.h>

// One statement inserts this many rows: most of a single row's cost is starting the statement.
enum { ROWS_AT_ONCE = 64, KINDS = SF_EVENT_STALL + 1 };

// The columns after `run`, in the order in which they are bound.
static const struct {
    const char *name, *columns;
} tables[KINDS] = {
    [SF_EVENT_JOB] =
        {"job_rows",
         "job, model, outcome, steps, arrival_ns, latency_ns, wait_ns, replica_wait_ns,"
         " later_steps_ns, allowed_ns, source_row, batch_lag, batch_jobs, batch_size, sm_ns,"
         " prompt_tokens, cached_tokens, preemptions, gpu_index"},
    [SF_EVENT_SLICE] = {"slice_rows",
                        "job, step, first_stage, stages, profile, stream, priority, dispatch_ns,"
                        " duration_ns, batch_lag, partition"},
    [SF_EVENT_KERNEL] = {"kernel_rows", "job, step, stage, start_ns, duration_ns"},
    [SF_EVENT_BLOCK] = {"block_rows", "job, step, stage, block, sm, start_ns, duration_ns"},
    [SF_EVENT_COUNTER] = {"counter_rows", "position, name, time_ns, value, gpu_index"},
    [SF_EVENT_STEP] = {"step_rows",
                       "batch, model, jobs, start_ns, duration_ns, prefill_tokens, prefill_context,"
                       " decodes, decode_context, kv_tokens, gaps, gap_ns, sm_ns, gpu_index"},
    [SF_EVENT_STALL] = {"stall_rows", "job, time_ns, model, gap_ns"},
};

struct sf_event_buffer {
    sf_database *database;
    int64_t run, counters;
    uint64_t digest;
    sqlite3_stmt *insert_one[KINDS], *insert_many[KINDS];
    sf_event *events; // those before `first` are dropped, and so are their `counters`
    size_t first, end, capacity;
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
    bool batched = job->batch_jobs > 0, of_tokens = job->prompt_tokens > 0;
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
        batched ? job->job - job->batch : NO_VALUE,
        batched ? job->batch_jobs : NO_VALUE,
        batched ? job->batch_size : NO_VALUE,
        batched || of_tokens ? job->sm_ns : NO_VALUE,
        of_tokens ? job->prompt_tokens : NO_VALUE,
        of_tokens ? job->cached_tokens : NO_VALUE,
        of_tokens ? job->preemptions : NO_VALUE,
        job->gpu_index,
    };
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_slice(sqlite3_stmt *insert, int first, const sf_slice_row *slice) {
    const int64_t values[] = {
        slice->job,
        slice->step,
        slice->first_stage,
        slice->stages,
        slice->profile,
        slice->stream,
        slice->priority,
        slice->dispatch_ns,
        slice->finish_ns - slice->dispatch_ns,
        slice->job - slice->batch,
        slice->partition,
    };
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_kernel(sqlite3_stmt *insert, int first, const sf_kernel_row *kernel) {
    const int64_t values[] = {kernel->job, kernel->step, kernel->stage, kernel->start_ns,
                              kernel->end_ns - kernel->start_ns};
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_block(sqlite3_stmt *insert, int first, const sf_block_row *block) {
    const int64_t values[] = {block->job,
                              block->step,
                              block->stage,
                              block->block,
                              block->sm,
                              block->start_ns,
                              block->end_ns - block->start_ns};
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_counter(sqlite3_stmt *insert, int first, const sf_counter_row *counter,
                         int64_t position) {
    int length = (int)strnlen(counter->name, sizeof counter->name);
    sqlite3_bind_int64(insert, first, position);
    sqlite3_bind_text(insert, first + 1, counter->name, length, SQLITE_STATIC);
    sqlite3_bind_int64(insert, first + 2, counter->time_ns);
    sqlite3_bind_double(insert, first + 3, counter->value);
    sqlite3_bind_int64(insert, first + 4, counter->gpu_index);
}

static void bind_step(sqlite3_stmt *insert, int first, const sf_step_row *step) {
    const int64_t values[] = {
        step->batch,
        step->model,
        step->jobs,
        step->start_ns,
        step->finish_ns - step->start_ns,
        step->prefill_tokens,
        step->prefill_context,
        step->decodes,
        step->decode_context,
        step->kv_tokens,
        step->gaps,
        step->gap_ns,
        step->sm_ns,
        step->gpu_index,
    };
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_stall(sqlite3_stmt *insert, int first, const sf_stall_row *stall) {
    const int64_t values[] = {stall->job, stall->time_ns, stall->model, stall->gap_ns};
    bind_integers(insert, first, values, SF_COUNT(values));
}

static void bind_event(sqlite3_stmt *insert, int first, const sf_event *event, int64_t position) {
    switch (event->kind) {
    case SF_EVENT_JOB: bind_job(insert, first, &event->job); break;
    case SF_EVENT_SLICE: bind_slice(insert, first, &event->slice); break;
    case SF_EVENT_KERNEL: bind_kernel(insert, first, &event->kernel); break;
    case SF_EVENT_BLOCK: bind_block(insert, first, &event->block); break;
    case SF_EVENT_COUNTER: bind_counter(insert, first, &event->counter, position); break;
    case SF_EVENT_STEP: bind_step(insert, first, &event->step); break;
    case SF_EVENT_STALL: bind_stall(insert, first, &event->stall); break;
    }
}

// OR FAIL spares SQLite a journal for each statement; a failure rolls the transaction back anyway.
static bool prepare(sf_event_buffer *buffer, int kind, int rows, sqlite3_stmt **insert,
                    sf_error *error) {
    if (*insert) return true;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT OR FAIL INTO %s(run, %s) VALUES", tables[kind].name,
                        tables[kind].columns);
    for (int row = 0; row < rows; row++) {
        sqlite3_str_appendf(text, "%s(%lld,?", row ? "," : "", (long long)buffer->run);
        for (const char *at = tables[kind].columns; (at = strchr(at, ',')); at++)
            sqlite3_str_appendall(text, ",?");
        sqlite3_str_appendall(text, ")");
    }
    sf_query query = sf_query_build(buffer->database, text, NULL, error);
    *insert = query.row;
    return query.ok;
}

static bool insert_kind(sf_event_buffer *buffer, sf_event_kind kind, size_t count,
                        sf_error *error) {
    const sf_event *event = buffer->events + buffer->first;
    int64_t position = buffer->counters;
    for (size_t left = count; left > 0;) {
        int rows = left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
        sqlite3_stmt **insert = rows > 1 ? &buffer->insert_many[kind] : &buffer->insert_one[kind];
        if (!prepare(buffer, kind, rows, insert, error)) return false;
        int columns = sqlite3_bind_parameter_count(*insert) / rows;
        for (int row = 0; row < rows; event++)
            if (event->kind == kind) bind_event(*insert, 1 + columns * row++, event, position++);
        bool ok = sqlite3_step(*insert) == SQLITE_DONE || sf_sql_fail(buffer->database, error);
        sqlite3_reset(*insert);
        if (!ok) return false;
        left -= (size_t)rows;
    }
    return true;
}

sf_event_buffer *sf_event_buffer_open(sf_database *database, int64_t run, sf_error *error) {
    sf_event_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        sf_no_memory(error);
        return NULL;
    }
    buffer->database = database;
    buffer->run = run;
    return buffer;
}

bool sf_event_buffer_add(sf_event_buffer *buffer, const sf_event *event, sf_error *error) {
    if (!SF_RESERVE(buffer->events, buffer->capacity, buffer->end + 1)) return sf_no_memory(error);
    if (event->kind == SF_EVENT_JOB)
        buffer->digest +=
            sf_hash_integer(sf_hash_integer(SF_HASH_START, event->job.job), event->job.finish_ns);
    buffer->events[buffer->end++] = *event;
    return true;
}

size_t sf_event_buffer_count(const sf_event_buffer *buffer) {
    return buffer->end - buffer->first;
}

bool sf_event_buffer_insert(sf_event_buffer *buffer, size_t count, sf_error *error) {
    size_t count_of[KINDS] = {0};
    for (size_t i = 0; i < count; i++) count_of[buffer->events[buffer->first + i].kind]++;
    for (int kind = 0; kind < KINDS; kind++)
        if (!insert_kind(buffer, kind, count_of[kind], error)) return false;
    return true;
}

void sf_event_buffer_drop(sf_event_buffer *buffer, size_t count) {
    for (; count > 0; count--)
        buffer->counters += buffer->events[buffer->first++].kind == SF_EVENT_COUNTER;
    size_t left = sf_event_buffer_count(buffer);
    if (left > buffer->first) return;
    memmove(buffer->events, buffer->events + buffer->first, left * sizeof *buffer->events);
    buffer->first = 0;
    buffer->end = left;
}

uint64_t sf_event_buffer_digest(const sf_event_buffer *buffer) {
    return buffer->digest;
}

void sf_event_buffer_close(sf_event_buffer *buffer) {
    if (!buffer) return;
    for (int kind = 0; kind < KINDS; kind++) {
        sqlite3_finalize(buffer->insert_one[kind]);
        sqlite3_finalize(buffer->insert_many[kind]);
    }
    free(buffer->events);
    free(buffer);
}

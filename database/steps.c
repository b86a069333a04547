#include "database/steps.h"

#include "base/array.h"
#include "database/jobs.h"
#include "database/sql.h"

#include <stdlib.h>

// A reader keeps writers from committing, so it lets go after this many rows.
enum { ROWS_PER_LOCK = 1 << 16 };

typedef struct stalls {
    sf_step_row *items;
    size_t count, capacity, visited;
} stalls;

static bool read_stalls(sf_database *database, const sf_stored_run *run, int64_t after_ns,
                        stalls *all, sf_error *error) {
    sf_query query = sf_query_open(
        database,
        "SELECT model, time_ns, gap_ns FROM stall_rows WHERE run = ?"
        " AND time_ns > ? AND model BETWEEN 0 AND ? ORDER BY time_ns",
        SF_VALUES(SF_INT(run->id), SF_INT(after_ns), SF_INT(run->model_count - 1)), error);
    while (sf_query_next(&query)) {
        query.ok = SF_RESERVE(all->items, all->capacity, all->count + 1) || sf_no_memory(error);
        if (!query.ok) break;
        all->items[all->count++] = (sf_step_row){.model = (int32_t)sf_query_integer(&query, 0),
                                                 .finish_ns = sf_query_integer(&query, 1),
                                                 .gaps = 1,
                                                 .gap_ns = sf_query_integer(&query, 2)};
    }
    return sf_query_close(&query);
}

static bool visit_stalls(stalls *all, int64_t until_ns, sf_step_visitor *visit, void *context,
                         sf_error *error) {
    while (all->visited < all->count && all->items[all->visited].finish_ns <= until_ns)
        if (!visit(context, &all->items[all->visited++], error)) return false;
    return true;
}

static sf_step_row step_in(const sf_query *row) {
    return (sf_step_row){.batch = sf_query_integer(row, 0),
                         .model = (int32_t)sf_query_integer(row, 1),
                         .jobs = (int32_t)sf_query_integer(row, 2),
                         .finish_ns = sf_query_integer(row, 3),
                         .kv_tokens = sf_query_integer(row, 4),
                         .gaps = sf_query_integer(row, 5),
                         .gap_ns = sf_query_integer(row, 6),
                         .sm_ns = sf_query_integer(row, 7),
                         .gpu_index = (int32_t)sf_query_integer(row, 8)};
}

bool sf_token_steps_visit(sf_database *database, const sf_stored_run *run, sf_step_visitor *visit,
                          void *context, sf_error *error) {
    sf_job_span span;
    if (!sf_job_span_read(database, run->id, run->warmup, &span, error)) return false;
    sf_value values[] = {SF_INT(-1),
                         SF_INT(run->id),
                         SF_INT(span.first_arrival_ns),
                         SF_INT(run->model_count - 1),
                         {0}};
    stalls waiting = {0};
    sf_query query = sf_query_open(
        database,
        "SELECT batch, model, jobs, start_ns + duration_ns AS finish_ns, kv_tokens, gaps, gap_ns,"
        " sm_ns, gpu_index FROM step_rows WHERE batch > ? AND run = ? AND finish_ns > ?"
        " AND model BETWEEN 0 AND ?",
        values, error);
    query.ok = query.ok && read_stalls(database, run, span.first_arrival_ns, &waiting, error);
    for (int64_t rows = 1; sf_query_next(&query); rows++) {
        sf_step_row step = step_in(&query);
        query.ok = visit_stalls(&waiting, step.finish_ns, visit, context, error) &&
                   visit(context, &step, error);
        values[0].integer = step.batch;
        if (rows % ROWS_PER_LOCK == 0) sf_query_bind(&query, values);
    }
    bool ok = sf_query_close(&query) && visit_stalls(&waiting, INT64_MAX, visit, context, error);
    free(waiting.items);
    return ok;
}

bool sf_token_totals_read(sf_database *database, const sf_stored_run *run, int32_t model,
                          sf_token_totals *totals, sf_error *error) {
    sf_query query = sf_query_open(
        database,
        "SELECT sum(iif(steps > 0 OR wait_ns IS NOT NULL, prompt_tokens, 0)), sum(cached_tokens),"
        " sum(steps), sum(preemptions) FROM job_rows WHERE run = ? AND job >= ? AND model = ?",
        SF_VALUES(SF_INT(run->id), SF_INT(run->warmup), SF_INT(model)), error);
    if (sf_query_next(&query))
        *totals = (sf_token_totals){sf_query_integer(&query, 0), sf_query_integer(&query, 1),
                                    sf_query_integer(&query, 2), sf_query_integer(&query, 3)};
    return sf_query_close(&query);
}

// The models that have steps, the best source first. ?1 is the name that is wanted.
#define SOURCES                                                                                \
    "WITH source AS (SELECT run, model, name, gpu FROM run_rows JOIN model_rows m ON run = id" \
    " WHERE finished AND EXISTS(SELECT 1 FROM step_rows WHERE run = id AND model = m.model))"  \
    " SELECT run, model, gpu, name = ?1 OR (SELECT count(DISTINCT name) FROM source) = 1,"     \
    " (SELECT group_concat(DISTINCT name) FROM source) FROM source"                            \
    " ORDER BY name = ?1 DESC, run DESC"

static bool read_samples(const sf_query *source, sf_step_samples *samples) {
    sf_query query = sf_query_open(
        source->database,
        "SELECT prefill_tokens, prefill_context, decodes, decode_context, duration_ns"
        " FROM step_rows WHERE run = ? AND model = ? LIMIT 1000000",
        SF_VALUES(SF_INT(sf_query_integer(source, 0)), SF_INT(sf_query_integer(source, 1))),
        source->error);
    while (sf_query_next(&query)) {
        sf_step_sample sample = {sf_query_integer(&query, 0), sf_query_integer(&query, 1),
                                 sf_query_integer(&query, 2), sf_query_integer(&query, 3),
                                 sf_query_integer(&query, 4)};
        query.ok = sf_step_samples_add(samples, sample, query.error) ||
                   sf_fail_at(query.error, "%s", source->database->path);
    }
    return sf_query_close(&query);
}

bool sf_recorded_steps_read(const char *path, const char *model, sf_step_samples *samples,
                            sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_query source = sf_query_open(database, SOURCES, SF_VALUES(SF_TEXT(model)), error);
    if (!sf_query_next(&source)) {
        source.ok =
            source.ok && sf_bad_input(error, "%s: has no finished run of a token model", path);
    } else if (!sf_query_integer(&source, 3)) {
        source.ok =
            sf_bad_input(error, "%s: has no steps of \"%.200s\"; name the model as one of: %.500s",
                         path, model, sf_query_text(&source, 4));
    } else {
        samples->recorded_on = sf_query_copy(&source, 2);
        source.ok = source.ok && read_samples(&source, samples);
    }
    bool ok = sf_query_close(&source);
    sf_database_close(database);
    return ok;
}

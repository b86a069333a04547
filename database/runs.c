// Reads what describes a run.
#include "database/runs.h"

#include "base/array.h"
#include "database/sql.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const sf_log_level_names[] = {"jobs", "slices", "kernels", "blocks"};

static void take_row(sf_query *query, sf_stored_run *run) {
    char **texts[] = {&run->experiment, &run->backend, &run->execution, &run->device,
                      &run->gpu,        &run->policy,  &run->workload,  &run->failure};
    int column = 0;
    for (size_t i = 0; i < SF_COUNT(texts); i++) *texts[i] = sf_query_copy(query, column++);
    run->rate = sf_query_is_null(query, column) ? NAN : sqlite3_column_double(query->row, column);
    run->seed = sf_query_integer(query, ++column);
    run->warmup = sf_query_integer(query, ++column);
    run->closed = sf_query_integer(query, ++column);
    run->finished = sf_query_integer(query, ++column);
    run->trimmed_jobs = sf_query_integer(query, ++column);
    run->pairing = (uint64_t)sf_query_integer(query, ++column);
    run->scope.level = (sf_log_level)sf_clamp(sf_query_integer(query, ++column), 0, SF_LOG_BLOCKS);
    run->scope.from_ns = sf_query_integer(query, ++column);
    run->scope.until_ns = sf_query_integer(query, ++column);
}

static bool read_row(sf_database *database, sf_stored_run *run, sf_error *error) {
    sf_query query =
        sf_query_open(database,
                      "SELECT experiment, backend, execution, device, gpu, policy, workload,"
                      " failure, rate, seed, warmup, closed, finished, trimmed_jobs, pairing, log,"
                      " log_from_ns, coalesce(log_until_ns, ?2) FROM run_rows WHERE id = ?1",
                      SF_VALUES(SF_INT(run->id), SF_INT(INT64_MAX)), error);
    if (sf_query_next(&query))
        take_row(&query, run);
    else if (query.ok)
        query.ok = sf_bad_input(error, "%s: no run %lld", database->path, (long long)run->id);
    return sf_query_close(&query);
}

// The keys are known to differ, which sf_settings_put would check in quadratic time.
static bool read_settings(sf_database *database, int64_t run, const char *kind,
                          sf_settings *settings, sf_error *error) {
    sf_query query = sf_query_open(database,
                                   "SELECT coalesce(key, ''), coalesce(value, '') FROM setting_rows"
                                   " WHERE run = ? AND kind = ? ORDER BY position",
                                   SF_VALUES(SF_INT(run), SF_TEXT(kind)), error);
    while (sf_query_next(&query))
        query.ok =
            sf_settings_put(settings, sf_query_text(&query, 0), sf_query_text(&query, 1), error);
    return sf_query_close(&query);
}

static bool read_models(sf_database *database, sf_stored_run *run, sf_error *error) {
    sf_query query = sf_query_open(
        database, "SELECT name, alone_ns FROM model_rows WHERE run = ? ORDER BY model",
        SF_VALUES(SF_INT(run->id)), error);
    for (size_t capacity = 0; sf_query_next(&query);) {
        if (SF_RESERVE(run->models, capacity, run->model_count + 1))
            run->models[run->model_count++] =
                (sf_stored_model){sf_query_copy(&query, 0), sf_query_integer(&query, 1)};
        else
            query.ok = sf_no_memory(error);
        query.ok =
            query.ok && sf_settings_put(&run->model_names, sf_query_text(&query, 0), "", error);
    }
    return sf_query_close(&query);
}

static bool read_warnings(sf_database *database, sf_stored_run *run, sf_error *error) {
    sf_query query = sf_query_open(
        database, "SELECT coalesce(message, '') FROM warning_rows WHERE run = ? ORDER BY position",
        SF_VALUES(SF_INT(run->id)), error);
    for (size_t capacity = 0; sf_query_next(&query);) {
        if (SF_RESERVE(run->warnings, capacity, run->warning_count + 1))
            run->warnings[run->warning_count++] = sf_query_copy(&query, 0);
        else
            query.ok = sf_no_memory(error);
    }
    return sf_query_close(&query);
}

bool sf_stored_run_read(sf_database *database, int64_t id, sf_stored_run *run, sf_error *error) {
    *run = (sf_stored_run){.id = id};
    return read_row(database, run, error) &&
           read_settings(database, id, "option", &run->options, error) &&
           read_settings(database, id, "varied", &run->varied, error) &&
           read_settings(database, id, "input", &run->inputs, error) &&
           read_settings(database, id, "note", &run->notes, error) &&
           read_models(database, run, error) && read_warnings(database, run, error);
}

bool sf_is_live(const sf_stored_run *run) {
    return strcmp(run->execution, "sim") != 0;
}

void sf_stored_run_free(sf_stored_run *run) {
    char *texts[] = {run->experiment, run->backend, run->execution, run->device,
                     run->gpu,        run->policy,  run->workload,  run->failure};
    for (size_t i = 0; i < SF_COUNT(texts); i++) free(texts[i]);
    sf_settings_free(&run->options);
    sf_settings_free(&run->varied);
    sf_settings_free(&run->inputs);
    sf_settings_free(&run->notes);
    for (int32_t i = 0; i < run->model_count; i++) free(run->models[i].name);
    free(run->models);
    sf_settings_free(&run->model_names);
    for (size_t i = 0; i < run->warning_count; i++) free(run->warnings[i]);
    free(run->warnings);
    *run = (sf_stored_run){0};
}

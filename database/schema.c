#include "database/schema.h"

#include "base/array.h"
#include "database/sql.h"

#include <stdio.h>

const char *const sf_run_tables[] = {"setting_rows", "model_rows", "profile_rows", "warning_rows",
                                     "job_rows",     "slice_rows", "kernel_rows",  "block_rows",
                                     "counter_rows", NULL};

const char *const sf_log_level_names[] = {"jobs", "slices", "kernels", "blocks"};

// Rows are stored in the order of their keys, so no table needs an index beside it. A row holds
// one time and durations from it, which take half the bytes; the views add them up.
static const char *const tables[] = {
    "CREATE TABLE experiment_rows(name TEXT PRIMARY KEY, latest INTEGER NOT NULL, key INTEGER)",

    "CREATE TABLE member_rows(experiment TEXT, run INTEGER, PRIMARY KEY(experiment, run))"
    " WITHOUT ROWID",

    // `digest` is a hash of the jobs' rows: it tells live runs of one identity apart.
    "CREATE TABLE run_rows(id INTEGER PRIMARY KEY, experiment TEXT NOT NULL,\n"
    " backend TEXT NOT NULL, execution TEXT NOT NULL, device TEXT NOT NULL, gpu TEXT,\n"
    " policy TEXT NOT NULL, workload TEXT NOT NULL, seed INTEGER, rate REAL, closed INTEGER,\n"
    " warmup INTEGER, log INTEGER, log_from_ns INTEGER, log_until_ns INTEGER, version TEXT,\n"
    " pairing INTEGER, identity INTEGER, digest INTEGER, trimmed_jobs INTEGER,\n"
    " finished INTEGER, failure TEXT, workload_text TEXT)",

    "CREATE INDEX runs_by_identity ON run_rows(identity)",

    // `kind` is option, varied or input.
    "CREATE TABLE setting_rows(run INTEGER, kind TEXT, position INTEGER, key TEXT, value TEXT,\n"
    " PRIMARY KEY(run, kind, position)) WITHOUT ROWID",

    "CREATE TABLE model_rows(run INTEGER, model INTEGER, name TEXT NOT NULL, alone_ns INTEGER,\n"
    " PRIMARY KEY(run, model)) WITHOUT ROWID",

    "CREATE TABLE profile_rows(run INTEGER, model INTEGER, profile INTEGER, name TEXT,\n"
    " recorded_on TEXT, content INTEGER, PRIMARY KEY(run, model, profile)) WITHOUT ROWID",

    // `content` is a hash of a profile's stages, which every run of that profile shares.
    "CREATE TABLE stage_rows(content INTEGER, stage INTEGER, kind INTEGER, name TEXT,\n"
    " duration_ns INTEGER, blocks INTEGER, threads INTEGER, registers INTEGER,\n"
    " shared_bytes INTEGER, block_ns INTEGER, direction INTEGER, bytes INTEGER,\n"
    " PRIMARY KEY(content, stage))",

    "CREATE TABLE warning_rows(run INTEGER, position INTEGER, message TEXT,\n"
    " PRIMARY KEY(run, position)) WITHOUT ROWID",

    "CREATE TABLE job_rows(run INTEGER, job INTEGER, model INTEGER, outcome INTEGER,\n"
    " steps INTEGER, arrival_ns INTEGER, latency_ns INTEGER, wait_ns INTEGER,\n"
    " replica_wait_ns INTEGER, later_steps_ns INTEGER, allowed_ns INTEGER, source_row INTEGER,\n"
    " PRIMARY KEY(run, job)) WITHOUT ROWID",

    "CREATE TABLE slice_rows(run INTEGER, job INTEGER, step INTEGER, first_stage INTEGER,\n"
    " stages INTEGER, profile INTEGER, stream INTEGER, priority INTEGER, dispatch_ns INTEGER,\n"
    " duration_ns INTEGER, PRIMARY KEY(run, job, step, first_stage)) WITHOUT ROWID",

    "CREATE TABLE kernel_rows(run INTEGER, job INTEGER, step INTEGER, stage INTEGER,\n"
    " start_ns INTEGER, duration_ns INTEGER, PRIMARY KEY(run, job, step, stage)) WITHOUT ROWID",

    "CREATE TABLE block_rows(run INTEGER, job INTEGER, step INTEGER, stage INTEGER,\n"
    " block INTEGER, sm INTEGER, start_ns INTEGER, duration_ns INTEGER,\n"
    " PRIMARY KEY(run, job, step, stage, block)) WITHOUT ROWID",

    "CREATE TABLE counter_rows(run INTEGER, position INTEGER, name TEXT, time_ns INTEGER,\n"
    " value REAL, PRIMARY KEY(run, position)) WITHOUT ROWID",
};

#define SETTINGS(kind) \
    " (SELECT json_group_object(key, value) FROM setting_rows WHERE run = id AND kind = '" kind "')"

// clang-format off
#define RUN_VIEW_COLUMNS                                                                        \
    "id, experiment, backend, execution, device, gpu, policy, seed, rate, closed, warmup,\n"    \
    " CASE log WHEN 0 THEN 'jobs' WHEN 1 THEN 'slices' WHEN 2 THEN 'kernels' ELSE 'blocks' END" \
    " AS log,\n log_from_ns, log_until_ns, trimmed_jobs, workload, workload_text,\n"            \
    SETTINGS("option") " AS options,\n"                                                         \
    SETTINGS("varied") " AS varied,\n"                                                          \
    SETTINGS("input") " AS inputs,\n"                                                           \
    " version, printf('%016x', pairing) AS pairing, printf('%016x', identity) AS identity"
// clang-format on

#define FINISHED " run IN (SELECT id FROM run_rows WHERE finished)"

static const char *const views[] = {
    "CREATE VIEW runs AS SELECT " RUN_VIEW_COLUMNS " FROM run_rows WHERE finished",

    "CREATE VIEW partial_runs AS SELECT " RUN_VIEW_COLUMNS
    ", failure FROM run_rows WHERE NOT finished",

    "CREATE VIEW experiments AS SELECT experiment, run FROM member_rows WHERE" FINISHED,

    "CREATE VIEW options AS SELECT run, key, value FROM setting_rows\n"
    " WHERE kind = 'option' AND" FINISHED,

    "CREATE VIEW models AS SELECT run, name AS model, alone_ns FROM model_rows WHERE" FINISHED,

    "CREATE VIEW stages AS SELECT run, m.name AS model, profile, p.name AS profile_name, stage,\n"
    " CASE kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'copy' ELSE 'memset' END AS kind,\n"
    " s.name AS name, duration_ns, blocks, threads, registers, shared_bytes, block_ns, bytes\n"
    " FROM model_rows m JOIN profile_rows p USING(run, model) JOIN stage_rows s USING(content)\n"
    " WHERE" FINISHED,

    "CREATE VIEW warnings AS SELECT run, message FROM warning_rows WHERE" FINISHED,

    // CROSS JOIN fixes the order of the loops, and with it that of the rows.
    "CREATE VIEW jobs AS SELECT run, job, name AS model,\n"
    " CASE outcome WHEN 0 THEN 'done' WHEN 1 THEN 'dropped' WHEN 2 THEN 'rejected'\n"
    "  ELSE 'failed' END AS outcome,\n"
    " steps, arrival_ns, arrival_ns + wait_ns AS start_ns,\n"
    " arrival_ns + latency_ns - later_steps_ns AS first_step_ns,\n"
    " arrival_ns + latency_ns AS finish_ns, arrival_ns + allowed_ns AS deadline_ns, source_row,\n"
    " replica_wait_ns FROM job_rows CROSS JOIN model_rows USING(run, model) WHERE" FINISHED,

    "CREATE VIEW slices AS SELECT run, job, step, first_stage, stages, stream, priority,\n"
    " dispatch_ns, dispatch_ns + duration_ns AS finish_ns, profile FROM slice_rows\n"
    " WHERE" FINISHED,

    "CREATE VIEW kernels AS SELECT run, job, step, stage, start_ns,\n"
    " start_ns + duration_ns AS end_ns FROM kernel_rows WHERE" FINISHED,

    "CREATE VIEW blocks AS SELECT run, job, step, stage, block, sm, start_ns,\n"
    " start_ns + duration_ns AS end_ns FROM block_rows WHERE" FINISHED,

    "CREATE VIEW counters AS SELECT run, name, time_ns, value FROM counter_rows WHERE" FINISHED,
};

static bool run_all(sf_database *database, const char *const *sql, size_t count, sf_error *error) {
    for (size_t i = 0; i < count; i++)
        if (!sf_sql_run(database, sql[i], NULL, error)) return false;
    return true;
}

bool sf_schema_create(sf_database *database, sf_error *error) {
    char application[64], format[64];
    snprintf(application, sizeof application, "PRAGMA application_id=%d", SF_DATABASE_APPLICATION);
    snprintf(format, sizeof format, "PRAGMA user_version=%d", SF_DATABASE_FORMAT);
    return run_all(database, tables, SF_COUNT(tables), error) &&
           run_all(database, views, SF_COUNT(views), error) &&
           sf_sql_run(database, application, NULL, error) &&
           sf_sql_run(database, format, NULL, error);
}

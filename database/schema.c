// The tables, each as its first format made it, and the columns that they have gained since.
#include "database/schema.h"

// Rows are stored in the order of their keys, so no table needs an index beside it. A row holds
// one time and durations from it, which take half the bytes; the views add them up.
const sf_schema_table sf_schema_tables[] = {
    {1, "experiment_rows", SF_OF_FILE,
     "name TEXT PRIMARY KEY, latest INTEGER NOT NULL, key INTEGER", .has_rowid = true},

    {1, "member_rows", SF_OF_FILE, "experiment TEXT, run INTEGER", "experiment, run"},

    // `digest` is a hash of the jobs' rows: it tells live runs of one identity apart.
    {1, "run_rows", SF_OF_FILE,
     "id INTEGER PRIMARY KEY, experiment TEXT NOT NULL, backend TEXT NOT NULL,\n"
     " execution TEXT NOT NULL, device TEXT NOT NULL, gpu TEXT, policy TEXT NOT NULL,\n"
     " workload TEXT NOT NULL, seed INTEGER, rate REAL, closed INTEGER, warmup INTEGER,\n"
     " log INTEGER, log_from_ns INTEGER, log_until_ns INTEGER, version TEXT, pairing INTEGER,\n"
     " identity INTEGER, digest INTEGER, trimmed_jobs INTEGER, finished INTEGER, failure TEXT,\n"
     " workload_text TEXT",
     .has_rowid = true},

    // `kind` is option, varied, input or note.
    {1, "setting_rows", SF_OF_RUN, "run INTEGER, kind TEXT, position INTEGER, key TEXT, value TEXT",
     "run, kind, position"},

    {1, "model_rows", SF_OF_RUN, "run INTEGER, model INTEGER, name TEXT NOT NULL, alone_ns INTEGER",
     "run, model"},

    {1, "profile_rows", SF_OF_RUN,
     "run INTEGER, model INTEGER, profile INTEGER, name TEXT, recorded_on TEXT,\n"
     " content INTEGER",
     "run, model, profile"},

    // `content` is a hash of a profile's stages, which every run of that profile shares.
    {1, "stage_rows", SF_OF_FILE,
     "content INTEGER, stage INTEGER, kind INTEGER, name TEXT, duration_ns INTEGER,\n"
     " blocks INTEGER, threads INTEGER, registers INTEGER, shared_bytes INTEGER,\n"
     " block_ns INTEGER, direction INTEGER, bytes INTEGER",
     "content, stage", .has_rowid = true},

    {1, "warning_rows", SF_OF_RUN, "run INTEGER, position INTEGER, message TEXT", "run, position"},

    {1, "job_rows", SF_OF_RUN,
     "run INTEGER, job INTEGER, model INTEGER, outcome INTEGER, steps INTEGER,\n"
     " arrival_ns INTEGER, latency_ns INTEGER, wait_ns INTEGER, replica_wait_ns INTEGER,\n"
     " later_steps_ns INTEGER, allowed_ns INTEGER, source_row INTEGER",
     "run, job"},

    {1, "slice_rows", SF_OF_RUN,
     "run INTEGER, job INTEGER, step INTEGER, first_stage INTEGER, stages INTEGER,\n"
     " profile INTEGER, stream INTEGER, priority INTEGER, dispatch_ns INTEGER,\n"
     " duration_ns INTEGER",
     "run, job, step, first_stage"},

    {1, "kernel_rows", SF_OF_RUN,
     "run INTEGER, job INTEGER, step INTEGER, stage INTEGER, start_ns INTEGER,\n"
     " duration_ns INTEGER",
     "run, job, step, stage"},

    {1, "block_rows", SF_OF_RUN,
     "run INTEGER, job INTEGER, step INTEGER, stage INTEGER, block INTEGER, sm INTEGER,\n"
     " start_ns INTEGER, duration_ns INTEGER",
     "run, job, step, stage, block"},

    {1, "counter_rows", SF_OF_RUN,
     "run INTEGER, position INTEGER, name TEXT, time_ns INTEGER, value REAL", "run, position"},

    {2, "partition_rows", SF_OF_RUN,
     "run INTEGER, partition INTEGER, name TEXT, first_sm INTEGER, sms INTEGER", "run, partition"},

    {2, "step_rows", SF_OF_RUN,
     "run INTEGER, batch INTEGER, model INTEGER, jobs INTEGER, start_ns INTEGER,\n"
     " duration_ns INTEGER, prefill_tokens INTEGER, prefill_context INTEGER, decodes INTEGER,\n"
     " decode_context INTEGER, kv_tokens INTEGER, gaps INTEGER, gap_ns INTEGER, sm_ns INTEGER,\n"
     " gpu_index INTEGER",
     "run, batch"},

    {2, "stall_rows", SF_OF_RUN,
     "run INTEGER, job INTEGER, time_ns INTEGER, model INTEGER, gap_ns INTEGER",
     "run, job, time_ns"},

    {2, "objective_rows", SF_OF_EXPERIMENT, "experiment TEXT, position INTEGER, objective TEXT",
     "experiment, position"},

    {2, "capacity_rows", SF_OF_EXPERIMENT,
     "experiment TEXT, position INTEGER, backend TEXT, policy TEXT, varied TEXT, rate REAL,\n"
     " low REAL, high REAL, limited_by TEXT",
     "experiment, position"},

    {2, "plan_rows", SF_OF_EXPERIMENT,
     "experiment TEXT, gpus INTEGER, policy TEXT, findings TEXT, workload_text TEXT", "experiment"},

    {0},
};

// `batch_lag` is the job's number less its batch's, which is small.
// clang-format off
const sf_schema_column sf_schema_columns[] = {
    {2, "job_rows", "batch_lag", "INTEGER"},
    {2, "job_rows", "batch_jobs", "INTEGER"},
    {2, "job_rows", "batch_size", "INTEGER"},
    {2, "job_rows", "sm_ns", "INTEGER"},
    {2, "job_rows", "prompt_tokens", "INTEGER"},
    {2, "job_rows", "cached_tokens", "INTEGER"},
    {2, "job_rows", "preemptions", "INTEGER"},
    {2, "job_rows", "gpu_index", "INTEGER"},
    {2, "counter_rows", "gpu_index", "INTEGER"},
    {2, "slice_rows", "batch_lag", "INTEGER"},
    {2, "slice_rows", "partition", "INTEGER"},
    {2, "profile_rows", "batch_size", "INTEGER"},
    {2, "profile_rows", "assumed_grids", "INTEGER"},
    {2, "stage_rows", "confined", "TEXT"}, // JSON
    {0},
};
// clang-format on

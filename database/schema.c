// The tables, each as its first format made it, and the columns that they have gained since.
#include "database/schema.h"

// Rows are stored in the order of their keys, so no table needs an index beside it. A row holds
// one time and durations from it, which take half the bytes; the views add them up.
const sf_schema_table sf_schema_tables[] = {
    {1, "experiment_rows", SF_OF_FILE,
     "(name TEXT PRIMARY KEY, latest INTEGER NOT NULL, key INTEGER)"},

    {1, "member_rows", SF_OF_FILE,
     "(experiment TEXT, run INTEGER, PRIMARY KEY(experiment, run))"
     " WITHOUT ROWID"},

    // `digest` is a hash of the jobs' rows: it tells live runs of one identity apart.
    {1, "run_rows", SF_OF_FILE,
     "(id INTEGER PRIMARY KEY, experiment TEXT NOT NULL,\n"
     " backend TEXT NOT NULL, execution TEXT NOT NULL, device TEXT NOT NULL, gpu TEXT,\n"
     " policy TEXT NOT NULL, workload TEXT NOT NULL, seed INTEGER, rate REAL, closed INTEGER,\n"
     " warmup INTEGER, log INTEGER, log_from_ns INTEGER, log_until_ns INTEGER, version TEXT,\n"
     " pairing INTEGER, identity INTEGER, digest INTEGER, trimmed_jobs INTEGER,\n"
     " finished INTEGER, failure TEXT, workload_text TEXT)"},

    // `kind` is option, varied, input or note.
    {1, "setting_rows", SF_OF_RUN,
     "(run INTEGER, kind TEXT, position INTEGER, key TEXT, value TEXT,\n"
     " PRIMARY KEY(run, kind, position)) WITHOUT ROWID"},

    {1, "model_rows", SF_OF_RUN,
     "(run INTEGER, model INTEGER, name TEXT NOT NULL, alone_ns INTEGER,\n"
     " PRIMARY KEY(run, model)) WITHOUT ROWID"},

    {1, "profile_rows", SF_OF_RUN,
     "(run INTEGER, model INTEGER, profile INTEGER, name TEXT,\n"
     " recorded_on TEXT, content INTEGER, PRIMARY KEY(run, model, profile)) WITHOUT ROWID"},

    // `content` is a hash of a profile's stages, which every run of that profile shares.
    {1, "stage_rows", SF_OF_FILE,
     "(content INTEGER, stage INTEGER, kind INTEGER, name TEXT,\n"
     " duration_ns INTEGER, blocks INTEGER, threads INTEGER, registers INTEGER,\n"
     " shared_bytes INTEGER, block_ns INTEGER, direction INTEGER, bytes INTEGER,\n"
     " PRIMARY KEY(content, stage))"},

    {1, "warning_rows", SF_OF_RUN,
     "(run INTEGER, position INTEGER, message TEXT,\n"
     " PRIMARY KEY(run, position)) WITHOUT ROWID"},

    {1, "job_rows", SF_OF_RUN,
     "(run INTEGER, job INTEGER, model INTEGER, outcome INTEGER,\n"
     " steps INTEGER, arrival_ns INTEGER, latency_ns INTEGER, wait_ns INTEGER,\n"
     " replica_wait_ns INTEGER, later_steps_ns INTEGER, allowed_ns INTEGER, source_row INTEGER,\n"
     " PRIMARY KEY(run, job)) WITHOUT ROWID"},

    {1, "slice_rows", SF_OF_RUN,
     "(run INTEGER, job INTEGER, step INTEGER, first_stage INTEGER,\n"
     " stages INTEGER, profile INTEGER, stream INTEGER, priority INTEGER, dispatch_ns INTEGER,\n"
     " duration_ns INTEGER, PRIMARY KEY(run, job, step, first_stage)) WITHOUT ROWID"},

    {1, "kernel_rows", SF_OF_RUN,
     "(run INTEGER, job INTEGER, step INTEGER, stage INTEGER,\n"
     " start_ns INTEGER, duration_ns INTEGER, PRIMARY KEY(run, job, step, stage)) WITHOUT ROWID"},

    {1, "block_rows", SF_OF_RUN,
     "(run INTEGER, job INTEGER, step INTEGER, stage INTEGER,\n"
     " block INTEGER, sm INTEGER, start_ns INTEGER, duration_ns INTEGER,\n"
     " PRIMARY KEY(run, job, step, stage, block)) WITHOUT ROWID"},

    {1, "counter_rows", SF_OF_RUN,
     "(run INTEGER, position INTEGER, name TEXT, time_ns INTEGER,\n"
     " value REAL, PRIMARY KEY(run, position)) WITHOUT ROWID"},

    {2, "partition_rows", SF_OF_RUN,
     "(run INTEGER, partition INTEGER, name TEXT, first_sm INTEGER, sms INTEGER,\n"
     " PRIMARY KEY(run, partition)) WITHOUT ROWID"},

    {2, "step_rows", SF_OF_RUN,
     "(run INTEGER, batch INTEGER, model INTEGER, jobs INTEGER, start_ns INTEGER,\n"
     " duration_ns INTEGER, prefill_tokens INTEGER, prefill_context INTEGER, decodes INTEGER,\n"
     " decode_context INTEGER, kv_tokens INTEGER, gaps INTEGER, gap_ns INTEGER, sm_ns INTEGER,\n"
     " PRIMARY KEY(run, batch)) WITHOUT ROWID"},

    {2, "stall_rows", SF_OF_RUN,
     "(run INTEGER, job INTEGER, time_ns INTEGER, model INTEGER, gap_ns INTEGER,\n"
     " PRIMARY KEY(run, job, time_ns)) WITHOUT ROWID"},

    {2, "objective_rows", SF_OF_EXPERIMENT,
     "(experiment TEXT, position INTEGER, objective TEXT, PRIMARY KEY(experiment, position))\n"
     " WITHOUT ROWID"},

    {2, "capacity_rows", SF_OF_EXPERIMENT,
     "(experiment TEXT, position INTEGER, backend TEXT, policy TEXT, varied TEXT, rate REAL,\n"
     " low REAL, high REAL, limited_by TEXT, PRIMARY KEY(experiment, position)) WITHOUT ROWID"},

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
    {2, "slice_rows", "batch_lag", "INTEGER"},
    {2, "slice_rows", "partition", "INTEGER"},
    {2, "profile_rows", "batch_size", "INTEGER"},
    {2, "stage_rows", "confined", "TEXT"}, // JSON
    {0},
};
// clang-format on

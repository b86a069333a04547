// The public views, which docs/database.md describes. A view only gains columns, at its end.
#include "database/schema.h"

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

const sf_schema_view sf_schema_views[] = {
    {1, "runs", "SELECT " RUN_VIEW_COLUMNS " FROM run_rows WHERE finished"},

    {1, "partial_runs", "SELECT " RUN_VIEW_COLUMNS ", failure FROM run_rows WHERE NOT finished"},

    {1, "experiments", "SELECT experiment, run FROM member_rows WHERE" FINISHED},

    {1, "options",
     "SELECT run, key, value FROM setting_rows\n"
     " WHERE kind = 'option' AND" FINISHED},

    {1, "models", "SELECT run, name AS model, alone_ns FROM model_rows WHERE" FINISHED},

    {1, "stages",
     "SELECT run, m.name AS model, profile, p.name AS profile_name, stage,\n"
     " CASE kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'copy' ELSE 'memset' END AS kind,\n"
     " s.name AS name, duration_ns, blocks, threads, registers, shared_bytes, block_ns, bytes,\n"
     " batch_size, confined"
     " FROM model_rows m JOIN profile_rows p USING(run, model) JOIN stage_rows s USING(content)\n"
     " WHERE" FINISHED},

    {1, "warnings", "SELECT run, message FROM warning_rows WHERE" FINISHED},

    // CROSS JOIN fixes the order of the loops, and with it that of the rows.
    {1, "jobs",
     "SELECT run, job, name AS model,\n"
     " CASE outcome WHEN 0 THEN 'done' WHEN 1 THEN 'dropped' WHEN 2 THEN 'rejected'\n"
     "  ELSE 'failed' END AS outcome,\n"
     " steps, arrival_ns, arrival_ns + wait_ns AS start_ns,\n"
     " arrival_ns + latency_ns - later_steps_ns AS first_step_ns,\n"
     " arrival_ns + latency_ns AS finish_ns, arrival_ns + allowed_ns AS deadline_ns, source_row,\n"
     " replica_wait_ns, job - batch_lag AS batch, batch_jobs, batch_size, sm_ns,\n"
     " coalesce(gpu_index, 0) AS gpu_index, prompt_tokens, cached_tokens, preemptions\n"
     " FROM job_rows CROSS JOIN model_rows USING(run, model) WHERE" FINISHED},

    {1, "slices",
     "SELECT run, job, step, first_stage, stages, stream, priority,\n"
     " dispatch_ns, dispatch_ns + duration_ns AS finish_ns, profile,\n"
     " job - batch_lag AS batch, nullif(partition, 0) AS partition FROM slice_rows WHERE" FINISHED},

    {1, "kernels",
     "SELECT run, job, step, stage, start_ns,\n"
     " start_ns + duration_ns AS end_ns FROM kernel_rows WHERE" FINISHED},

    {1, "blocks",
     "SELECT run, job, step, stage, block, sm, start_ns,\n"
     " start_ns + duration_ns AS end_ns FROM block_rows WHERE" FINISHED},

    {1, "counters",
     "SELECT run, name, time_ns, value, coalesce(gpu_index, 0) AS gpu_index\n"
     " FROM counter_rows WHERE" FINISHED},

    {2, "batches",
     "SELECT run, batch, model, batch_jobs AS jobs, batch_size AS size, start_ns,\n"
     " max(finish_ns) AS finish_ns, sum(sm_ns) AS sm_ns, gpu_index FROM jobs\n"
     " WHERE batch IS NOT NULL GROUP BY run, batch\n"
     " UNION ALL SELECT run, batch, model, jobs, jobs, start_ns, finish_ns, sm_ns, gpu_index\n"
     " FROM token_steps"},

    {2, "token_steps",
     "SELECT run, batch, name AS model, jobs, start_ns, start_ns + duration_ns AS finish_ns,\n"
     " prefill_tokens, prefill_context, decodes, decode_context, kv_tokens, sm_ns,\n"
     " coalesce(gpu_index, 0) AS gpu_index\n"
     " FROM step_rows CROSS JOIN model_rows USING(run, model) WHERE" FINISHED},

    {2, "token_gaps",
     "SELECT run, name AS model, time_ns, gap_ns, tokens, job FROM\n"
     " (SELECT run, model, start_ns + duration_ns AS time_ns, gap_ns, gaps AS tokens, NULL AS job\n"
     "  FROM step_rows WHERE gaps > 0\n"
     "  UNION ALL SELECT run, model, time_ns, gap_ns, 1, job FROM stall_rows)\n"
     " CROSS JOIN model_rows USING(run, model) WHERE" FINISHED},

    {2, "partitions",
     "SELECT run, partition, name, first_sm, sms FROM partition_rows WHERE" FINISHED},

    {2, "notes", "SELECT run, key, value FROM setting_rows WHERE kind = 'note' AND" FINISHED},

    {2, "objectives", "SELECT experiment, objective FROM objective_rows"},

    {2, "capacities",
     "SELECT experiment, backend, policy, varied, rate, low, high, limited_by\n"
     " FROM capacity_rows"},

    {2, "plans", "SELECT experiment, gpus, policy, findings, workload_text FROM plan_rows"},

    {0},
};

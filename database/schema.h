// The tables and views of a run database. docs/database.md describes the views, which are public.
#ifndef SF_DATABASE_SCHEMA_H
#define SF_DATABASE_SCHEMA_H

#include "database/database.h"

// Within a transaction, on an empty database.
bool sf_schema_create(sf_database *database, sf_error *error);

// The columns of run_rows after `id`.
#define SF_RUN_COLUMNS                                                                     \
    "experiment, backend, execution, device, gpu, policy, workload, workload_text, seed, " \
    "rate, closed, warmup, log, log_from_ns, log_until_ns, version, pairing, identity, "   \
    "digest, trimmed_jobs, finished, failure"

// The tables whose first column is `run`, apart from member_rows. NULL ends the list.
extern const char *const sf_run_tables[];

// By sf_log_level, as --log spells them.
extern const char *const sf_log_level_names[4];

#endif

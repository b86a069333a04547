// Holds a run to a size, by deleting its oldest jobs. Their pages are used again.
#ifndef SF_DATABASE_TRIM_H
#define SF_DATABASE_TRIM_H

#include "database/database.h"

// The bytes of the pages that hold rows.
bool sf_used_bytes(sf_database *database, int64_t *bytes, sf_error *error);

// Within a transaction, deletes the oldest eighth of the run's jobs and counters, time and again,
// until the database uses at most `max_bytes` or none is left.
bool sf_trim_run(sf_database *database, int64_t run, int64_t max_bytes, sf_error *error);

#endif

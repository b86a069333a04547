// Stores what describes a run, before its first event.
#ifndef SF_DATABASE_HEADER_H
#define SF_DATABASE_HEADER_H

#include "database/database.h"
#include "database/run_log.h"

// Adds a partial run, in one transaction, and gives its id.
bool sf_header_write(sf_database *database, const sf_run_header *header, int64_t *run,
                     sf_error *error);

#endif

// Makes a database of an older format look like one of today's.
#ifndef SF_DATABASE_UPGRADE_H
#define SF_DATABASE_UPGRADE_H

#include "database/database.h"

// Changes the file, within a transaction, and rewrites no row. An empty file has format 0.
bool sf_upgrade_file(sf_database *database, int format, sf_error *error);

// Changes only what this connection sees: the missing tables are empty, and the missing columns
// NULL.
bool sf_upgrade_connection(sf_database *database, int format, sf_error *error);

#endif

// A private copy of a database and its journal. SQLite must write to recover what a killed writer
// left, and a reader may not write to the original: its writer may be alive on another machine.
#ifndef SF_DATABASE_SNAPSHOT_H
#define SF_DATABASE_SNAPSHOT_H

#include "base/error.h"

#include <stdint.h>

// Copies into $TMPDIR, again and again for `patience_ns` if the files change meanwhile. Gives the
// copy's path.
char *sf_snapshot_take(const char *path, int64_t patience_ns, sf_error *error);

// Deletes the copy, which its open connections can still read, and frees its path. Takes NULL.
void sf_snapshot_discard(char *copy);

#endif

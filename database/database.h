// A run database. Any number of processes may read and write one at once. A handle serves one
// thread, and a forked child must neither use it nor open the same file while its parent has it.
#ifndef SF_DATABASE_DATABASE_H
#define SF_DATABASE_DATABASE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { SF_DATABASE_FORMAT = 2, SF_DATABASE_APPLICATION = 0x536f6672 }; // "Sofr"

typedef enum sf_database_mode {
    SF_DATABASE_READ,    // changes neither the file nor its folder
    SF_DATABASE_WRITE,   // creates or upgrades the file if need be
    SF_DATABASE_SCRATCH, // the same, for a file that no other process opens and that is copied
                         // afterwards: it does not wait for the disk
} sf_database_mode;

typedef struct sf_database sf_database;

// Refuses a foreign, newer or corrupt file, and leaves it as it is. Every call waits for another
// process's lock for $SOFRITO_LOCK_WAIT, which is 30s by default.
sf_database *sf_database_open(const char *path, sf_database_mode mode, sf_error *error);

const char *sf_database_path(const sf_database *database);

void sf_database_close(sf_database *database);

// Makes an experiment the latest, and returns its name, which the caller frees. Without a `name`
// it takes the next number, unless `key` is not 0 and an earlier experiment began with the same
// key: so a sweep that passes a hash of its plan resumes under its old number.
char *sf_experiment_begin(sf_database *database, const char *name, uint64_t key, sf_error *error);

// Counts a run of an earlier experiment as part of this one too. Safe to repeat.
bool sf_experiment_include(sf_database *database, const char *experiment, int64_t run,
                           sf_error *error);

// Gives the first finished run with this identity, or 0.
bool sf_database_find(sf_database *database, uint64_t identity, int64_t *run, sf_error *error);

// Says why a partial run ended, where its own process could not.
bool sf_database_set_failure(sf_database *database, int64_t run, const char *failure,
                             sf_error *error);

typedef struct sf_copy_result {
    int64_t copied;
    int64_t present;  // left out, because the target has them
    int64_t partial;  // left out, because they are partial
    int64_t last_run; // the target's id for the last run that was copied or present, or 0
} sf_copy_result;

// Appends the runs of the database at `source`, in order, each in one transaction and under its
// own experiment's name. Safe to repeat.
bool sf_database_copy(sf_database *target, const char *source, bool with_partial,
                      sf_copy_result *result, sf_error *error);

// SQLite attaches ten files at most.
enum { SF_MOST_COPIED_TOGETHER = 10 };

// The same for the finished runs of several other databases, in one transaction, so that the disk
// is waited for once. There is a result for each source.
bool sf_database_copy_together(sf_database *target, char *const *sources, size_t count,
                               sf_copy_result *results, sf_error *error);

// Lets this connection's SQL read the database at `path` as `name`, in the format that it has.
bool sf_database_attach(sf_database *database, const char *path, const char *name, sf_error *error);

#endif

#include "testbed/sweep/scratch.h"

#include "base/array.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Waits a little, since a killed sweep's workers hold the lock until they are gone too.
// A file system that has no locks counts as free.
static bool lock_folder(int folder) {
    for (int tries = 0; tries < 300; tries++) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
        usleep(10000);
    }
    return false;
}

// The lock's last holder may have removed the folder on its way out.
static bool was_removed(int folder) {
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_nlink == 0;
}

static bool enter(sf_scratch_folder *scratch, const char *database, sf_error *error) {
    for (;;) {
        bool exists = mkdir(scratch->folder, 0777) == 0 || errno == EEXIST;
        scratch->lock = exists ? open(scratch->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (scratch->lock < 0)
            return sf_fail(error, "%s: %s; choose a --db in a folder that you can write to",
                           scratch->folder, strerror(errno));
        bool locked = lock_folder(scratch->lock);
        if (locked && !was_removed(scratch->lock)) return true;
        close(scratch->lock);
        if (!locked)
            return sf_fail(error, "%s: another process is making the same runs; wait for it to end",
                           database);
    }
}

bool sf_scratch_open(sf_scratch_folder *scratch, const char *database, uint64_t key,
                     sf_error *error) {
    scratch->folder = sf_format("%s.parts-%016" PRIx64, database, key);
    if (!scratch->folder) return sf_no_memory(error);
    if (enter(scratch, database, error)) return true;
    free(scratch->folder);
    scratch->folder = NULL;
    return false;
}

char *sf_scratch_path(const sf_scratch_folder *scratch, uint64_t run) {
    return sf_format("%s/%016" PRIx64 ".db", scratch->folder, run);
}

void sf_scratch_remove(const char *path) {
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    for (size_t i = 0; i < SF_COUNT(suffixes); i++) {
        char file[PATH_MAX];
        if (snprintf(file, sizeof file, "%s%s", path, suffixes[i]) < PATH_MAX) unlink(file);
    }
}

void sf_scratch_close(sf_scratch_folder *scratch) {
    if (!scratch->folder) return;
    rmdir(scratch->folder);
    close(scratch->lock);
    free(scratch->folder);
    scratch->folder = NULL;
}

// The folder DATABASE.parts-KEY, where each run of a sweep is logged before it is copied.
// If the sweep is killed the folder stays, and the same sweep takes up what it holds.
#ifndef SF_TESTBED_SWEEP_SCRATCH_H
#define SF_TESTBED_SWEEP_SCRATCH_H

#include "base/error.h"

#include <stdint.h>

typedef struct sf_scratch_folder {
    char *folder;
    int lock;
} sf_scratch_folder;

// Fails while another process has the same folder open.
bool sf_scratch_open(sf_scratch_folder *scratch, const char *database, uint64_t key,
                     sf_error *error);

// The caller frees it. NULL if memory runs out.
char *sf_scratch_path(const sf_scratch_folder *scratch, uint64_t run);

// Removes a database, if it is there, with its journals.
void sf_scratch_remove(const char *path);

// Removes the folder if it is empty.
void sf_scratch_close(sf_scratch_folder *scratch);

#endif

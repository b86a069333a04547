// The folder DATABASE.parts-KEY, where each run of a sweep is logged before it is copied.
// If the sweep is killed the folder stays, and the same sweep takes up what it holds.
#ifndef SF_TESTBED_SWEEP_SCRATCH_H
#define SF_TESTBED_SWEEP_SCRATCH_H

#include "base/error.h"

#include <stdint.h>

typedef struct sf_parts {
    char *folder;
    int lock;
} sf_parts;

// Fails while another process has the same folder open.
bool sf_parts_open(sf_parts *parts, const char *database, uint64_t key, sf_error *error);

// The caller frees it. NULL if memory runs out.
char *sf_part_path(const sf_parts *parts, uint64_t part);

// Removes a database, if it is there, with its journals.
void sf_part_remove(const char *path);

// Removes the folder if it is empty.
void sf_parts_close(sf_parts *parts);

#endif

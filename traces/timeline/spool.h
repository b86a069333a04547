// An array that takes little memory however long it grows. Past SF_SPOOL_MEMORY_BYTES it moves to a
// nameless file in $TMPDIR, or /var/tmp, of which only the parts in recent use stay in memory. So
// it is quick to pass through, and slow to read at random. Start from {0}.
#ifndef SF_TRACES_TIMELINE_SPOOL_H
#define SF_TRACES_TIMELINE_SPOOL_H

#include "base/error.h"

#include <stddef.h>
#include <string.h>

enum {
    SF_SPOOL_MEMORY_BYTES = 16 << 20,
    SF_SPOOL_PART_BYTES = 64 << 10, // what Linux maps at one page fault
};

typedef struct sf_spool_file {
    int descriptor;
    size_t parts_in_use;
    bool in_use[]; // by part
} sf_spool_file;

typedef struct sf_spool {
    char *bytes;
    size_t capacity;
    sf_spool_file *file; // NULL while it is all in memory
} sf_spool;

// Makes room for `bytes` in all. What is new is zero. It may move the items.
bool sf_spool_reserve(sf_spool *spool, size_t bytes, sf_error *error);

void sf_spool_free(sf_spool *spool);

// For sf_spool_at.
void sf_spool_use(const sf_spool *spool, size_t first_part, size_t last_part);

// Valid until the spool grows, though memory is only bounded if each use comes through here.
static inline void *sf_spool_at(const sf_spool *spool, size_t offset, size_t bytes) {
    size_t first = offset / SF_SPOOL_PART_BYTES, last = (offset + bytes - 1) / SF_SPOOL_PART_BYTES;
    if (spool->file && (first != last || !spool->file->in_use[first]))
        sf_spool_use(spool, first, last);
    return spool->bytes + offset;
}

#define SF_SPOOL_ITEM(spool, type, index) \
    ((type *)sf_spool_at(spool, (size_t)(index) * sizeof(type), sizeof(type)))

// Adds an item after the first `count`, and counts it.
static inline bool sf_spool_append(sf_spool *spool, size_t *count, const void *item, size_t size,
                                   sf_error *error) {
    if (!sf_spool_reserve(spool, (*count + 1) * size, error)) return false;
    memcpy(sf_spool_at(spool, (*count)++ * size, size), item, size);
    return true;
}

typedef int sf_order(const void *left, const void *right);

bool sf_spool_is_sorted(const sf_spool *spool, size_t count, size_t size, sf_order *order);

// As qsort, but by merging, which only passes through the items. It may move them.
bool sf_spool_sort(sf_spool *spool, size_t count, size_t size, sf_order *order, sf_error *error);

#endif

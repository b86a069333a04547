// Hands out the numbers 0, 1, 2... for streams, replicas and tickets, the most recently freed
// first.
#ifndef SF_POLICIES_CORE_NUMBERS_H
#define SF_POLICIES_CORE_NUMBERS_H

#include "base/array.h"

// Start from {0}; free `freed` at the end.
typedef struct sf_numbers {
    int32_t *freed;
    size_t freed_count, capacity;
    int32_t issued; // every number below this has been in use
} sf_numbers;

// False if memory runs out.
static inline bool sf_numbers_take(sf_numbers *pool, int32_t *number) {
    if (pool->freed_count > 0) {
        *number = pool->freed[--pool->freed_count];
        return true;
    }
    if (pool->issued == INT32_MAX || !SF_RESERVE(pool->freed, pool->capacity, pool->issued + 1))
        return false;
    *number = pool->issued++;
    return true;
}

static inline void sf_numbers_give(sf_numbers *pool, int32_t number) {
    pool->freed[pool->freed_count++] = number;
}

#endif

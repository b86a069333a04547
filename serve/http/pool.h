// The memory of HTTP jobs' buffers. Pinning and unpinning hold up the GPU's launches, so it is one
// block that is pinned once, from which requests borrow. Any thread may call.
#ifndef SF_SERVE_HTTP_POOL_H
#define SF_SERVE_HTTP_POOL_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

// It stays put while it is lent.
typedef struct sf_loan {
    char *memory;
    int64_t bytes;
    struct sf_loan *next; // by address
} sf_loan;

typedef struct sf_pool {
    char *memory;
    int64_t bytes;
    bool pinned;
    pthread_mutex_t lock;
    sf_loan *loans;
    _Atomic int64_t lent_bytes;
} sf_pool;

// Close it after a failure too.
bool sf_pool_open(sf_pool *pool, int64_t bytes, bool pin, sf_error *error);

// False if there is no room now. Loans are aligned as well as all of their sizes are.
bool sf_pool_borrow(sf_pool *pool, int64_t bytes, sf_loan *loan);

void sf_pool_give_back(sf_pool *pool, sf_loan *loan);

// Takes a pool that is all zeros too.
void sf_pool_close(sf_pool *pool);

#endif

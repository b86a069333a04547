// A token model's KV cache: a pool of blocks, with a prefix cache.
//
// Blocks are alike, and only counted, until they are full and given a name: a hash of all the
// tokens up to their end. Jobs share named blocks. One that no job holds stays in the cache until
// its room is needed, the longest unused first.
#ifndef SF_POLICIES_CORE_KV_POOL_H
#define SF_POLICIES_CORE_KV_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct sf_kv_block {
    uint64_t name;
    int64_t holders;
    struct sf_kv_block *next;     // in its bucket
    TAILQ_ENTRY(sf_kv_block) age; // while it has no holder
} sf_kv_block;

// It must not move.
typedef struct sf_kv_pool {
    int64_t blocks;
    int64_t empty, cached; // of those that no job holds: the unnamed and the named
    TAILQ_HEAD(, sf_kv_block) by_age;
    sf_kv_block **buckets;
    size_t bucket_mask;
} sf_kv_pool;

// One job's blocks, of which the first are named. Start from {0}; free `named` at the end.
typedef struct sf_kv_holding {
    int64_t blocks;
    sf_kv_block **named;
    size_t named_count, named_capacity;
} sf_kv_holding;

// Only a pool that `caches` can name blocks. False if memory runs out; free it either way.
bool sf_kv_pool_init(sf_kv_pool *pool, int64_t blocks, bool caches);

static inline int64_t sf_kv_available(const sf_kv_pool *pool) {
    return pool->empty + pool->cached;
}

// NULL if no block has that name.
sf_kv_block *sf_kv_find(const sf_kv_pool *pool, uint64_t name);

// Adds unnamed blocks to the holding. So many must be available.
void sf_kv_take(sf_kv_pool *pool, sf_kv_holding *holding, int64_t blocks);

// Each is false if memory runs out.
// Adds a block that sf_kv_find gave to a holding that has only named ones.
bool sf_kv_share(sf_kv_pool *pool, sf_kv_holding *holding, sf_kv_block *block);
// Names the holding's first unnamed block, or swaps it for the one that has that name already.
bool sf_kv_name(sf_kv_pool *pool, sf_kv_holding *holding, uint64_t name);

// Gives up all the holding's blocks. The last is the first to be evicted, since fewest share it.
void sf_kv_release(sf_kv_pool *pool, sf_kv_holding *holding);

void sf_kv_pool_free(sf_kv_pool *pool);

#endif

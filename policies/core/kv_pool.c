#include "policies/core/kv_pool.h"

#include "base/array.h"

#include <stdlib.h>

enum { MOST_BUCKETS = 1 << 22 };

bool sf_kv_pool_init(sf_kv_pool *pool, int64_t blocks, bool caches) {
    *pool = (sf_kv_pool){.blocks = blocks, .empty = blocks};
    TAILQ_INIT(&pool->by_age);
    size_t buckets = 1;
    while (caches && (int64_t)buckets < sf_min(blocks, MOST_BUCKETS)) buckets *= 2;
    pool->buckets = calloc(buckets, sizeof *pool->buckets);
    pool->bucket_mask = buckets - 1;
    return pool->buckets;
}

// Where the block of that name is linked, or would be.
static sf_kv_block **link_of(const sf_kv_pool *pool, uint64_t name) {
    sf_kv_block **link = &pool->buckets[(name ^ name >> 32) & pool->bucket_mask];
    while (*link && (*link)->name != name) link = &(*link)->next;
    return link;
}

sf_kv_block *sf_kv_find(const sf_kv_pool *pool, uint64_t name) {
    return *link_of(pool, name);
}

void sf_kv_take(sf_kv_pool *pool, sf_kv_holding *holding, int64_t blocks) {
    for (; pool->empty < blocks; pool->empty++, pool->cached--) {
        sf_kv_block *oldest = TAILQ_FIRST(&pool->by_age);
        TAILQ_REMOVE(&pool->by_age, oldest, age);
        *link_of(pool, oldest->name) = oldest->next;
        free(oldest);
    }
    pool->empty -= blocks;
    holding->blocks += blocks;
}

bool sf_kv_share(sf_kv_pool *pool, sf_kv_holding *holding, sf_kv_block *block) {
    if (!SF_RESERVE(holding->named, holding->named_capacity, holding->named_count + 1))
        return false;
    if (block->holders++ == 0) {
        TAILQ_REMOVE(&pool->by_age, block, age);
        pool->cached--;
    }
    holding->named[holding->named_count++] = block;
    holding->blocks++;
    return true;
}

bool sf_kv_name(sf_kv_pool *pool, sf_kv_holding *holding, uint64_t name) {
    sf_kv_block **link = link_of(pool, name);
    if (*link) {
        holding->blocks--;
        pool->empty++;
        return sf_kv_share(pool, holding, *link);
    }
    if (!SF_RESERVE(holding->named, holding->named_capacity, holding->named_count + 1) ||
        !(*link = malloc(sizeof **link)))
        return false;
    **link = (sf_kv_block){name, .holders = 1};
    holding->named[holding->named_count++] = *link;
    return true;
}

void sf_kv_release(sf_kv_pool *pool, sf_kv_holding *holding) {
    pool->empty += holding->blocks - (int64_t)holding->named_count;
    holding->blocks = 0;
    while (holding->named_count > 0) {
        sf_kv_block *block = holding->named[--holding->named_count];
        if (--block->holders > 0) continue;
        TAILQ_INSERT_TAIL(&pool->by_age, block, age);
        pool->cached++;
    }
}

void sf_kv_pool_free(sf_kv_pool *pool) {
    for (size_t i = 0; pool->buckets && i <= pool->bucket_mask; i++)
        for (sf_kv_block *block = pool->buckets[i], *next; block; block = next) {
            next = block->next;
            free(block);
        }
    free(pool->buckets);
}

// Where each running job's keys and values lie in a real model's KV cache.
//
// PyTorch's attention reads a job's tokens from one range, and takes no table of blocks. The pool
// only counts blocks, so any ranges will do. A job gets room for its whole length where a hole has
// it. Otherwise its neighbours are moved to make some, and again when it outgrows that.
#ifndef SF_POLICIES_CORE_KV_LAYOUT_H
#define SF_POLICIES_CORE_KV_LAYOUT_H

#include "policies/core/backend.h"

#include <sys/queue.h>

// All in tokens. Start from {.most = N}.
typedef struct sf_kv_range {
    int64_t most;        // that its job will ever hold
    int64_t held;        // that have been written, and so move with it; the caller keeps this
    int64_t start, room; // no room unless it is in the layout
    int64_t needed, target;
    TAILQ_ENTRY(sf_kv_range) link;
} sf_kv_range;

// It must not move.
typedef struct sf_kv_layout {
    int64_t places, pool_tokens;
    int64_t spare; // the places after `places`, through which a range is moved onto itself
    TAILQ_HEAD(sf_kv_ranges, sf_kv_range) ranges; // by their starts
    int64_t range_count;
    sf_cache_move *moves; // to be made in order; the caller empties the list, and frees it
    size_t move_count, move_capacity;
    int64_t moved_tokens; // in all
} sf_kv_layout;

// The ranges will never need more than `pool_tokens` together, which is at most `places`.
void sf_kv_layout_init(sf_kv_layout *layout, int64_t places, int64_t spare, int64_t pool_tokens);

// Gives the range room for this many tokens. Any range may move. False if memory runs out.
bool sf_kv_layout_fit(sf_kv_layout *layout, sf_kv_range *range, int64_t needed);

// Takes the range out, if it is in, and forgets what it held.
void sf_kv_layout_release(sf_kv_layout *layout, sf_kv_range *range);

#endif

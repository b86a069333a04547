#include "policies/core/kv_layout.h"

#include "base/array.h"

#include <stdlib.h>

void sf_kv_layout_init(sf_kv_layout *layout, int64_t places, int64_t spare, int64_t pool_tokens) {
    *layout = (sf_kv_layout){.places = places, .pool_tokens = pool_tokens, .spare = spare};
    TAILQ_INIT(&layout->ranges);
}

static sf_kv_range *before(const sf_kv_range *range) {
    return TAILQ_PREV(range, sf_kv_ranges, link);
}

// The hole after a range lies between these. NULL stands for the start of the cache.
static int64_t end_of(const sf_kv_range *range) {
    return range ? range->start + range->room : 0;
}

static int64_t limit_of(const sf_kv_layout *layout, const sf_kv_range *range) {
    const sf_kv_range *next = range ? TAILQ_NEXT(range, link) : TAILQ_FIRST(&layout->ranges);
    return next ? next->start : layout->places;
}

// Into the first hole that has room for all of it, or else the largest.
static void insert(sf_kv_layout *layout, sf_kv_range *range) {
    sf_kv_range *best = NULL;
    int64_t largest = limit_of(layout, NULL);
    for (sf_kv_range *each = TAILQ_FIRST(&layout->ranges); each && largest < range->most;
         each = TAILQ_NEXT(each, link)) {
        int64_t hole = limit_of(layout, each) - end_of(each);
        if (hole > largest) best = each;
        largest = sf_max(largest, hole);
    }
    range->start = end_of(best);
    if (best)
        TAILQ_INSERT_AFTER(&layout->ranges, best, range, link);
    else
        TAILQ_INSERT_HEAD(&layout->ranges, range, link);
    layout->range_count++;
}

// Neighbours that share out the places from `start` to the range after them.
typedef struct window {
    sf_kv_range *first, *last;
    int64_t count, start, wanted;
} window;

// Half of what the cache has over the pool is for jobs to grow in. The other half stays in holes,
// which keeps windows small.
static int64_t wanted_by(const sf_kv_layout *layout, const sf_kv_range *range) {
    int64_t growth = (layout->places - layout->pool_tokens) / (2 * layout->range_count);
    return sf_min(range->most, range->needed + growth);
}

// It grows to both sides in turn. At worst it is the whole cache, which is enough.
static window window_around(const sf_kv_layout *layout, sf_kv_range *range) {
    window w = {range, range, 1, range->start, wanted_by(layout, range)};
    while (limit_of(layout, w.last) - w.start < w.wanted) {
        sf_kv_range *left = before(w.first), *right = TAILQ_NEXT(w.last, link);
        if (w.start > end_of(left)) {
            w.start = end_of(left);
            continue;
        }
        bool rightwards = !left || (right && w.count % 2);
        *(rightwards ? &w.last : &w.first) = rightwards ? right : left;
        if (!rightwards) w.start = left->start;
        w.wanted += wanted_by(layout, rightwards ? right : left);
        w.count++;
    }
    return w;
}

static bool add_move(sf_kv_layout *layout, int64_t from, int64_t to, int64_t tokens) {
    if (!SF_RESERVE(layout->moves, layout->move_capacity, layout->move_count + 1)) return false;
    layout->moves[layout->move_count++] = (sf_cache_move){from, to, tokens};
    layout->moved_tokens += tokens;
    return true;
}

// In parts, from the end that leads, so that none is written over before it is read.
static bool move(sf_kv_layout *layout, sf_kv_range *range) {
    int64_t shift = range->target - range->start, part = sf_max(llabs(shift), layout->spare);
    for (int64_t done = 0; done < range->held; done += part) {
        int64_t tokens = sf_min(part, range->held - done);
        int64_t from = range->start + (shift < 0 ? done : range->held - done - tokens);
        bool overlaps = tokens > llabs(shift);
        if ((overlaps && !add_move(layout, from, layout->places, tokens)) ||
            !add_move(layout, overlaps ? layout->places : from, from + shift, tokens))
            return false;
    }
    range->start = range->target;
    return true;
}

// The ranges keep their order. So those that move down can go from the first, and then the others
// from the last.
static bool share_out(sf_kv_layout *layout, window w) {
    int64_t extra = (limit_of(layout, w.last) - w.start - w.wanted) / w.count, at = w.start;
    sf_kv_range *range = w.first;
    for (int64_t i = 0; i < w.count; i++, range = TAILQ_NEXT(range, link)) {
        range->target = at;
        range->room = sf_min(range->most, wanted_by(layout, range) + extra);
        at += range->room;
        if (range->target < range->start && !move(layout, range)) return false;
    }
    range = w.last;
    for (int64_t i = 0; i < w.count; i++, range = before(range))
        if (range->target > range->start && !move(layout, range)) return false;
    return true;
}

bool sf_kv_layout_fit(sf_kv_layout *layout, sf_kv_range *range, int64_t needed) {
    range->needed = needed;
    if (needed <= range->room) return true;
    if (range->room == 0) insert(layout, range);
    return share_out(layout, window_around(layout, range));
}

void sf_kv_layout_release(sf_kv_layout *layout, sf_kv_range *range) {
    if (range->room == 0) return;
    TAILQ_REMOVE(&layout->ranges, range, link);
    layout->range_count--;
    *range = (sf_kv_range){.most = range->most};
}

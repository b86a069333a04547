// Sorts a spool: qsort on runs that fit in memory, and then merges of them.
#include "traces/timeline/spool.h"

#include <stdlib.h>

enum { RUN_BYTES = SF_SPOOL_MEMORY_BYTES / 4 };

typedef struct sorting {
    size_t count, size;
    sf_order *order;
} sorting;

static void *item(const sorting *s, const sf_spool *spool, size_t index) {
    return sf_spool_at(spool, index * s->size, s->size);
}

static size_t end_of_run(const sorting *s, size_t start, size_t run) {
    return s->count - start < run ? s->count : start + run;
}

static bool is_sorted(const sorting *s, const sf_spool *spool, size_t start, size_t end) {
    for (size_t i = start + 1; i < end; i++)
        if (s->order(item(s, spool, i - 1), item(s, spool, i)) > 0) return false;
    return true;
}

static void merge_pairs(const sorting *s, const sf_spool *from, const sf_spool *to, size_t run) {
    for (size_t out = 0; out < s->count;) {
        size_t middle = end_of_run(s, out, run), end = end_of_run(s, middle, run);
        for (size_t left = out, right = middle; out < end; out++) {
            bool takes_left =
                right == end ||
                (left < middle && s->order(item(s, from, left), item(s, from, right)) <= 0);
            memcpy(item(s, to, out), item(s, from, takes_left ? left++ : right++), s->size);
        }
    }
}

bool sf_spool_is_sorted(const sf_spool *spool, size_t count, size_t size, sf_order *order) {
    return is_sorted(&(sorting){count, size, order}, spool, 0, count);
}

bool sf_spool_sort(sf_spool *spool, size_t count, size_t size, sf_order *order, sf_error *error) {
    const sorting s = {count, size, order};
    size_t run = RUN_BYTES / size;
    for (size_t start = 0, end; start < count; start = end) {
        end = end_of_run(&s, start, run);
        if (!is_sorted(&s, spool, start, end))
            qsort(sf_spool_at(spool, start * size, (end - start) * size), end - start, size, order);
    }
    for (; run < count && !is_sorted(&s, spool, 0, count); run *= 2) {
        sf_spool merged = {0};
        if (!sf_spool_reserve(&merged, count * size, error)) return false;
        merge_pairs(&s, spool, &merged, run);
        sf_spool_free(spool);
        *spool = merged;
    }
    return true;
}

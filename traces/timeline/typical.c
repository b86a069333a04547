// Which of a trace's iterations stands for them all.
#include "traces/timeline/iterations.h"

#include "base/array.h"

#include <stdlib.h>

typedef struct tally {
    int64_t kernels, ns;
    uint32_t iteration;
} tally;

static tally *tally_at(const sf_spool *tallies, int64_t index) {
    return SF_SPOOL_ITEM(tallies, tally, index);
}

static int by_size(const void *left, const void *right) {
    const tally *a = left, *b = right;
    if (a->kernels != b->kernels) return a->kernels < b->kernels ? -1 : 1;
    if (a->ns != b->ns) return a->ns < b->ns ? -1 : 1;
    return (a->iteration > b->iteration) - (a->iteration < b->iteration);
}

// Drops each that a longer one shows to be short: it has more kernels, and lacks fewer. Gives the
// place of the first that is left.
static int64_t drop_short(const sf_split *split, const sf_spool *tallies) {
    int64_t first = split->count, fewest_in_longer = INT64_MAX, fewest = INT64_MAX, kernels = 0;
    for (int64_t i = first - 1; i >= 0; i--) {
        tally each = *tally_at(tallies, i);
        if (each.kernels == 0) break;
        if (each.kernels != kernels) fewest_in_longer = fewest;
        kernels = each.kernels;
        int64_t missing = sf_missing_in(split, each.iteration);
        fewest = sf_min(fewest, missing);
        if (missing <= fewest_in_longer) *tally_at(tallies, --first) = each;
    }
    return first;
}

// Between counts of kernels that are as common, the one nearest the median wins.
static uint32_t typical_of(const sf_spool *tallies, int64_t first, int64_t count) {
    int64_t best = count - 1, best_count = 0;
    int64_t median = (first + count) / 2;
    for (int64_t start = first, end = first; start < count; start = end) {
        int64_t kernels = tally_at(tallies, start)->kernels;
        while (end < count && tally_at(tallies, end)->kernels == kernels) end++;
        int64_t middle = (start + end - 1) / 2;
        bool is_nearer = llabs(middle - median) <= llabs(best - median);
        if (end - start < best_count || (end - start == best_count && !is_nearer)) continue;
        best = middle;
        best_count = end - start;
    }
    return tally_at(tallies, best)->iteration;
}

bool sf_split_typical(const sf_split *split, uint32_t *iteration, sf_error *error) {
    sf_spool tallies = {0};
    if (!sf_spool_reserve(&tallies, split->count * sizeof(tally), error)) return false;
    for (size_t i = 0; i < split->timeline->activity_count; i++) {
        uint32_t part = *sf_part_at(split, i);
        if (!part) continue;
        tally *sum = tally_at(&tallies, part - 1);
        sum->iteration = part;
        sum->kernels += sf_shape_at(split->timeline, i)->kind == SF_KERNEL;
        sum->ns += sf_activity_at(split->timeline, i)->duration_ns;
    }
    bool ok = sf_spool_sort(&tallies, split->count, sizeof(tally), by_size, error);
    if (ok) *iteration = typical_of(&tallies, drop_short(split, &tallies), split->count);
    sf_spool_free(&tallies);
    return ok;
}

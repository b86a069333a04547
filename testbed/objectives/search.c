#include "testbed/objectives/search.h"

#include "base/array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The search narrows to this ratio of rates.
static const double tolerance = 1.02;
// It goes no lower than a GPU this idle, and no higher than all jobs at once.
static const double least_load = 0.001, highest_rate = 1e12;
// The interval's ends are sought no further than this from the capacity.
static const double widest_interval = 4;

bool sf_search_add(sf_search *search, sf_probe probe, sf_error *error) {
    if (!SF_RESERVE(search->probes, search->capacity, search->count + 1))
        return sf_no_memory(error);
    size_t at = search->count++;
    for (; at > 0 && search->probes[at - 1].rate > probe.rate; at--)
        search->probes[at] = search->probes[at - 1];
    search->probes[at] = probe;
    return true;
}

// Two neighbouring rates with a change of standing between them.
typedef struct bracket {
    double below, above;
} bracket;

static bracket bracket_before(const sf_search *search, size_t index) {
    return (bracket){index > 0 ? search->probes[index - 1].rate : 0,
                     index < search->count ? search->probes[index].rate : INFINITY};
}

static double best_throughput(const sf_search *search, double up_to_rate) {
    double best = 0;
    for (size_t i = 0; i < search->count && search->probes[i].rate <= up_to_rate; i++)
        best = fmax(best, search->probes[i].throughput);
    return best;
}

// Whether the last doubling of the rate, which is rounded, left the throughput as it was.
static bool has_peaked(const sf_search *search) {
    double half = search->probes[search->count - 1].rate / 1.9;
    return best_throughput(search, INFINITY) < tolerance * best_throughput(search, half);
}

static sf_standing standing_at(const sf_search *search, size_t index) {
    const sf_probe *probe = &search->probes[index];
    double best = best_throughput(search, INFINITY);
    if (probe->rate <= best || probe->standing == SF_SURELY_MISSED) return probe->standing;
    return probe->rate > tolerance * best && has_peaked(search) ? SF_SURELY_MISSED
                                                                : SF_LIKELY_MISSED;
}

static bool lacks_only_throughput(const sf_search *search, size_t missed) {
    return missed < search->count && search->probes[missed].standing <= SF_LIKELY_MET;
}

static size_t first_worse_than(const sf_search *search, sf_standing standing) {
    size_t index = 0;
    while (index < search->count && standing_at(search, index) <= standing) index++;
    return index;
}

static size_t first_of_the_sure_misses(const sf_search *search) {
    size_t index = search->count;
    while (index > 0 && standing_at(search, index - 1) == SF_SURELY_MISSED) index--;
    return index;
}

// At low load the wait is in proportion to the rate, so all further halvings together gain about
// as much as the last one did. A search that gives up saves a live backend its longest runs.
static bool is_out_of_reach(const sf_search *search) {
    if (search->probes[0].load < least_load) return true;
    if (search->count < 2 || !isfinite(search->probes[1].excess)) return false;
    double lowest = search->probes[0].excess, gain = search->probes[1].excess - lowest;
    return gain < 0.1 * lowest && lowest - 4 * fabs(gain) > 1;
}

static double split(bracket gap, double step, double narrow_enough) {
    if (gap.below == 0) return gap.above / step;
    if (isinf(gap.above)) return gap.below * step;
    return gap.above / gap.below > narrow_enough ? sqrt(gap.below * gap.above) : 0;
}

// An end of the interval needs less care, the further it is from the capacity.
static double split_end(bracket gap, double capacity) {
    double distance = fmax(fmax(gap.below / capacity, capacity / gap.above), 1);
    if (distance >= widest_interval) return 0;
    return split(gap, 1.5, fmax(2 * tolerance - 1, sqrt(distance)));
}

static double next_exactly(const sf_search *search) {
    if (search->count == 0) return search->first_rate;
    size_t missed = first_worse_than(search, SF_LIKELY_MET);
    double top = search->probes[search->count - 1].rate;
    if (lacks_only_throughput(search, missed) && !has_peaked(search) && top < highest_rate)
        return 2 * top;
    bracket limit = bracket_before(search, missed);
    if ((limit.below == 0 && is_out_of_reach(search)) || limit.below > highest_rate) return 0;
    double rate = split(limit, 2, tolerance);
    if (rate == 0)
        rate =
            split_end(bracket_before(search, first_worse_than(search, SF_SURELY_MET)), limit.below);
    if (rate == 0)
        rate = split_end(bracket_before(search, first_of_the_sure_misses(search)), limit.below);
    return rate;
}

double sf_search_next(const sf_search *search) {
    char text[32];
    snprintf(text, sizeof text, "%.3g", next_exactly(search));
    return strtod(text, NULL);
}

sf_capacity sf_search_result(const sf_search *search) {
    size_t missed = first_worse_than(search, SF_LIKELY_MET);
    return (sf_capacity){
        .rate = bracket_before(search, missed).below,
        .low = bracket_before(search, first_worse_than(search, SF_SURELY_MET)).below,
        .high = bracket_before(search, first_of_the_sure_misses(search)).above,
        .limited_by = lacks_only_throughput(search, missed) ? SF_OVERLOAD
                      : missed < search->count              ? search->probes[missed].cause
                                                            : NULL,
        .probe = missed > 0 ? &search->probes[missed - 1] : search->probes,
    };
}

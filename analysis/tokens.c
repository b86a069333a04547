#include "analysis/tokens.h"

#include "analysis/jobs.h"

#include <math.h>
#include <stdlib.h>

// Each power of two is cut into 2^BIN_BITS bins, and a gap counts as the mean of its bin.
enum { BIN_BITS = 10, BINS = (64 - BIN_BITS) << BIN_BITS };

typedef struct sf_gap_bin {
    double count, sum_ns;
} sf_gap_bin;

bool sf_is_token_model(const sf_stored_run *run, int32_t model) {
    return sf_model_option(run, model, "prompt_tokens");
}

double sf_prefix_hit_rate(const sf_token_stats *stats) {
    const sf_token_totals *totals = &stats->totals;
    return totals->prompt_tokens > 0 && !isnan(stats->peak_kv_tokens)
               ? (double)totals->cached_tokens / (double)totals->prompt_tokens
               : NAN;
}

double sf_preemptions(const sf_token_stats *stats) {
    return isnan(stats->peak_kv_tokens) ? NAN : (double)stats->totals.preemptions;
}

static size_t bin_of(int64_t ns) {
    if (ns < 2 << BIN_BITS) return (size_t)ns;
    int shift = 63 - __builtin_clzll((uint64_t)ns) - BIN_BITS;
    return ((size_t)shift << BIN_BITS) + (size_t)(ns >> shift);
}

bool sf_gap_counts_add(sf_gap_counts *counts, int64_t gap_ns, int64_t gaps, sf_error *error) {
    if (gaps < 1 || gap_ns < 0) return true;
    if (!counts->bins && !(counts->bins = calloc(BINS, sizeof *counts->bins)))
        return sf_no_memory(error);
    double ns = (double)gap_ns, count = (double)gaps;
    sf_gap_bin *bin = &counts->bins[bin_of(gap_ns)];
    bin->count += count;
    bin->sum_ns += count * ns;
    counts->count += count;
    counts->sum_ns += count * ns;
    counts->squares += count * ns * ns;
    counts->most_ns = fmax(counts->most_ns, ns);
    return true;
}

static double gap_at(const sf_gap_counts *counts, double rank) {
    for (const sf_gap_bin *bin = counts->bins; bin < counts->bins + BINS; bin++) {
        rank -= bin->count;
        if (rank < 0) return bin->sum_ns / bin->count;
    }
    return counts->most_ns;
}

// As sf_quantile does, it interpolates between the two nearest ranks.
static double quantile(const sf_gap_counts *counts, double fraction) {
    double position = fraction * (counts->count - 1), rank = floor(position);
    double below = gap_at(counts, rank);
    return below + (position - rank) * (gap_at(counts, rank + 1) - below);
}

sf_distribution sf_gap_distribution(const sf_gap_counts *counts) {
    if (!counts->bins) return sf_distribution_of(NULL, 0);
    double mean = counts->sum_ns / counts->count;
    double variance = (counts->squares - mean * counts->sum_ns) / fmax(counts->count - 1, 1);
    return (sf_distribution){(int64_t)fmin(counts->count, 0x1p62),
                             mean,
                             sqrt(fmax(variance, 0)),
                             quantile(counts, 0.5),
                             quantile(counts, 0.9),
                             quantile(counts, 0.95),
                             quantile(counts, 0.99),
                             counts->most_ns};
}

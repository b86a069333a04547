// What the statistics of a token model have beyond those of its jobs' times.
#ifndef SF_ANALYSIS_TOKENS_H
#define SF_ANALYSIS_TOKENS_H

#include "analysis/statistics.h"
#include "database/steps.h"

// Of one token model, or of all of them.
typedef struct sf_token_stats {
    bool applies;
    sf_token_totals totals; // of the jobs past the warm-up
    double tokens_per_s;    // of output
    // These two come from the steps, which an imported run lacks: they are then NAN.
    double peak_kv_tokens;  // in one pool
    sf_distribution gap_ns; // between single tokens; its percentiles are right to 0.1%
} sf_token_stats;

bool sf_is_token_model(const sf_stored_run *run, int32_t model);

// The part of the prompts' tokens that were found in the prefix cache.
double sf_prefix_hit_rate(const sf_token_stats *stats);

// NAN in an imported run.
double sf_preemptions(const sf_token_stats *stats);

// Counts the gaps between tokens, which are too many to keep. Start from {0}, and free `bins`.
typedef struct sf_gap_counts {
    struct sf_gap_bin *bins;
    double count, sum_ns, squares, most_ns;
} sf_gap_counts;

bool sf_gap_counts_add(sf_gap_counts *counts, int64_t gap_ns, int64_t gaps, sf_error *error);

sf_distribution sf_gap_distribution(const sf_gap_counts *counts);

#endif

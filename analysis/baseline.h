// Figures as multiples of one policy's. Each run is set beside the baseline's run of the same jobs,
// so the luck of a seed cancels out, and the interval is far narrower than that of either side.
#ifndef SF_ANALYSIS_BASELINE_H
#define SF_ANALYSIS_BASELINE_H

#include "analysis/groups.h"

// Sets each summary's `baseline`. `spec` is a SPEC as it was run, or a policy's name with enough of
// its options to tell it from the others.
bool sf_pair_with_baseline(sf_summaries *summaries, const char *spec, const sf_warnings *warnings,
                           sf_error *error);

bool sf_have_baseline(const sf_summary *summaries, size_t count);

// Whether the two runs differ in nothing but their SPECs and the policies' options.
bool sf_have_same_jobs(const sf_groups *groups, const sf_stored_run *a, const sf_stored_run *b);

// A geometric mean over seeds, and its 95% confidence interval. What is unknown is NAN.
typedef struct sf_ratio {
    double ratio, low, high;
} sf_ratio;

sf_ratio sf_over_baseline(const sf_group *group, const char *model, sf_metric metric);

#endif

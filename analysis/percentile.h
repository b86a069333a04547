// Any percentile of latency, beside the few that every summary has.
#ifndef SF_ANALYSIS_PERCENTILE_H
#define SF_ANALYSIS_PERCENTILE_H

#include "analysis/summary.h"

// Reads the runs' jobs again, and sets `chosen_ns` in all their stats. `fraction` is 0.999 for
// p99.9.
bool sf_measure_percentile(sf_summaries *summaries, sf_database *database, double fraction,
                           sf_error *error);

#endif

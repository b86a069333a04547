// Says why a live run has no simulation to be compared with.
#ifndef SF_ANALYSIS_NEAR_MISS_H
#define SF_ANALYSIS_NEAR_MISS_H

#include "database/runs.h"

// Starts from {0}.
typedef struct sf_near_miss {
    size_t differences;
    char text[400]; // empty, or a clause that starts with "; "
} sf_near_miss;

// Keeps the two runs that differ in the fewest options, among those of one policy.
void sf_near_miss_consider(sf_near_miss *miss, const sf_stored_run *live,
                           const sf_stored_run *simulated);

#endif

// Whether one run shows an objective to be met.
//
// It passes if the whole range in which the true figure may lie is within the limit, and fails if
// none of it is. The range is that of measure.h, widened for a simulation by its allowance.
#ifndef SF_TESTBED_OBJECTIVES_VERDICT_H
#define SF_TESTBED_OBJECTIVES_VERDICT_H

#include "testbed/objectives/allowance.h"

// The verdict on several objectives is the last of theirs in this order.
typedef enum sf_answer { SF_PASS, SF_INCONCLUSIVE, SF_FAIL } sf_answer;

const char *sf_answer_name(sf_answer answer);

// The objective's statistic over the jobs that arrived in [from_ns, until_ns).
typedef struct sf_worst_window {
    int64_t from_ns, until_ns, jobs;
    double value_ns;
} sf_worst_window;

// A figure that jobs which were not done make unbounded is INFINITY.
typedef struct sf_verdict {
    sf_answer answer;
    bool elsewhere;          // its model is on other GPUs than the run's; it counts as a pass
    sf_measurement measured; // its interval is the range above
    double headroom;         // the part of the limit that is left; negative if it is exceeded
    sf_allowance allowance;  // for the simulator's error
    sf_doubts doubts;        // borrowed from the run; with any, it is inconclusive
    int64_t least_jobs;      // that a percentile needs; with fewer it cannot pass
    sf_worst_window worst;   // {0} with no jobs
} sf_verdict;

// The name of its answer, or "elsewhere".
const char *sf_verdict_name(const sf_verdict *verdict);

// An overloaded run passes nothing, since a longer one would be worse.
bool sf_verdict_reach(const sf_objective *objective, sf_database *database, const sf_summary *run,
                      sf_verdict *verdict, sf_error *error);

#endif

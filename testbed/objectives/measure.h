// A statistic of jobs' times, and the range in which that of a very long run lies with about 95%
// confidence. `fraction` chooses the statistic: 0.99 for p99, 1 for the maximum, NAN for the mean.
#ifndef SF_TESTBED_OBJECTIVES_MEASURE_H
#define SF_TESTBED_OBJECTIVES_MEASURE_H

#include "analysis/statistics.h"

// The time of a job that is not done. A figure that such jobs reach is INFINITY.
#define SF_LOST_NS 1e30

// With no jobs, the figures are NAN.
typedef struct sf_measurement {
    int64_t jobs;
    double value_ns, low_ns, high_ns;
    bool unsettled; // the queue changed too slowly for a run this short, which raised `high_ns`
} sf_measurement;

// Reorders `values_ns`.
double sf_statistic(double fraction, double *values_ns, size_t count);

// Of one run's jobs, in order of arrival. `scratch` has room for them. A maximum has no range.
sf_measurement sf_measure_run(double fraction, const double *values_ns, size_t count,
                              double *scratch);

// Of all the jobs of two or more runs that differ only in their seeds; `runs` holds the measurement
// of each. If they `replay` one trace, their scatter says little, so their own ranges count too.
sf_measurement sf_measure_runs(double fraction, sf_samples *values_ns, const sf_measurement *runs,
                               size_t run_count, bool replay);

#endif

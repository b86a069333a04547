// Chooses the rates to try in a search for the highest that meets some objectives. It runs nothing.
//
// A short run can meet a loose objective a little above the rate that the GPU sustains. So a rate
// counts as missed, whatever its standing, unless some probe has had that throughput.
#ifndef SF_TESTBED_OBJECTIVES_SEARCH_H
#define SF_TESTBED_OBJECTIVES_SEARCH_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define SF_OVERLOAD "overload"

// "Surely" is with 95% confidence.
typedef enum sf_standing {
    SF_SURELY_MET,
    SF_LIKELY_MET,
    SF_LIKELY_MISSED,
    SF_SURELY_MISSED
} sf_standing;

typedef struct sf_probe {
    double rate;
    double load;       // the rate times the mean time of a job alone
    double throughput; // of the jobs whose rate it is, from the first arrival to the last finish
    sf_standing standing;
    double excess;     // the worst objective's value over its limit; INFINITY if overloaded
    const char *cause; // that objective, or SF_OVERLOAD

    int64_t jobs;                         // in each run
    const struct sf_objective *unsettled; // one whose queue the runs were too short for, or NULL
    const struct sf_objective *thin;      // the one that is furthest short of jobs, or NULL
    double thin_jobs;                     // that it has in each run
    double shortfall;                     // the part that it lacks of those that it needs
} sf_probe;

// Start from {.first_rate = ...}, and free `probes`.
typedef struct sf_search {
    double first_rate;
    sf_probe *probes; // by rising rate
    size_t count, capacity;
} sf_search;

bool sf_search_add(sf_search *search, sf_probe probe, sf_error *error);

// The next rate to try, to three digits; 0 when the search is over.
double sf_search_next(const sf_search *search);

// Each rate is one that was tried, unless it is 0 or INFINITY.
typedef struct sf_capacity {
    double rate; // the highest that is met, with every lower one; 0 if there is none
    double low;  // the highest that is surely met, with every lower one; else 0
    double high; // the lowest that is surely missed, with every higher one; else INFINITY
    const char *limited_by; // the cause of the next probe above `rate`, or NULL
    const sf_probe *probe;  // that of `rate`, else the lowest; NULL if there is none
} sf_capacity;

sf_capacity sf_search_result(const sf_search *search);

#endif

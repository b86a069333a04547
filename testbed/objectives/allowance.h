// How far a simulated run's latencies may be from the GPU's. docs/verdicts.md gives the method.
#ifndef SF_TESTBED_OBJECTIVES_ALLOWANCE_H
#define SF_TESTBED_OBJECTIVES_ALLOWANCE_H

#include "testbed/objectives/objective.h"
#include "testbed/run/basis.h"

typedef enum sf_error_source {
    SF_FROM_DEVICE,     // the least that any simulation of it is off
    SF_FROM_ESTIMATES,  // of how stages slow each other
    SF_FROM_PARTITIONS, // how they slow on fewer SMs
    SF_FROM_QUEUEING,   // which multiplies an error in the time that jobs take
    SF_FROM_HOST,       // whose speed varies
    SF_ERROR_SOURCES,
} sf_error_source;

// As parts of the true figure.
typedef struct sf_allowance {
    double total, parts[SF_ERROR_SOURCES];
} sf_allowance;

// For the objective's statistic of the run. It is {0} unless the run is simulated.
bool sf_allowance_find(const sf_objective *objective, sf_database *database, const sf_summary *run,
                       const sf_basis *basis, sf_allowance *allowance, sf_error *error);

#endif

// For each cell of a grid, the highest rate at which it meets some objectives and keeps up.
// Each rate is tried with all the grid's seeds, and every cell's search moves on at once.
#ifndef SF_TESTBED_OBJECTIVES_CAPACITY_H
#define SF_TESTBED_OBJECTIVES_CAPACITY_H

#include "testbed/objectives/objective.h"
#include "testbed/objectives/search.h"
#include "testbed/sweep/runner.h"

typedef struct sf_cell_search {
    sf_search search;
    int64_t chosen_jobs; // for each run, so that the percentiles have enough; 0 leaves its length
    bool *searched;      // by model: whether the rate applies to its jobs
    bool replays;        // a trace
    sf_settings doubts;  // keys only; see testbed/run/basis.h
    bool failed;         // a run did, so the search has no result
} sf_cell_search;

// It borrows all but `cells`.
typedef struct sf_capacity_plan {
    const sf_grid *grid;
    const sf_objectives *objectives;
    sf_cell_search *cells; // one for each of the grid's
    uint64_t identity;     // covers the grid and the objectives
} sf_capacity_plan;

// Checks that the workload has a rate and the objectives' models. Free `plan` after a failure too.
bool sf_capacity_prepare(sf_capacity_plan *plan, sf_grid *grid, const sf_objectives *objectives,
                         const sf_warnings *warnings, sf_error *error);

// Runs the searches to their ends. `database` is the runner's.
bool sf_capacity_search(sf_capacity_plan *plan, sf_runner *runner, const char *database,
                        const sf_warnings *warnings, sf_error *error);

// Its rates are NAN if a run failed.
sf_capacity sf_cell_capacity(const sf_cell_search *cell);

void sf_capacity_plan_free(sf_capacity_plan *plan);

#endif

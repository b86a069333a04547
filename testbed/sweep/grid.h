// The cross product of some policies and the values of some keys.
#ifndef SF_TESTBED_SWEEP_GRID_H
#define SF_TESTBED_SWEEP_GRID_H

#include "testbed/run/forecast.h"

typedef struct sf_grid_request {
    sf_run_request run; // what the cells share; its policy is unused
    const char *const *policies;
    size_t policy_count;
    sf_settings vary; // each key's values, as values.h reads them
    int64_t seeds;    // of each cell, counting from its own
    // Optional: it may refuse a cell's workload.
    bool (*check)(const void *context, const sf_workload *workload, sf_error *error);
    const void *check_context;
} sf_grid_request;

// One policy, with one value of each varied key that applies to it.
typedef struct sf_cell {
    sf_run_request request;
    int64_t seed;
    double rate;      // the workload's; NAN if it has none
    int64_t jobs;     // in one run, about
    uint64_t runtime; // as in sf_setup
} sf_cell;

typedef struct sf_grid {
    sf_cell *cells; // those that share a runtime are together
    size_t count, capacity;
    int64_t seeds;
    sf_inputs inputs;     // holds every cell's profiles and traces
    sf_forecast forecast; // of every cell and seed
    uint64_t identity;    // covers every cell's, and the seeds
} sf_grid;

// One run of a cell.
typedef struct sf_point {
    size_t cell;
    int64_t seed;
    double rate;  // 0 keeps the cell's
    int64_t jobs; // likewise
} sf_point;

// Loads and checks every cell, so a bad key or value shows before any run. A policy's option goes
// to the policies that have it. `request` outlives the grid. Free `grid` after a failure too.
bool sf_grid_load(const sf_grid_request *request, sf_grid *grid, const sf_warnings *warnings,
                  sf_error *error);

// Takes out of a request the options that its policy lacks.
bool sf_grid_keep_keys(sf_run_request *request, sf_error *error);

// Adds a cell of such a request, unless it fails to load. The grid may begin with only its
// `inputs`. A runner can run the cell if it simulates.
bool sf_grid_add(sf_grid *grid, const sf_run_request *request, sf_error *error);

// The cell with the `nth` seed after its own.
sf_point sf_grid_point(const sf_grid *grid, size_t cell, int64_t nth);

void sf_grid_free(sf_grid *grid);

#endif

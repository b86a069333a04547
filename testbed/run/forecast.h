// What a run will cost, estimated from its arrivals without running it.
#ifndef SF_TESTBED_RUN_FORECAST_H
#define SF_TESTBED_RUN_FORECAST_H

#include "testbed/run/setup.h"

typedef struct sf_forecast {
    double jobs;
    double span_ns; // of the arrivals; a closed loop's jobs count as if each ran alone
    double log_rows, log_bytes;
} sf_forecast;

// Adds `runs` runs like this one to `total`.
bool sf_forecast_add(sf_forecast *total, const sf_setup *setup, int64_t runs, sf_error *error);

// The log of so many steps through every profile, as in a recording. Real kernels log few blocks,
// so the models that run for real are left out.
sf_forecast sf_forecast_profiles(const sf_setup *setup, int steps);

// Warns if the log would take gigabytes, or if live runs would take minutes.
void sf_forecast_warn(const sf_forecast *forecast, const sf_run_request *request,
                      const sf_warnings *warnings);

#endif

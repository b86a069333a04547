// Sets simulated runs beside the live runs of the same workload, policy and seed.
#ifndef SF_ANALYSIS_COMPARE_H
#define SF_ANALYSIS_COMPARE_H

#include "analysis/groups.h"

#include <stdio.h>

typedef struct sf_comparison {
    sf_summaries simulated, live; // a pair at each index
    sf_groups groups;             // of the live runs
    size_t unpaired;              // selected live runs with no simulation
} sf_comparison;

// Takes each pair of which the selection has at least one run. A live run's partner is the latest
// simulation, preferring one of its policy's source, then of its own kind of kernels (real or
// stand-in), then of its device. Finding no pair is an error. Free `comparison` after a failure
// too.
bool sf_compare(sf_database *const *databases, size_t count, const sf_selection *selection,
                sf_comparison *comparison, const sf_warnings *notes, sf_error *error);

void sf_comparison_free(sf_comparison *comparison);

// The kind of kernels that a simulation predicts: "real" or "stand-in".
const char *sf_simulated_kernels(const sf_stored_run *run);

// The mean over the partners of a group's runs.
sf_estimate sf_partner_estimate(const sf_comparison *comparison, const sf_group *group,
                                const char *model, sf_metric metric);

// On either side.
bool sf_pair_is_overloaded(const sf_comparison *comparison, const sf_group *group);

// In per cent of the live figure: positive if the simulation's is higher.
double sf_error_percent(double simulated, double live);

// The mean size of a group's error, over the groups that are not overloaded.
double sf_mean_error_percent(const sf_comparison *comparison, const char *model, sf_metric metric);

bool sf_comparison_table(FILE *out, const sf_comparison *comparison, bool by_model,
                         sf_error *error);

bool sf_comparison_json(FILE *out, const sf_comparison *comparison, sf_error *error);

#endif

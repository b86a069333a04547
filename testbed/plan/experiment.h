// A plan makes two experiments. NAME-search has every run that it tried, and NAME has the plan
// with its own runs, so that a report shows those.
#ifndef SF_TESTBED_PLAN_EXPERIMENT_H
#define SF_TESTBED_PLAN_EXPERIMENT_H

#include "database/answers.h"
#include "testbed/plan/plan.h"

// Start from {.database = ...}.
typedef struct sf_plan_experiments {
    const char *database;
    char *plan, *search;
} sf_plan_experiments;

// `name` may be NULL. The same problem takes up its earlier experiments, and its runs under way.
bool sf_plan_experiments_begin(sf_plan_experiments *names, sf_plan_problem *problem,
                               const char *name, sf_error *error);

bool sf_plan_store(const sf_planner *planner, const sf_fleet_plan *plan,
                   const sf_stored_plan *stored, const sf_plan_experiments *names);

void sf_plan_experiments_free(sf_plan_experiments *names);

#endif

// What `sofrito plan` found, in sentences or as JSON.
#ifndef SF_CLI_PLAN_FINDINGS_H
#define SF_CLI_PLAN_FINDINGS_H

#include "analysis/json.h"
#include "testbed/plan/plan.h"

typedef struct sf_plan_findings {
    const sf_planner *planner;
    const sf_fleet_plan *plan;
    // These are NULL if there is no plan.
    const sf_workload *workload; // as planned
    const char *policy;
} sf_plan_findings;

// A sentence to a line. The first is a headline.
void sf_plan_print_findings(FILE *out, const sf_plan_findings *findings);

// A table of the plan's models, and one of its objectives.
bool sf_plan_print_tables(FILE *out, const sf_plan_findings *findings, sf_error *error);

// Writes members into an open object.
void sf_plan_members(sf_json *json, const sf_plan_findings *findings);

#endif

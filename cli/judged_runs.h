// Stored runs, each with its verdicts on some objectives, as a table or as JSON.
#ifndef SF_CLI_JUDGED_RUNS_H
#define SF_CLI_JUDGED_RUNS_H

#include "analysis/report/report.h"
#include "cli/verdicts.h"

// Start from {.objectives = ...}, and fill `runs`. There may be no objective.
typedef struct sf_judged_runs {
    const sf_objectives *objectives;
    sf_summaries runs;
    sf_verdicts *verdicts; // of each run
    size_t passes;
} sf_judged_runs;

bool sf_judge_runs(sf_judged_runs *all, sf_database *database, sf_error *error);

// Adds the verdicts to a report of the runs.
sf_report_layout sf_judged_layout(sf_judged_runs *all, bool by_model);

bool sf_judged_runs_print(FILE *out, sf_judged_runs *all, bool json, bool by_model,
                          sf_error *error);

// Those of the first run that has any.
void sf_judged_runs_print_doubts(FILE *out, const sf_judged_runs *all);

// The doubts, and the objectives that have too few jobs to pass.
void sf_judged_runs_print_obstacles(FILE *out, const sf_judged_runs *all);

void sf_judged_runs_free(sf_judged_runs *all);

#endif

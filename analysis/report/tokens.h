// The parts of a report that only token models have.
#ifndef SF_ANALYSIS_REPORT_TOKENS_H
#define SF_ANALYSIS_REPORT_TOKENS_H

#include "analysis/report/table.h"
#include "analysis/summary.h"

// A row for each token model. The caller frees or prints `table`.
void sf_report_tokens(const sf_summary *summary, sf_table *table);

// How well a model's costs fit their samples, as parts of their times. NAN if it is not known.
typedef struct sf_cost_fit {
    double samples, mean_error, worst_error;
} sf_cost_fit;

sf_cost_fit sf_cost_fit_of(const sf_stored_run *run, int32_t model);

// A line on that for each token model.
void sf_report_cost_fits(FILE *out, const sf_stored_run *run);

#endif

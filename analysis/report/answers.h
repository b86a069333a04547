// What some runs show, in sentences. Each printer's first line is its headline.
#ifndef SF_ANALYSIS_REPORT_ANSWERS_H
#define SF_ANALYSIS_REPORT_ANSWERS_H

#include "analysis/groups.h"
#include "analysis/report/table.h"
#include "database/answers.h"

// The policy or setting with the lowest mean latency, at the hardest load that the baseline
// sustains. A lone one gets its latencies.
bool sf_print_best(FILE *out, const sf_groups *groups, sf_error *error);

// There is at least one capacity. The caller frees `table`.
void sf_print_capacities(FILE *out, const sf_answers *answers, sf_table *table);

#endif

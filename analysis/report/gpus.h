// What a report says of each GPU of a fleet. The summary has `gpus`.
#ifndef SF_ANALYSIS_REPORT_GPUS_H
#define SF_ANALYSIS_REPORT_GPUS_H

#include "analysis/json.h"
#include "analysis/report/table.h"
#include "analysis/summary.h"

// The caller frees or prints `table`.
void sf_report_gpus(const sf_summary *summary, sf_table *table);

// Writes the array "gpus" into the run's open object.
void sf_report_gpu_members(sf_json *json, const sf_summary *summary,
                           void (*put_stats)(sf_json *, const sf_job_stats *));

#endif

// Prints a sweep's runs, each with its verdicts if there are objectives.
#ifndef SF_CLI_SWEEP_REPORT_H
#define SF_CLI_SWEEP_REPORT_H

#include "cli/run_options.h"
#include "testbed/sweep/sweep.h"

// Gives the exit status. `swept` needs its cells only if there are objectives.
int sf_sweep_report(const sf_run_options *options, const sf_run_ids *runs);

#endif

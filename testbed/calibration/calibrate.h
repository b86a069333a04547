// Measures the GPU at hand.
#ifndef SF_TESTBED_CALIBRATION_CALIBRATE_H
#define SF_TESTBED_CALIBRATION_CALIBRATE_H

#include "testbed/run/request.h"

// The text of a device file that is named after its path, with the timings as comments. The caller
// frees it. The costs that only real models show are fitted to those of `workload`, if not NULL.
// What cannot be measured gives a warning, and is assumed.
char *sf_calibrate(const char *workload, sf_capturer capturer, const sf_warnings *warnings,
                   sf_error *error);

#endif

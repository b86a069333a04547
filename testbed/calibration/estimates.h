// Fits what a kernel is taken to be like where nothing was measured, to kernels that were.
#ifndef SF_TESTBED_CALIBRATION_ESTIMATES_H
#define SF_TESTBED_CALIBRATION_ESTIMATES_H

#include "devices/device.h"
#include "workloads/model.h"

#include <stdio.h>

// `device` gets the `sm_part` and `memory_part` that best predict the stages' confined times, if
// they have any. The error that is left goes to `notes`. `kernel_overhead` is held: these times
// hardly tell it from a block's latency, while the overlap of small kernels depends on it.
void sf_fit_estimates(const sf_model *models, int32_t count, sf_device *device, FILE *notes);

#endif

// Fits the costs that only real models show. Each comes from a burst of their jobs, under the
// policy on which it weighs most: the cost is changed until the simulated burst is as long.
#ifndef SF_TESTBED_CALIBRATION_BURSTS_H
#define SF_TESTBED_CALIBRATION_BURSTS_H

#include "testbed/calibration/costs.h"
#include "workloads/model.h"

// The models run for real on `backend`, and `device` has its other costs. `device` gets
// `graph_gap`, the contention costs and `launch` as fitted. A cost that hardly shows in these
// models is left as it was, and so is one whose burst fails, with a warning. The timings go to
// `notes`.
void sf_fit_to_bursts(sf_backend *backend, const sf_model *models, int32_t count, sf_device *device,
                      FILE *notes, const sf_warnings *warnings);

#endif

// A shipped model has NAME.csv for a job on its own, and may have NAME-SIZE.csv.gz for batches.
#ifndef SF_WORKLOADS_SHIPPED_BATCHES_H
#define SF_WORKLOADS_SHIPPED_BATCHES_H

#include "workloads/workload.h"

// The path of the profile of that size, which the caller frees, or NULL if none ships.
char *sf_shipped_batch_profile(const char *name, int32_t size);

#endif

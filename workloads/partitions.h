// A workload's [partition NAME] sections.
#ifndef SF_WORKLOADS_PARTITIONS_H
#define SF_WORKLOADS_PARTITIONS_H

#include "workloads/loader.h"

// Reads the SMs that each partition asks for, and each model's `partition`.
bool sf_partitions_load(const sf_loader *loader, sf_workload *workload);

#endif

// Puts together the workload's arrival processes: the shared one, and the models' own.
#ifndef SF_WORKLOADS_TRAFFIC_H
#define SF_WORKLOADS_TRAFFIC_H

#include "workloads/loader.h"

// Reads every process, leaves out the models that get no jobs, and settles the shares.
bool sf_traffic_load(const sf_loader *loader, sf_workload *workload);

#endif

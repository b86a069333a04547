// The keys of a workload's fleet, and its `policy`.
#ifndef SF_WORKLOADS_FLEET_H
#define SF_WORKLOADS_FLEET_H

#include "workloads/loader.h"

// Comes after the models are read, and before their arrivals.
bool sf_fleet_keys_load(const sf_loader *loader, sf_workload *workload);

#endif

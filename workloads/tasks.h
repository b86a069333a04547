// The tasks of a DISB file, which describe loads in place of listing requests.
#ifndef SF_WORKLOADS_TASKS_H
#define SF_WORKLOADS_TASKS_H

#include "workloads/loader.h"

// Gives arrivals of their own to the models of DISB tasks that list no requests.
bool sf_tasks_adopt(const sf_loader *loader, sf_workload *workload);

#endif

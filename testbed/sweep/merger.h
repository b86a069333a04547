// The worker that copies a runner's runs from their scratch databases into the database. In a
// process of its own it can keep the database open, and no run waits to start while it waits for
// the disk.
#ifndef SF_TESTBED_SWEEP_MERGER_H
#define SF_TESTBED_SWEEP_MERGER_H

#include "database/database.h"
#include "testbed/sweep/task.h"

// A point, and the last reply of the worker that had it.
typedef struct sf_merge_request {
    sf_point point;
    sf_reply outcome;
    bool more; // the next request is to be committed with this one; both runs are finished
} sf_merge_request;

// For sf_worker_start, with an sf_task_context. It answers each sf_merge_request with an sf_reply:
// finished, with the id of the run if that is whole, or hopeless, in which case the scratch
// database stays. A hopeless reply stands for the requests that came with it too.
void sf_merger_serve(sf_worker *self, void *context);

#endif

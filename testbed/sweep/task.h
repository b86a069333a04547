// A worker's side of a runner: it receives points, runs each into a scratch database, and reports
// back.
#ifndef SF_TESTBED_SWEEP_TASK_H
#define SF_TESTBED_SWEEP_TASK_H

#include "testbed/sweep/runner.h"
#include "testbed/sweep/scratch.h"
#include "testbed/sweep/worker.h"

typedef struct sf_task_context {
    sf_grid *grid;
    sf_runner_config config;
    sf_scratch_folder scratch;
} sf_task_context;

typedef enum sf_reply_kind {
    SF_REPLY_WARNING,     // more follows
    SF_REPLY_RUN_WARNING, // the same, about how this run went
    SF_REPLY_FINISHED,
    SF_REPLY_REUSED, // the database has the run
    SF_REPLY_FAILED,
    SF_REPLY_HOPELESS, // no other run would fare better: the backend does not open, say
} sf_reply_kind;

typedef struct sf_reply {
    sf_reply_kind kind;
    int64_t run;    // if reused
    sf_error error; // or the warning
} sf_reply;

// The path of a point's scratch database. The caller frees it. NULL if memory runs out.
char *sf_task_scratch_path(const sf_task_context *context, const sf_point *point);

// For sf_worker_start, with an sf_task_context. The points that one worker gets share a runtime.
void sf_task_serve(sf_worker *self, void *context);

#endif

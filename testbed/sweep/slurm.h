// Submits a sweep to Slurm: a job array with a task for each shard, then a job that merges them.
// Each shard has its own database, in a folder beside the sweep's that also holds the scripts and
// the logs. The folder stays, so that submitting the same sweep again repeats no finished run.
#ifndef SF_TESTBED_SWEEP_SLURM_H
#define SF_TESTBED_SWEEP_SLURM_H

#include "base/error.h"

#include <stdint.h>

typedef struct sf_slurm_request {
    // For sbatch, as a shell would split them. `--array=FIRST-LAST` chooses the number of shards.
    // `--wait` waits for the merge.
    const char *options;
    const char *const *program;   // the words that start Sofrito on a node, to a NULL
    const char *const *arguments; // those of `sweep`, to a NULL; --shard and --db are added
    const char *database, *experiment;
    uint64_t identity; // the grid's
    int64_t runs;
} sf_slurm_request;

typedef struct sf_slurm_jobs {
    int64_t array, merge; // Slurm's ids
    char cluster[128];    // that they belong to, if sbatch named one; else ""
    int32_t shards;
    bool waited;
    char *folder; // the caller frees it, after a failure too
} sf_slurm_jobs;

// The merge job fails if the shards together lack a run.
bool sf_slurm_submit(const sf_slurm_request *request, sf_slurm_jobs *jobs,
                     const sf_warnings *warnings, sf_error *error);

#endif

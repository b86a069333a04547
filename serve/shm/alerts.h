// Wakes each client just before its job is due to end. The due time is the dispatcher's estimate,
// corrected by how the model's recent jobs kept to theirs.
#ifndef SF_SERVE_SHM_ALERTS_H
#define SF_SERVE_SHM_ALERTS_H

#include "serve/shm/connection.h"

typedef struct sf_alerts {
    sf_heap due;
    double *stretch; // by model: observed time over estimated, leaning to the short side
} sf_alerts;

// It must not move. Free `alerts` after a failure too.
bool sf_alerts_init(sf_alerts *alerts, int32_t model_count, size_t most_jobs, sf_error *error);

// The job's last slice has been launched.
void sf_alerts_set(sf_alerts *alerts, sf_connection_job *job, int64_t now_ns, int64_t due_ns);

void sf_alerts_send(sf_alerts *alerts, int64_t now_ns);

// The job has its outcome.
void sf_alerts_clear(sf_alerts *alerts, sf_connection_job *job, int64_t now_ns);

void sf_alerts_free(sf_alerts *alerts);

#endif

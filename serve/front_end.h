// A front end brings jobs from outside to a running engine, and takes their outcomes back.
// All of these calls come from the dispatcher's thread, so none may block: a front end does its
// slow work, such as a handshake, on a thread of its own.
#ifndef SF_SERVE_FRONT_END_H
#define SF_SERVE_FRONT_END_H

#include "gpu_backend/captured.h"
#include "policies/core/dispatcher.h"

#include <poll.h>
#include <stdatomic.h>

typedef struct sf_front_end sf_front_end;

typedef enum sf_served_state {
    SF_SERVED_WAITING,
    SF_SERVED_STARTED,   // or ended, so it is too late to cancel it
    SF_SERVED_WITHDRAWN, // nobody wants it any more, and the engine drops what is left of it
} sf_served_state;

// The first member of a front end's own record of a job, which stays put until the job's outcome.
typedef struct sf_served_job {
    sf_front_end *front_end;
    sf_gpu_payload payload;
    _Atomic sf_served_state state;
    int32_t model; // the engine sets it, if the front end has not
} sf_served_job;

typedef struct sf_front_end_ops {
    // Optional: the run's clock has started, so jobs may come.
    bool (*begin)(sf_front_end *front_end, sf_error *error);

    // Notes the jobs that have come. Those of the look before have all been taken.
    void (*look)(sf_front_end *front_end);

    // False if no noted job is left. Otherwise gives when the earliest says that it was submitted,
    // on sf_clock_ns, or SF_NEVER if it does not say. The engine does not trust that time.
    bool (*peek)(sf_front_end *front_end, int64_t *submitted_ns);

    // Gives the job that `peek` saw, and fills in its model and its phases, which stay valid until
    // the next call. Gives NULL if the request turns out to be nonsense.
    sf_served_job *(*take)(sf_front_end *front_end, sf_arrival *arrival);

    // Optional: as in sf_finish_hook.
    void (*ending)(sf_served_job *job, int64_t due_ns);

    // Called once for each job that was taken, also if it was rejected.
    void (*finished)(sf_served_job *job, const sf_job_row *row);

    // The engine is about to sleep. Lists the files through which new jobs will wake it, and gives
    // their number. Sets `*has_news` if something has come since the last look.
    int32_t (*fall_asleep)(sf_front_end *front_end, struct pollfd *files, bool *has_news);

    // Follows each `fall_asleep`, and is given the same files.
    void (*wake)(sf_front_end *front_end, const struct pollfd *files);

    // Optional: the engine finishes the jobs that it has, and rejects any more.
    void (*drain)(sf_front_end *front_end);

    // As in sf_job_source. It is called even if `begin` was not.
    void (*end)(sf_front_end *front_end, const sf_error *failure);
} sf_front_end_ops;

// The first member of each front end's own struct.
struct sf_front_end {
    const sf_front_end_ops *ops;
    int32_t most_files; // that `fall_asleep` lists
    atomic_bool has_withdrawals;
};

// Any thread may call these two, from a job's submission for as long as its record lasts. The job
// still gets its outcome, at the engine's next look: dropped, unless all of it had been launched.

static inline void sf_served_job_withdraw(sf_served_job *job) {
    job->state = SF_SERVED_WITHDRAWN;
    job->front_end->has_withdrawals = true;
}

// Withdraws the job unless it has started, and gives whether it did.
static inline bool sf_served_job_cancel(sf_served_job *job) {
    sf_served_state waiting = SF_SERVED_WAITING;
    if (!atomic_compare_exchange_strong(&job->state, &waiting, SF_SERVED_WITHDRAWN)) return false;
    job->front_end->has_withdrawals = true;
    return true;
}

#endif

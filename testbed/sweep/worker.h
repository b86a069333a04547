// A forked process that exchanges whole messages with its parent. It ends when the parent does,
// and leaves SIGINT and SIGTERM to the parent, which stops it through `control`.
#ifndef SF_TESTBED_SWEEP_WORKER_H
#define SF_TESTBED_SWEEP_WORKER_H

#include "policies/core/play.h"

#include <sys/types.h>

// Start from {0}.
typedef struct sf_worker {
    pid_t pid; // 0 while there is no process
    int channel;
    sf_play_control *control;    // in memory that both share
    int64_t pulse, pulse_cpu_ns; // the last one seen, and the processor time used by then
} sf_worker;

// The new process calls `serve` and exits.
bool sf_worker_start(sf_worker *worker, void (*serve)(sf_worker *self, void *context),
                     void *context, sf_error *error);

// For either side. Both give false once the other side is gone. Receiving waits.
bool sf_worker_send(const sf_worker *worker, const void *message, size_t bytes);
bool sf_worker_receive(const sf_worker *worker, void *message, size_t bytes);

// The processor time that the worker has used since its dispatcher's pulse was seen to change.
// Ask often. A process that sleeps or is suspended uses none.
int64_t sf_worker_stuck_ns(sf_worker *worker);

// Whether the other side has sent a message, or has gone, within that time.
bool sf_worker_is_ready(const sf_worker *worker, int milliseconds);

// If `count` workers take every core that this process may use, keeps this one to the `index`th.
void sf_worker_pin(const sf_worker *worker, int32_t index, int32_t count);

void sf_worker_kill(const sf_worker *worker);

// Hangs up and waits for the process. Unless it is NULL, `how` gets the way that the process ended:
// "was killed by signal 11 (Segmentation fault)". Gives that signal, or 0.
int sf_worker_end(sf_worker *worker, sf_error *how);

// How many cores this process may use, by its affinity and its cgroup's quota.
int32_t sf_usable_cores(void);

#endif

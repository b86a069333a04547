// The dispatcher's loop in a server. It spins while there are jobs, and else sleeps.
#ifndef SF_SERVE_SHM_LOOP_H
#define SF_SERVE_SHM_LOOP_H

#include "serve/shm/intake.h"

// Starts the dispatcher, serves until `stop` is set and the jobs that it has by then have ended,
// and finishes the dispatcher. A simulated backend keeps pace with the wall clock.
bool sf_serve_until_stopped(sf_intake *intake, sf_backend *backend, sf_event_sink sink,
                            const atomic_bool *stop, const sf_warnings *warnings, sf_error *error);

#endif

// The clients, as the dispatcher's thread sees them: it turns their requests into jobs, and jobs'
// outcomes into notices. While jobs run, its only system calls wake a client or the listener.
#ifndef SF_SERVE_SHM_INTAKE_H
#define SF_SERVE_SHM_INTAKE_H

#include "serve/shm/alerts.h"
#include "serve/shm/listener.h"

typedef struct sf_intake {
    sf_listener *listener;
    sf_dispatcher *dispatcher;
    int64_t queue_size; // the most open jobs, of all clients; 0 once it drains
    sf_alerts alerts;

    sf_seat **seats; // those that it has
    int32_t seat_count;
    int32_t turn;     // which of them is served first
    uint32_t changes; // the listener's, as last seen
    bool has_leavers; // dismissed connections, whose jobs are still in flight
    struct pollfd *polled;

    int64_t faulty_clients;
    const char *last_fault;
} sf_intake;

// It must not move. Free `intake` after a failure too.
bool sf_intake_init(sf_intake *intake, sf_listener *listener, sf_dispatcher *dispatcher,
                    int32_t queue_size, sf_error *error);

sf_finish_hook sf_intake_hook(sf_intake *intake);

// Notes how many requests are waiting, and gives whether there is anything to take.
bool sf_intake_look(sf_intake *intake);

// Submits or rejects the requests that the last look saw, as arriving now. Takes in new clients,
// and gives up those that have left or written nonsense.
bool sf_intake_take(sf_intake *intake, sf_error *error);

// Returns when there may be something to take, on a signal, or after `timeout_ms`.
void sf_intake_sleep(sf_intake *intake, int timeout_ms);

// Tells the clients that it takes no more jobs, and rejects any that come all the same.
void sf_intake_drain(sf_intake *intake);

void sf_intake_dismiss_all(sf_intake *intake, const char *reason);

void sf_intake_free(sf_intake *intake);

#endif

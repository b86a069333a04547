// The shared-memory front end: it turns clients' requests into jobs, and jobs' outcomes into
// notices. While jobs run, its only system calls wake a client or the listener.
#ifndef SF_SERVE_SHM_INTAKE_H
#define SF_SERVE_SHM_INTAKE_H

#include "serve/shm/alerts.h"
#include "serve/shm/listener.h"

typedef struct sf_intake {
    sf_front_end front_end;
    sf_listener *listener;
    const sf_catalogue *catalogue;
    sf_dispatcher *dispatcher;
    sf_alerts alerts;

    sf_peer **peers; // the listener's active ones
    int32_t peer_count;
    uint32_t changes;               // the listener's count, as last seen
    bool may_release;               // a connection may have ended, and have no open job left
    bool has_requests;              // some were noted, and may not all have been taken
    int32_t turn;                   // the peer whose request was last peeked at
    sf_phase phases[SF_MOST_TERMS]; // of the job last taken

    int64_t faulty_clients;
    const char *last_fault;
} sf_intake;

// It starts the listener when the engine begins. It must not move. Free it after a failure too.
bool sf_intake_init(sf_intake *intake, sf_listener *listener, const sf_catalogue *catalogue,
                    sf_dispatcher *dispatcher, int32_t queue_size, sf_error *error);

// Reports the clients that were cut off.
void sf_intake_warn(const sf_intake *intake, const sf_warnings *warnings);

void sf_intake_free(sf_intake *intake);

#endif

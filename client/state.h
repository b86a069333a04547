// The inside of <sofrito/client.h>: client.c opens it, and jobs.c submits and waits.
#ifndef SF_CLIENT_STATE_H
#define SF_CLIENT_STATE_H

#include "client/link.h"
#include "client/rings.h"

#include <sofrito/client.h>
#include <sys/queue.h>

typedef enum slot_state { SLOT_FREE, SLOT_HELD, SLOT_SUBMITTED, SLOT_ENDED } slot_state;

typedef struct client_slot {
    sf_client_job job;
    slot_state state;
    bool cancelled; // as its flag in the shared memory
    int64_t spin_until_ns;
    TAILQ_ENTRY(client_slot) link; // in the list of its state, unless it is held
} client_slot;

TAILQ_HEAD(slot_list, client_slot);

struct sf_client {
    sf_link link;
    sf_rings rings;
    const sf_catalogue_header *catalogue;
    sf_server_info server;
    sf_served_model *models;
    const char *(*term_names)[SF_SLOT_TERMS]; // by model
    sf_tensor *tensors;                       // `most_buffers` for each model

    client_slot *slots;
    void **buffers; // `most_buffers` for each slot
    // The submitted ones are in order of `spin_until_ns`, the latest last.
    struct slot_list free, submitted, ended;

    int64_t checked_ns;          // when the server was last seen alive
    const char *_Atomic failure; // set once no notice can come
};

#endif

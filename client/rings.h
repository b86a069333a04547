// The two rings between one client and its server: requests one way, and notices the other.
// Neither can overflow while the client keeps to one job for each slot, so no side ever waits for
// room, and a client that stops reading holds up nobody.
//
// A side that means to sleep says so and then looks once more; the other puts and then looks
// whether to wake it. Those accesses are sequentially consistent, so one always sees the other.
#ifndef SF_CLIENT_RINGS_H
#define SF_CLIENT_RINGS_H

#include "client/protocol.h"

// One side's private view.
typedef struct sf_rings {
    sf_control *control;
    volatile sf_job_request *requests;
    volatile int64_t *submission_times; // or NULL
    sf_notice *notices;
    uint32_t capacity;
    uint32_t put, taken; // by this side; they wrap around
} sf_rings;

// The server calls it before the client has the memory.
sf_rings sf_rings_at(char *memory, const sf_layout *layout);

// The client's side.

// Gives whether the server sleeps, and must be woken through the socket.
bool sf_rings_request(sf_rings *rings, sf_job_request request, int64_t now_ns);

// False if there is none.
bool sf_rings_take_notice(sf_rings *rings, sf_notice *notice);

// Returns when there is a notice, after `timeout_ns`, or sooner.
void sf_rings_sleep(sf_rings *rings, int64_t timeout_ns);

// The server's side. The client may have written anything, so the caller checks what these give.

static inline uint32_t sf_rings_requests_waiting(const sf_rings *rings) {
    return atomic_load(&rings->control->requests) - rings->taken;
}

// When the next request says that it was submitted, or INT64_MAX if it does not say.
static inline int64_t sf_rings_next_submitted_ns(const sf_rings *rings) {
    uint32_t index = rings->taken & (rings->capacity - 1);
    __builtin_prefetch((const void *)&rings->requests[index]);
    int64_t time_ns = rings->submission_times[index];
    return time_ns ? time_ns : INT64_MAX;
}

// Copies the request, which the client can then change no more.
sf_job_request sf_rings_take_request(sf_rings *rings);

// Wakes the client if it sleeps.
void sf_rings_notify(sf_rings *rings, sf_notice notice);

// `reason` is for SF_CLOSED_FOR_GOOD, and else NULL.
void sf_rings_announce(sf_rings *rings, sf_service service, const char *reason);

#endif

// Lets other threads of the process wake a sleeping engine. The engine says that it will sleep and
// then looks once more; a thread puts its job and then rings. So one always sees the other.
#ifndef SF_SERVE_DOORBELL_H
#define SF_SERVE_DOORBELL_H

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>

typedef struct sf_doorbell {
    atomic_bool sleeps;
    int file; // an eventfd, which the owner closes
} sf_doorbell;

// False, with errno set and no file, if it cannot.
static inline bool sf_doorbell_open(sf_doorbell *doorbell) {
    doorbell->file = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return doorbell->file >= 0;
}

// Reading first leaves the cache line shared while the engine is awake.
static inline void sf_doorbell_ring(sf_doorbell *doorbell) {
    if (doorbell->sleeps && atomic_exchange(&doorbell->sleeps, false))
        eventfd_write(doorbell->file, 1);
}

// For a front end's `fall_asleep` and `wake`.

static inline struct pollfd sf_doorbell_fall_asleep(sf_doorbell *doorbell) {
    doorbell->sleeps = true;
    return (struct pollfd){doorbell->file, POLLIN};
}

static inline void sf_doorbell_wake(sf_doorbell *doorbell, struct pollfd polled) {
    doorbell->sleeps = false;
    if (polled.revents) eventfd_read(polled.fd, &(eventfd_t){0});
}

#endif

#include "client/rings.h"

#include "base/units.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

sf_rings sf_rings_at(char *memory, const sf_layout *layout) {
    sf_control *control = (void *)memory;
    return (sf_rings){
        .control = control,
        .requests = (void *)(memory + layout->requests),
        .submission_times =
            control->submission_times ? (void *)(memory + control->submission_times) : NULL,
        .notices = (void *)(memory + layout->notices),
        .capacity = layout->capacity,
    };
}

// Reading first leaves the cache line shared while the other side is awake.
static bool claim_wake(_Atomic uint32_t *sleeps) {
    return atomic_load(sleeps) && atomic_exchange(sleeps, 0);
}

bool sf_rings_request(sf_rings *rings, sf_job_request request, int64_t now_ns) {
    uint32_t index = rings->put & (rings->capacity - 1);
    rings->requests[index] = request;
    if (rings->submission_times) rings->submission_times[index] = now_ns;
    atomic_store(&rings->control->requests, ++rings->put);
    return claim_wake(&rings->control->server_sleeps);
}

bool sf_rings_take_notice(sf_rings *rings, sf_notice *notice) {
    const sf_notice *next = &rings->notices[rings->taken & (2 * rings->capacity - 1)];
    __builtin_prefetch(next);
    if (atomic_load(&rings->control->notices) == rings->taken) return false;
    *notice = *next;
    rings->taken++;
    return true;
}

void sf_rings_sleep(sf_rings *rings, int64_t timeout_ns) {
    struct timespec timeout = sf_timespec_of(timeout_ns);
    atomic_store(&rings->control->client_sleeps, 1);
    syscall(SYS_futex, &rings->control->notices, FUTEX_WAIT, rings->taken, &timeout);
    atomic_store_explicit(&rings->control->client_sleeps, 0, memory_order_relaxed);
}

sf_job_request sf_rings_take_request(sf_rings *rings) {
    return rings->requests[rings->taken++ & (rings->capacity - 1)];
}

static void wake_client(sf_control *control) {
    if (claim_wake(&control->client_sleeps)) syscall(SYS_futex, &control->notices, FUTEX_WAKE, 1);
}

void sf_rings_notify(sf_rings *rings, sf_notice notice) {
    rings->notices[rings->put & (2 * rings->capacity - 1)] = notice;
    atomic_store(&rings->control->notices, ++rings->put);
    wake_client(rings->control);
}

void sf_rings_announce(sf_rings *rings, sf_service service, const char *reason) {
    sf_control *control = rings->control;
    if (reason) snprintf(control->reason, sizeof control->reason, "%s", reason);
    atomic_store(&control->service, service);
    wake_client(control);
}

// Both ends of the rings, in two threads at one address, where ThreadSanitizer can see them meet.
#include "base/units.h"
#include "client/rings.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <semaphore.h>

enum { SLOTS = 8, JOBS = 20000 };

typedef struct shared {
    sf_control control;
    sf_job_request requests[SLOTS];
    sf_notice notices[2 * SLOTS];
    int64_t buffers[SLOTS];
    sem_t wakes_server; // in place of the socket
} shared;

// The counts start just short of wrapping around.
#define FIRST_COUNT (UINT32_MAX - 100)

static sf_rings rings_of(shared *memory) {
    sf_layout layout = {SLOTS, SLOTS, offsetof(shared, requests), offsetof(shared, notices)};
    sf_rings rings = sf_rings_at((char *)memory, &layout);
    rings.put = rings.taken = FIRST_COUNT;
    return rings;
}

static void *square_each(void *context) {
    shared *memory = context;
    sf_rings rings = rings_of(memory);
    for (int64_t job = 0; job < JOBS; job++) {
        while (sf_rings_requests_waiting(&rings) == 0) {
            atomic_store(&memory->control.server_sleeps, 1);
            if (sf_rings_requests_waiting(&rings) == 0) sem_wait(&memory->wakes_server);
            atomic_store(&memory->control.server_sleeps, 0);
        }
        sf_job_request request = sf_rings_take_request(&rings);
        sf_rings_notify(&rings, (sf_notice){request.slot, SF_NOTICE_ENDING});
        memory->buffers[request.slot] *= request.model;
        sf_rings_notify(&rings, (sf_notice){request.slot, SF_NOTICE_DONE, .job = job});
    }
    return NULL;
}

static void request(shared *memory, sf_rings *rings, uint32_t slot, uint32_t job) {
    memory->buffers[slot] = job;
    if (sf_rings_request(rings, (sf_job_request){slot, job}, 0)) sem_post(&memory->wakes_server);
}

// Either side sleeps for good if the other ever fails to wake it.
static sf_notice next_notice(sf_rings *rings) {
    sf_notice notice;
    while (!sf_rings_take_notice(rings, &notice)) sf_rings_sleep(rings, 3600 * SF_SECOND);
    return notice;
}

static void jobs_and_their_data_cross_in_order_and_no_wake_is_lost(void **state) {
    (void)state;
    static shared memory = {.control = {.requests = FIRST_COUNT, .notices = FIRST_COUNT}};
    sem_init(&memory.wakes_server, 0, 0);
    pthread_t server;
    require(pthread_create(&server, NULL, square_each, &memory) == 0);
    sf_rings rings = rings_of(&memory);
    for (uint32_t slot = 0; slot < SLOTS; slot++) request(&memory, &rings, slot, slot);
    for (uint32_t job = 0; job < JOBS; job++) {
        require(next_notice(&rings).kind == SF_NOTICE_ENDING);
        sf_notice done = next_notice(&rings);
        require(done.kind == SF_NOTICE_DONE && done.job == job && done.slot == job % SLOTS);
        require(memory.buffers[done.slot] == (int64_t)job * job);
        if (job + SLOTS < JOBS) request(&memory, &rings, done.slot, job + SLOTS);
    }
    pthread_join(server, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_and_their_data_cross_in_order_and_no_wake_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

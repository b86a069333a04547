// A fixed ring of events from one thread to another, with no lock and no system call.
#ifndef SF_DATABASE_RING_H
#define SF_DATABASE_RING_H

#include "database/events.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

enum { SF_RING_EVENTS = 1 << 18 };

// Start from zeroes. Each side keeps its last sight of the other's count, so that the two share a
// cache line only when the ring looks full or empty.
typedef struct sf_ring {
    alignas(64) atomic_size_t pushed;
    size_t seen_popped;
    alignas(64) atomic_size_t popped;
    size_t seen_pushed;
    alignas(64) sf_event events[SF_RING_EVENTS];
} sf_ring;

// False if the ring is full.
static inline bool sf_ring_push(sf_ring *ring, const sf_event *event) {
    size_t pushed = atomic_load_explicit(&ring->pushed, memory_order_relaxed);
    if (pushed - ring->seen_popped == SF_RING_EVENTS) {
        ring->seen_popped = atomic_load_explicit(&ring->popped, memory_order_acquire);
        if (pushed - ring->seen_popped == SF_RING_EVENTS) return false;
    }
    ring->events[pushed % SF_RING_EVENTS] = *event;
    atomic_store_explicit(&ring->pushed, pushed + 1, memory_order_release);
    return true;
}

// False if the ring is empty.
static inline bool sf_ring_pop(sf_ring *ring, sf_event *event) {
    size_t popped = atomic_load_explicit(&ring->popped, memory_order_relaxed);
    if (popped == ring->seen_pushed) {
        ring->seen_pushed = atomic_load_explicit(&ring->pushed, memory_order_acquire);
        if (popped == ring->seen_pushed) return false;
    }
    *event = ring->events[popped % SF_RING_EVENTS];
    atomic_store_explicit(&ring->popped, popped + 1, memory_order_release);
    return true;
}

#endif

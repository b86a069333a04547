// The event queue. Events order by time, then by insertion.
//
// About ten events are pending, in an order that no branch predictor can guess. So the soonest lie
// unsorted in slots, and the next is found without a branch. Any others wait in a heap.
#ifndef SF_SIM_AGENDA_H
#define SF_SIM_AGENDA_H

#include "base/array.h"
#include "base/error.h"
#include "base/heap.h"

#include <math.h>
#include <sofrito/option.h>

// About 146 years, which leaves room to add any one stage's time.
#define SF_LATEST_NS (INT64_MAX / 2)

typedef enum sf_timer_kind {
    SF_TIMER_STAGE_READY, // of a slice
    SF_TIMER_STAGE_END,   // of a slice
    SF_TIMER_SLICE_END,   // of one that coasts, or has no stages
    SF_TIMER_GROUP_END,
} sf_timer_kind;

// Part of whatever waits for an event.
typedef struct sf_timer {
    sf_heap_node node;
    sf_timer_kind kind;
} sf_timer;

// A slot's key is a whole number: from the top, the time since `epoch_ns`, the event's turn and the
// slot. It is kept as a double, since the lesser of two then takes one instruction.
enum {
    SF_AGENDA_SLOTS = 64,
    SF_AGENDA_TIME_SHIFT = 20,
    SF_AGENDA_TIES = 1 << SF_AGENDA_TIME_SHIFT
};
#define SF_AGENDA_REACH_NS (INT64_C(1) << (53 - SF_AGENDA_TIME_SHIFT))

typedef struct sf_agenda {
    int64_t next_ns;
    int32_t next_slot;
    int32_t turn;  // rises in steps of SF_AGENDA_SLOTS
    uint64_t used; // a bit for each slot; 0 only if `later` is empty too
    int64_t epoch_ns;
    int64_t later_ns;             // no event in a slot is due after it, and none in the heap before
    double keys[SF_AGENDA_SLOTS]; // infinite in a free slot
    sf_timer *timers[SF_AGENDA_SLOTS];
    sf_heap later;
    int64_t first_tie, last_tie;
} sf_agenda;

void sf_agenda_init(sf_agenda *agenda);
void sf_agenda_free(sf_agenda *agenda);

// The rare halves of the functions below.
bool sf_agenda_add_slowly(sf_agenda *agenda, int64_t time_ns, sf_timer *timer, sf_error *error);
void sf_agenda_refill(sf_agenda *agenda);

// SF_NEVER if it is empty.
static inline int64_t sf_agenda_next_ns(const sf_agenda *agenda) {
    return agenda->next_ns;
}

static inline double sf_lesser(double a, double b) {
    return a < b ? a : b;
}

static inline void sf_agenda_find_next(sf_agenda *agenda) {
    double least = INFINITY;
    const double *keys = agenda->keys;
    for (uint64_t used = agenda->used; used; used >>= 16, keys += 16) {
        double part[4];
        for (int i = 0; i < 4; i++)
            part[i] =
                sf_lesser(sf_lesser(keys[i], keys[i + 4]), sf_lesser(keys[i + 8], keys[i + 12]));
        least =
            sf_lesser(least, sf_lesser(sf_lesser(part[0], part[1]), sf_lesser(part[2], part[3])));
    }
    int64_t key = (int64_t)least;
    agenda->next_ns = agenda->epoch_ns + (key >> SF_AGENDA_TIME_SHIFT);
    agenda->next_slot = (int32_t)(key & (SF_AGENDA_SLOTS - 1));
}

static inline sf_timer *sf_agenda_pop(sf_agenda *agenda) {
    sf_timer *timer = agenda->timers[agenda->next_slot];
    agenda->keys[agenda->next_slot] = INFINITY;
    agenda->used ^= UINT64_C(1) << agenda->next_slot;
    if (agenda->used)
        sf_agenda_find_next(agenda);
    else
        sf_agenda_refill(agenda);
    return timer;
}

static inline void sf_agenda_fill_slot(sf_agenda *agenda, int64_t time_ns, sf_timer *timer) {
    int32_t slot = __builtin_ctzll(~agenda->used);
    agenda->used |= agenda->used + 1;
    agenda->keys[slot] =
        (double)((time_ns - agenda->epoch_ns) * SF_AGENDA_TIES + agenda->turn + slot);
    agenda->timers[slot] = timer;
    agenda->turn += SF_AGENDA_SLOTS;
    // As a branch, this lets the processor begin the next event before it knows this one's time.
    if (__builtin_expect(time_ns < agenda->next_ns, 0)) {
        agenda->next_ns = time_ns;
        agenda->next_slot = slot;
    }
}

static inline bool sf_agenda_add(sf_agenda *agenda, int64_t time_ns, sf_timer *timer,
                                 sf_error *error) {
    if (time_ns >= agenda->later_ns || time_ns <= agenda->epoch_ns - SF_AGENDA_REACH_NS ||
        agenda->used == UINT64_MAX || agenda->turn == SF_AGENDA_TIES)
        return sf_agenda_add_slowly(agenda, time_ns, timer, error);
    sf_agenda_fill_slot(agenda, time_ns, timer);
    return true;
}

#endif

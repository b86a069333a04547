// The event queue. Events order by time, then by insertion.
//
// A few dozen events are pending and most new ones are due soon, so the soonest are kept in a
// short sorted array, where an insertion moves only a few. Any others overflow into a heap.
#ifndef SF_SIM_AGENDA_H
#define SF_SIM_AGENDA_H

#include "base/error.h"
#include "base/heap.h"

#include <sofrito/option.h>

enum { SF_AGENDA_SOON = 64 };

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

typedef struct sf_agenda_entry {
    int64_t time_ns;
    sf_timer *timer;
} sf_agenda_entry;

typedef struct sf_agenda {
    sf_agenda_entry soon[1 + SF_AGENDA_SOON]; // the soonest is last; the first is due SF_NEVER
    size_t count;                             // 0 only if `later` is empty too
    sf_heap later;
    int64_t later_ns; // when the first of them is due, or SF_LATEST_NS
    int64_t first_tie, last_tie;
} sf_agenda;

void sf_agenda_init(sf_agenda *agenda);
void sf_agenda_free(sf_agenda *agenda);

// The rare halves of the functions below.
bool sf_agenda_add_later(sf_agenda *agenda, int64_t time_ns, sf_timer *timer, sf_error *error);
bool sf_agenda_spill(sf_agenda *agenda, sf_error *error);
void sf_agenda_refill(sf_agenda *agenda);

// SF_NEVER if it is empty.
static inline int64_t sf_agenda_next_ns(const sf_agenda *agenda) {
    return agenda->soon[agenda->count].time_ns;
}

static inline sf_timer *sf_agenda_pop(sf_agenda *agenda) {
    sf_timer *timer = agenda->soon[agenda->count--].timer;
    if (agenda->count == 0 && agenda->later.count > 0) sf_agenda_refill(agenda);
    return timer;
}

static inline bool sf_agenda_add(sf_agenda *agenda, int64_t time_ns, sf_timer *timer,
                                 sf_error *error) {
    if (agenda->count == SF_AGENDA_SOON && !sf_agenda_spill(agenda, error)) return false;
    if (time_ns >= agenda->later_ns) return sf_agenda_add_later(agenda, time_ns, timer, error);
    sf_agenda_entry *at = &agenda->soon[++agenda->count];
    for (; at[-1].time_ns <= time_ns; at--) *at = at[-1];
    *at = (sf_agenda_entry){time_ns, timer};
    return true;
}

#endif

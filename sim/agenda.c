#include "sim/agenda.h"

void sf_agenda_init(sf_agenda *agenda) {
    *agenda = (sf_agenda){.next_ns = SF_NEVER};
    for (int slot = 0; slot < SF_AGENDA_SLOTS; slot++) agenda->keys[slot] = INFINITY;
}

void sf_agenda_free(sf_agenda *agenda) {
    sf_heap_free(&agenda->later);
}

static void put_later(sf_agenda *agenda, int64_t time_ns, int64_t tie, sf_timer *timer) {
    timer->node = (sf_heap_node){0};
    sf_heap_place(&agenda->later, &timer->node, time_ns, tie);
}

// The slots' events come before all those of the heap, also at the same time.
static void empty_slots(sf_agenda *agenda) {
    agenda->first_tie -= SF_AGENDA_TIES;
    for (; agenda->used; agenda->used &= agenda->used - 1) {
        int slot = __builtin_ctzll(agenda->used);
        int64_t key = (int64_t)agenda->keys[slot];
        put_later(agenda, agenda->epoch_ns + (key >> SF_AGENDA_TIME_SHIFT),
                  agenda->first_tie + (key & (SF_AGENDA_TIES - 1)), agenda->timers[slot]);
        agenda->keys[slot] = INFINITY;
    }
}

bool sf_agenda_add_slowly(sf_agenda *agenda, int64_t time_ns, sf_timer *timer, sf_error *error) {
    if (time_ns >= SF_LATEST_NS)
        return sf_bad_input(error, "the run would last over a century; check the workload's units");
    if (!sf_heap_reserve(&agenda->later, agenda->later.count + SF_AGENDA_SLOTS + 1))
        return sf_no_memory(error);
    put_later(agenda, time_ns, ++agenda->last_tie, timer);
    if (time_ns < agenda->later_ns) empty_slots(agenda);
    if (!agenda->used) sf_agenda_refill(agenda);
    return true;
}

// Half the slots stay free for new events.
void sf_agenda_refill(sf_agenda *agenda) {
    agenda->next_ns = SF_NEVER;
    const sf_heap_entry *top = sf_heap_top(&agenda->later);
    if (!top) return;
    agenda->turn = 0;
    agenda->epoch_ns = top->key;
    agenda->later_ns = sf_min(top->key + SF_AGENDA_REACH_NS, SF_LATEST_NS);
    for (int i = 0; i < SF_AGENDA_SLOTS / 2 && top && top->key < agenda->later_ns; i++) {
        sf_agenda_fill_slot(agenda, top->key, SF_OWNER(top->node, sf_timer, node));
        sf_heap_place(NULL, top->node, 0, 0);
        top = sf_heap_top(&agenda->later);
    }
    if (top) agenda->later_ns = sf_min(agenda->later_ns, top->key);
}

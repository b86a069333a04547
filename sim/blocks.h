// The block scheduler. Ready kernels are served by priority, then in order, and nothing passes one
// that still has blocks to place on the same SMs. Blocks that start and end together are one
// group, and one event.
#ifndef SF_SIM_BLOCKS_H
#define SF_SIM_BLOCKS_H

#include "database/events.h"
#include "sim/contention.h"
#include "sim/slab.h"

typedef struct sf_blocks {
    sf_sms sms;
    const sf_device *device;
    sf_agenda *agenda;
    sf_event_sink sink;
    sf_slab groups;
    sf_slice_list placing; // resident kernels with blocks to place, in the order of their turns
    sf_slice_list outside; // ready kernels beyond the limit
    int64_t resident;
    sf_crowd crowd;
    int64_t releases; // groups that have ended
    int64_t dispatching_until_ns;
    const sf_sim_slice *stuck; // it has found the GPU full since the last of those, or NULL
    bool settled;              // all that can be placed has been
} sf_blocks;

void sf_blocks_init(sf_blocks *blocks, const sf_device *device, bool vectorised, sf_agenda *agenda,
                    sf_event_sink sink);

void sf_blocks_free(sf_blocks *blocks);

// Each function that is given `until_ns` may place blocks. The caller adds no event that is due
// before that time, except in answer to one on the agenda.

// Takes the slice's stage, a kernel that has started up.
bool sf_blocks_add(sf_blocks *blocks, sf_sim_slice *slice, int64_t now_ns, int64_t until_ns,
                   sf_error *error);

// Takes a SF_TIMER_GROUP_END, and sets `done` to the slice whose kernel has now ended, or NULL.
bool sf_blocks_end(sf_blocks *blocks, sf_timer *timer, int64_t now_ns, int64_t until_ns,
                   sf_sim_slice **done, sf_error *error);

// When to call sf_blocks_place, after the events of that instant; SF_NEVER if there is no need.
static inline int64_t sf_blocks_next_ns(const sf_blocks *blocks, int64_t now_ns) {
    return blocks->settled ? SF_NEVER : sf_max(blocks->dispatching_until_ns, now_ns);
}

// Places what fits of the next kernel in line.
bool sf_blocks_place(sf_blocks *blocks, int64_t now_ns, int64_t until_ns, sf_error *error);

#endif

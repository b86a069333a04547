// The block scheduler. Ready kernels are served by priority, then in order, and nothing passes one
// that still has blocks to place on the same SMs. Blocks that start and end together are one
// group, and one event.
#ifndef SF_SIM_BLOCKS_H
#define SF_SIM_BLOCKS_H

#include "database/events.h"
#include "sim/contention.h"
#include "sim/slab.h"

enum { SF_MAX_PRIORITIES = 32 };

// A list for each priority. Start from {0}.
typedef struct sf_ranked_slices {
    uint32_t used; // a bit for each list
    sf_slice_list lists[SF_MAX_PRIORITIES];
} sf_ranked_slices;

typedef struct sf_blocks {
    sf_sms sms;
    // Masks of lanes: those that no kernel further up the line waits for, and a partition's.
    alignas(32) uint16_t open[SF_MAX_SMS], confined[SF_MAX_SMS];
    const sf_device *device;
    sf_agenda *agenda;
    sf_event_sink sink;
    sf_slab groups;
    sf_ranked_slices placing; // resident kernels with blocks to place
    sf_ranked_slices outside; // ready kernels beyond the limit
    int64_t resident;
    sf_crowd crowd;
    int64_t releases; // groups that have ended
    int64_t dispatching_until_ns;
    bool settled; // all that can be placed has been
} sf_blocks;

void sf_blocks_init(sf_blocks *blocks, const sf_device *device, bool vectorised, sf_agenda *agenda,
                    sf_event_sink sink);

void sf_blocks_free(sf_blocks *blocks);

// Takes the slice's stage, a kernel that has started up.
void sf_blocks_add(sf_blocks *blocks, sf_sim_slice *slice);

// Takes a SF_TIMER_GROUP_END. Returns the slice whose kernel has now ended, or NULL.
sf_sim_slice *sf_blocks_end(sf_blocks *blocks, sf_timer *timer);

// When to call sf_blocks_place, after the events of that instant; SF_NEVER if there is no need.
static inline int64_t sf_blocks_next_ns(const sf_blocks *blocks, int64_t now_ns) {
    return blocks->settled ? SF_NEVER : sf_max(blocks->dispatching_until_ns, now_ns);
}

// Places what fits of the next kernel in line. The caller adds no event that is due before
// `until_ns`, except in answer to one on the agenda.
bool sf_blocks_place(sf_blocks *blocks, int64_t now_ns, int64_t until_ns, sf_error *error);

#endif

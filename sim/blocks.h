// The block scheduler. Ready kernels are served by priority, then in order, and nothing passes one
// that still has blocks to place. Blocks that start and end together are one batch, and one event.
#ifndef SF_SIM_BLOCKS_H
#define SF_SIM_BLOCKS_H

#include "database/events.h"
#include "sim/slab.h"
#include "sim/slice.h"

enum { SF_MAX_PRIORITIES = 32 };

// A list for each priority. Start from {0}.
typedef struct sf_ranked_slices {
    uint32_t used; // a bit for each list
    sf_slice_list lists[SF_MAX_PRIORITIES];
} sf_ranked_slices;

typedef struct sf_blocks {
    sf_sms sms;
    const sf_device *device;
    sf_agenda *agenda;
    sf_event_sink sink;
    sf_slab batches;
    sf_ranked_slices placing; // resident kernels with blocks to place
    sf_ranked_slices outside; // ready kernels beyond the limit
    int64_t resident;
    int64_t running; // resident kernels with blocks on the SMs
    int64_t dispatching_until_ns;
    sf_timer dispatch_timer;
    bool awaits_dispatch;      // that timer is set
    const sf_sim_slice *stuck; // found no room, and nothing has ended since
} sf_blocks;

void sf_blocks_init(sf_blocks *blocks, const sf_device *device, bool vectorised, sf_agenda *agenda,
                    sf_event_sink sink);

void sf_blocks_free(sf_blocks *blocks);

// Takes the slice's stage, a kernel that began to start up at `start_ns` and is now ready.
void sf_blocks_add(sf_blocks *blocks, sf_sim_slice *slice);

// Takes a SF_TIMER_BATCH_END or SF_TIMER_DISPATCH_END. Returns the slice whose kernel has now
// ended, or NULL.
sf_sim_slice *sf_blocks_end(sf_blocks *blocks, sf_timer *timer);

// Places what fits. Call it after the last event of each instant. The caller adds no event that is
// due before `until_ns`, except in answer to one on the agenda.
bool sf_blocks_place(sf_blocks *blocks, int64_t now_ns, int64_t until_ns, sf_error *error);

#endif

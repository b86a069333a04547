// What is free on each SM, and where a kernel's blocks go.
//
// Adjacent SMs that hold the same blocks are one lane, so even a crowded GPU has only about ten.
// Each fact about them is a row of 16-bit numbers. A lane splits, in every row, when only some of
// its SMs get a block. Equal lanes are merged once they fill a vector, and have grown by a third.
#ifndef SF_SIM_SMS_H
#define SF_SIM_SMS_H

#include "base/array.h"
#include "devices/device.h"

#include <stdalign.h>

// The first rows say what is free on each of a lane's SMs.
enum {
    SF_SLOTS,
    SF_WARPS,
    SF_REGISTERS,
    SF_SHARED, // counted from the carve-out
    SF_RESOURCES,
    SF_CARVEOUT = SF_RESOURCES, // means nothing while the SM is empty
    SF_OPEN,                    // UINT16_MAX, or 0 if no block may be placed there
    SF_WIDTH,                   // the lane's SMs; 0 past the last lane
    SF_SM_ROWS,
};

enum { SF_VECTOR_LANES = 16 };

// What one block takes, in the units of sf_sms.
typedef struct sf_block_need {
    uint16_t amount[SF_RESOURCES];
    uint16_t carveout, taken_carveout;
    // free / amount is (free * reciprocal) >> (16 + shift).
    uint16_t reciprocal[SF_RESOURCES], shift[SF_RESOURCES];
    uint16_t blocks_per_sm;
} sf_block_need;

typedef struct sf_sms sf_sms;

typedef struct sf_placed {
    int32_t blocks;
    int32_t room; // for more of them, on the SMs that got the last
} sf_placed;

typedef struct sf_set_link {
    struct sf_set_link *previous, *next;
} sf_set_link;

// Blocks of one kernel that hold their places. It needs sf_block_set_bytes, and must not move.
typedef struct sf_block_set {
    sf_set_link link;
    alignas(32) uint16_t counts[]; // a row: how many each of a lane's SMs has
} sf_block_set;

// The parts that have a vectorised form.
typedef struct sf_sms_ops {
    sf_placed (*place)(sf_sms *sms, const sf_block_need *need, int32_t wanted, uint16_t *counts);
    void (*release)(sf_sms *sms, const sf_block_need *need, const uint16_t *counts);
    // As many blocks take the places of these. That changes only the carve-outs of SMs that empty.
    void (*renew)(sf_sms *sms, const sf_block_need *need, const uint16_t *counts);
    // The lane keeps its first `width` SMs, and the others form the next.
    void (*split)(sf_sms *sms, int32_t lane, int32_t width);
    // Keeps only the lanes that differ from the one before, which take in the others' SMs.
    void (*merge)(sf_sms *sms);
} sf_sms_ops;

// It must not move.
struct sf_sms {
    alignas(32) uint16_t rows[SF_SM_ROWS][SF_MAX_SMS];
    sf_set_link sets;   // a ring
    uint16_t all_slots; // of an empty SM
    int32_t count, lanes;
    int32_t merge_lanes; // with this many, it is time to merge
    sf_sms_ops ops;
};

// With `vectorised`, it takes AVX2 if this processor has it. The results are the same.
void sf_sms_init(sf_sms *sms, const sf_device *device, bool vectorised);

sf_block_need sf_sms_need(const sf_device *device, const sf_stage *kernel);

size_t sf_block_set_bytes(const sf_sms *sms);

static inline uint16_t *sf_counts_of(sf_set_link *link) {
    return SF_OWNER(link, sf_block_set, link)->counts;
}

static inline void sf_sms_add_set(sf_sms *sms, sf_block_set *set) {
    set->link = (sf_set_link){&sms->sets, sms->sets.next};
    set->link.next->previous = sms->sets.next = &set->link;
}

// Its blocks keep their places, until sf_sms_release_one frees each.
static inline void sf_sms_remove_set(const sf_block_set *set) {
    set->link.previous->next = set->link.next;
    set->link.next->previous = set->link.previous;
}

// Places up to `wanted` blocks, at least 1, on the open SMs. Each goes to the SM with the most room
// for it, the first of them if several tie. If it places any, they become `set`.
static inline sf_placed sf_sms_place(sf_sms *sms, const sf_block_need *need, int32_t wanted,
                                     sf_block_set *set) {
    if (sms->lanes >= sms->merge_lanes) {
        sms->ops.merge(sms);
        sms->merge_lanes = (int32_t)sf_max(sms->lanes + sms->lanes / 3, SF_VECTOR_LANES);
    }
    sf_sms_add_set(sms, set);
    sf_placed placed = sms->ops.place(sms, need, wanted, set->counts);
    if (placed.blocks == 0) sf_sms_remove_set(set);
    return placed;
}

static inline void sf_sms_release(sf_sms *sms, const sf_block_need *need, sf_block_set *set) {
    sms->ops.release(sms, need, set->counts);
    sf_sms_remove_set(set);
}

void sf_sms_release_one(sf_sms *sms, const sf_block_need *need, int32_t sm);

// The last `blocks` of `set`, counted SM by SM, become `tail`.
void sf_sms_split_set(sf_sms *sms, sf_block_set *set, int64_t blocks, sf_block_set *tail);

// Fills in how many of the set's blocks each SM has.
void sf_sms_spell_out(const sf_sms *sms, const sf_block_set *set, uint16_t *counts);

// All SMs begin open.
void sf_sms_set_open(sf_sms *sms, int32_t first, int32_t count, bool open);
bool sf_sms_is_open(const sf_sms *sms, int32_t sm);

// Leaves `ops` alone where there is no AVX2.
void sf_sms_choose_avx2(sf_sms_ops *ops);

#endif

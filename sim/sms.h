// What is free on each SM, and where a kernel's blocks go. Each resource is an array of 16-bit
// amounts with a lane for each SM.
#ifndef SF_SIM_SMS_H
#define SF_SIM_SMS_H

#include "devices/device.h"

#include <stdalign.h>

enum { SF_SLOTS, SF_WARPS, SF_REGISTERS, SF_SHARED, SF_RESOURCES };

// Lanes come in groups of this many. Those past the last SM never have room.
enum { SF_LANE_GROUP = 16 };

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

// A set of blocks is a count for each lane, aligned as the arrays of sf_sms are.
typedef struct sf_sms_ops {
    // Places up to `wanted` blocks, at least 1, where `allowed` is UINT16_MAX and not 0. Each goes
    // to the SM with the most room for it, the first of them if several tie. If it places any, it
    // fills `counts`.
    sf_placed (*place)(sf_sms *sms, const sf_block_need *need, int32_t wanted,
                       const uint16_t *allowed, uint16_t *counts);
    void (*release)(sf_sms *sms, const sf_block_need *need, const uint16_t *counts);
} sf_sms_ops;

struct sf_sms {
    // Shared memory counts from the SM's carve-out, which means nothing while the SM is empty.
    alignas(32) uint16_t free[SF_RESOURCES][SF_MAX_SMS];
    alignas(32) uint16_t carveout[SF_MAX_SMS];
    uint16_t all_slots; // of an empty SM
    int32_t count, lanes;
    sf_sms_ops ops;
};

// With `vectorised`, it takes AVX2 if this processor has it. The results are the same.
void sf_sms_init(sf_sms *sms, const sf_device *device, bool vectorised);

sf_block_need sf_sms_need(const sf_device *device, const sf_stage *kernel);

void sf_sms_release_one(sf_sms *sms, const sf_block_need *need, int32_t sm);

// Leaves `ops` alone where there is no AVX2.
void sf_sms_choose_avx2(sf_sms_ops *ops);

#endif

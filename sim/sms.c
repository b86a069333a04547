// The portable form of placement, and the units of each resource.
#include "sim/sms.h"

#include "base/array.h"

#include <string.h>

// Amounts are doubled, since the reciprocal of 1 would not fit in 16 bits.
enum { SCALE = 2 };
// An SM's registers. Fine enough for any number of blocks per SM to have a share of its own.
enum { ALL_REGISTERS = 8192 };

static uint16_t shared_amount(const sf_device *device, int64_t bytes) {
    return (uint16_t)(SCALE * (bytes / device->shared_unit_bytes));
}

// Where the banks hold fewer blocks than the sum of their registers would, a block is charged for
// its part of what they leave unused.
static uint16_t register_amount(const sf_device *device, const sf_footprint *footprint) {
    int64_t amount = (int64_t)footprint->registers * ALL_REGISTERS / device->registers_per_sm;
    int64_t more = footprint->blocks_per_sm + 1;
    bool limited_by_banks = more <= device->blocks_per_sm &&
                            more * footprint->warps * SF_WARP_THREADS <= device->threads_per_sm &&
                            more * footprint->shared_bytes <= device->shared_bytes_per_sm;
    return (uint16_t)sf_max(amount, limited_by_banks ? ALL_REGISTERS / more + 1 : SCALE);
}

// Exact for dividends below 2^15 (Granlund and Montgomery).
static void set_reciprocal(sf_block_need *need, int resource) {
    int64_t amount = need->amount[resource];
    if (amount == 0) return;
    uint16_t shift = 0;
    while (INT64_C(2) << shift < amount) shift++;
    need->shift[resource] = shift;
    need->reciprocal[resource] = (uint16_t)sf_divide_up(INT64_C(1) << (16 + shift), amount);
}

sf_block_need sf_sms_need(const sf_device *device, const sf_stage *kernel) {
    sf_footprint footprint = sf_kernel_footprint(device, kernel);
    sf_block_need need = {
        .amount[SF_SLOTS] = SCALE,
        .amount[SF_WARPS] = (uint16_t)(SCALE * footprint.warps),
        .amount[SF_REGISTERS] = register_amount(device, &footprint),
        .amount[SF_SHARED] = shared_amount(device, footprint.shared_bytes),
        .carveout = shared_amount(device, footprint.carveout_bytes),
        .taken_carveout = shared_amount(device, footprint.taken_carveout_bytes),
        .blocks_per_sm = (uint16_t)footprint.blocks_per_sm,
    };
    for (int resource = 0; resource < SF_RESOURCES; resource++) set_reciprocal(&need, resource);
    return need;
}

static uint16_t least(uint16_t a, uint16_t b) {
    return a < b ? a : b;
}

static uint16_t fits(const sf_sms *sms, const sf_block_need *need, int resource, int32_t sm) {
    uint16_t high =
        (uint16_t)((uint32_t)sms->free[resource][sm] * need->reciprocal[resource] >> 16);
    return (uint16_t)(high >> (need->shift[resource] & 15));
}

// An SM's carve-out changes only while it is empty, and it takes no kernel that needs a larger one.
static void measure_room(const sf_sms *sms, sf_block_need need, const uint16_t *allowed,
                         uint16_t *restrict room) {
    uint16_t unlimited = need.amount[SF_SHARED] == 0 ? UINT16_MAX : 0;
    for (int32_t sm = 0; sm < sms->lanes; sm++) {
        uint16_t blocks = least(
            least(fits(sms, &need, SF_SLOTS, sm), fits(sms, &need, SF_WARPS, sm)),
            least(fits(sms, &need, SF_REGISTERS, sm), fits(sms, &need, SF_SHARED, sm) | unlimited));
        if (sms->carveout[sm] < need.carveout) blocks = 0;
        if (sms->free[SF_SLOTS][sm] == sms->all_slots) blocks = need.blocks_per_sm;
        room[sm] = blocks & allowed[sm];
    }
}

static uint16_t above(uint16_t room, uint16_t level) {
    return (uint16_t)(room - least(room, level));
}

// The blocks that it takes to bring every SM's room down to `level`.
static int32_t room_above(const uint16_t *room, int32_t lanes, uint16_t level) {
    uint16_t blocks = 0;
    for (int32_t sm = 0; sm < lanes; sm++) blocks += above(room[sm], level);
    return blocks;
}

// Turns each SM's room into its part of `blocks`, which are fewer than there is room for.
// Returns the room that is left on the last SM to get one.
static int32_t share_out(uint16_t *room, int32_t lanes, int32_t blocks, uint16_t most_room) {
    uint16_t too_low = 0, level = most_room;
    while (level - too_low > 1) {
        uint16_t middle = (uint16_t)((too_low + level) / 2);
        *(room_above(room, lanes, middle) > blocks ? &too_low : &level) = middle;
    }
    int32_t left = blocks - room_above(room, lanes, level), sm = 0;
    int32_t last_room = level - (left > 0);
    for (; left > 0; sm++) {
        left -= room[sm] >= level;
        room[sm] = above(room[sm], too_low);
    }
    for (; sm < lanes; sm++) room[sm] = above(room[sm], level);
    return last_room;
}

static void take(sf_sms *sms, sf_block_need need, const uint16_t *restrict counts) {
    for (int32_t sm = 0, lanes = sms->lanes; sm < lanes; sm++) {
        bool empty = sms->free[SF_SLOTS][sm] == sms->all_slots;
        sms->carveout[sm] = empty ? need.taken_carveout : sms->carveout[sm];
        sms->free[SF_SHARED][sm] = empty ? need.taken_carveout : sms->free[SF_SHARED][sm];
        for (int resource = 0; resource < SF_RESOURCES; resource++)
            sms->free[resource][sm] -= (uint16_t)(counts[sm] * need.amount[resource]);
    }
}

static sf_placed place(sf_sms *sms, const sf_block_need *need, int32_t wanted,
                       const uint16_t *allowed, uint16_t *counts) {
    measure_room(sms, *need, allowed, counts);
    int32_t room = room_above(counts, sms->lanes, 0);
    sf_placed placed = {room, 0};
    if (room == 0) return placed;
    if (room > wanted)
        placed = (sf_placed){wanted, share_out(counts, sms->lanes, wanted, need->blocks_per_sm)};
    take(sms, *need, counts);
    return placed;
}

static void release(sf_sms *sms, const sf_block_need *need, const uint16_t *restrict counts) {
    for (int resource = 0; resource < SF_RESOURCES; resource++) {
        uint16_t amount = need->amount[resource];
        for (int32_t sm = 0, lanes = sms->lanes; sm < lanes; sm++)
            sms->free[resource][sm] += (uint16_t)(counts[sm] * amount);
    }
}

void sf_sms_release_one(sf_sms *sms, const sf_block_need *need, int32_t sm) {
    for (int resource = 0; resource < SF_RESOURCES; resource++)
        sms->free[resource][sm] += need->amount[resource];
}

void sf_sms_init(sf_sms *sms, const sf_device *device, bool vectorised) {
    memset(sms, 0, sizeof *sms);
    sms->count = (int32_t)device->sms;
    sms->lanes = (int32_t)sf_round_up(device->sms, SF_LANE_GROUP);
    sms->all_slots = (uint16_t)(SCALE * device->blocks_per_sm);
    for (int32_t sm = 0; sm < sms->count; sm++) {
        sms->free[SF_SLOTS][sm] = sms->all_slots;
        sms->free[SF_WARPS][sm] = (uint16_t)(SCALE * device->threads_per_sm / SF_WARP_THREADS);
        sms->free[SF_REGISTERS][sm] = ALL_REGISTERS;
    }
    sms->ops = (sf_sms_ops){place, release};
    if (vectorised) sf_sms_choose_avx2(&sms->ops);
}

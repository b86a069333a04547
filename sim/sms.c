// The portable form of placement, the upkeep of lanes, and the units of each resource.
#include "sim/sms.h"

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

// An SM's carve-out changes only while it is empty, and it takes no kernel that needs a larger one.
static uint16_t room_in(const sf_sms *sms, const sf_block_need *need, int32_t lane) {
    if (!sms->rows[SF_OPEN][lane]) return 0;
    if (sms->rows[SF_SLOTS][lane] == sms->all_slots) return need->blocks_per_sm;
    int64_t room = sms->rows[SF_CARVEOUT][lane] < need->carveout ? 0 : UINT16_MAX;
    for (int resource = 0; resource < SF_RESOURCES; resource++)
        if (need->amount[resource] > 0)
            room = sf_min(room, sms->rows[resource][lane] * need->reciprocal[resource] >>
                                    (16 + need->shift[resource]));
    return (uint16_t)room;
}

static uint16_t above(uint16_t room, int32_t level) {
    return (uint16_t)sf_max(room - level, 0);
}

// The blocks that it takes to bring every SM's room down to `level`.
static int32_t room_above(const sf_sms *sms, const uint16_t *room, int32_t level) {
    int32_t blocks = 0;
    for (int32_t lane = 0; lane < sms->lanes; lane++)
        blocks += above(room[lane], level) * sms->rows[SF_WIDTH][lane];
    return blocks;
}

static void repeat_lane(uint16_t *row, int32_t lane, int32_t lanes) {
    memmove(&row[lane + 1], &row[lane], (size_t)(lanes - lane) * sizeof *row);
}

static void split(sf_sms *sms, int32_t lane, int32_t width) {
    for (int row = 0; row < SF_SM_ROWS; row++) repeat_lane(sms->rows[row], lane, sms->lanes);
    for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
        repeat_lane(sf_counts_of(set), lane, sms->lanes);
    sms->rows[SF_WIDTH][lane] = (uint16_t)width;
    sms->rows[SF_WIDTH][lane + 1] -= (uint16_t)width;
    sms->lanes++;
}

// Turns each SM's room into its part of `blocks`, which are fewer than there is room for.
// Returns the room that is left on the last SM to get one.
static int32_t share_out(sf_sms *sms, uint16_t *room, int32_t blocks, int32_t most_room) {
    int32_t too_low = 0, level = most_room;
    while (level - too_low > 1) {
        int32_t middle = (too_low + level) / 2;
        *(room_above(sms, room, middle) > blocks ? &too_low : &level) = middle;
    }
    int32_t left = blocks - room_above(sms, room, level), last_room = level - (left > 0);
    for (int32_t lane = 0; lane < sms->lanes; lane++) {
        bool extra = left > 0 && room[lane] >= level;
        if (extra && left < sms->rows[SF_WIDTH][lane]) split(sms, lane, left);
        left -= extra * sms->rows[SF_WIDTH][lane];
        room[lane] = above(room[lane], level - extra);
    }
    return last_room;
}

static void add_room(sf_sms *sms, const sf_block_need *need, int32_t lane, int32_t blocks) {
    for (int resource = 0; resource < SF_RESOURCES; resource++)
        sms->rows[resource][lane] += (uint16_t)(blocks * need->amount[resource]);
}

static void take(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    for (int32_t lane = 0; lane < sms->lanes; lane++) {
        if (sms->rows[SF_SLOTS][lane] == sms->all_slots)
            sms->rows[SF_CARVEOUT][lane] = sms->rows[SF_SHARED][lane] = need->taken_carveout;
        add_room(sms, need, lane, -counts[lane]);
    }
}

static sf_placed place(sf_sms *sms, const sf_block_need *need, int32_t wanted, uint16_t *counts) {
    for (int32_t lane = 0; lane < sms->lanes; lane++) counts[lane] = room_in(sms, need, lane);
    sf_placed placed = {room_above(sms, counts, 0), 0};
    if (placed.blocks > wanted)
        placed = (sf_placed){wanted, share_out(sms, counts, wanted, need->blocks_per_sm)};
    take(sms, need, counts);
    return placed;
}

static void release(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    for (int32_t lane = 0; lane < sms->lanes; lane++) add_room(sms, need, lane, counts[lane]);
}

static void renew(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    release(sms, need, counts);
    take(sms, need, counts);
}

static bool repeats(sf_sms *sms, int32_t lane) {
    for (int row = 0; row < SF_WIDTH; row++)
        if (sms->rows[row][lane] != sms->rows[row][lane - 1]) return false;
    for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
        if (sf_counts_of(set)[lane] != sf_counts_of(set)[lane - 1]) return false;
    return true;
}

static void merge(sf_sms *sms) {
    int32_t last = 0;
    for (int32_t lane = 1; lane < sms->lanes; lane++) {
        uint16_t width = sms->rows[SF_WIDTH][lane];
        if (!repeats(sms, lane)) {
            last++;
            for (int row = 0; row < SF_WIDTH; row++) sms->rows[row][last] = sms->rows[row][lane];
            for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
                sf_counts_of(set)[last] = sf_counts_of(set)[lane];
        }
        sms->rows[SF_WIDTH][lane] = 0;
        sms->rows[SF_WIDTH][last] += width;
    }
    sms->lanes = last + 1;
}

void sf_sms_init(sf_sms *sms, const sf_device *device, bool vectorised) {
    *sms = (sf_sms){
        .all_slots = (uint16_t)(SCALE * device->blocks_per_sm),
        .count = (int32_t)device->sms,
        .lanes = 1,
        .sets = {&sms->sets, &sms->sets},
        .ops = {place, release, renew, split, merge},
    };
    sms->rows[SF_SLOTS][0] = sms->all_slots;
    sms->rows[SF_WARPS][0] = (uint16_t)(SCALE * device->threads_per_sm / SF_WARP_THREADS);
    sms->rows[SF_REGISTERS][0] = ALL_REGISTERS;
    sms->rows[SF_OPEN][0] = UINT16_MAX;
    sms->rows[SF_WIDTH][0] = (uint16_t)sms->count;
    if (vectorised) sf_sms_choose_avx2(&sms->ops);
}

// Vectorised placement works on one lane more than there are, which a split may need.
size_t sf_block_set_bytes(const sf_sms *sms) {
    return sizeof(sf_block_set) +
           (size_t)sf_round_up(sms->count + 1, SF_VECTOR_LANES) * sizeof(uint16_t);
}

// The lane that holds the SM. It leaves in `sm` how many of that lane's come before it.
static int32_t find_lane(const sf_sms *sms, int32_t *sm) {
    int32_t lane = 0;
    while (*sm >= sms->rows[SF_WIDTH][lane]) *sm -= sms->rows[SF_WIDTH][lane++];
    return lane;
}

// The lane that begins with the SM, which may be the one after the last.
static int32_t begin_lane_at(sf_sms *sms, int32_t sm) {
    if (sms->lanes == sms->count) return sm;
    if (sm == sms->count) return sms->lanes;
    int32_t lane = find_lane(sms, &sm);
    if (sm > 0) sms->ops.split(sms, lane++, sm);
    return lane;
}

void sf_sms_release_one(sf_sms *sms, const sf_block_need *need, int32_t sm) {
    int32_t lane = begin_lane_at(sms, sm);
    if (sms->rows[SF_WIDTH][lane] > 1) sms->ops.split(sms, lane, 1);
    add_room(sms, need, lane, 1);
}

void sf_sms_split_set(sf_sms *sms, sf_block_set *set, int64_t blocks, sf_block_set *tail) {
    memset(tail, 0, sf_block_set_bytes(sms));
    sf_sms_add_set(sms, tail);
    for (int32_t lane = sms->lanes - 1; blocks > 0; lane--) {
        if (set->counts[lane] == 0) continue;
        int64_t each = sf_min(set->counts[lane], blocks), others = sms->rows[SF_WIDTH][lane];
        int64_t width = sf_min(blocks / each, others);
        if (width < others) sms->ops.split(sms, lane++, (int32_t)(others - width));
        tail->counts[lane] = (uint16_t)each;
        set->counts[lane] -= (uint16_t)each;
        blocks -= each * width;
    }
}

void sf_sms_spell_out(const sf_sms *sms, const sf_block_set *set, uint16_t *counts) {
    for (int32_t lane = 0; lane < sms->lanes; lane++)
        for (int32_t i = 0; i < sms->rows[SF_WIDTH][lane]; i++) *counts++ = set->counts[lane];
}

void sf_sms_set_open(sf_sms *sms, int32_t first, int32_t count, bool open) {
    int32_t lane = begin_lane_at(sms, first), end = begin_lane_at(sms, first + count);
    memset(&sms->rows[SF_OPEN][lane], open ? UINT8_MAX : 0,
           (size_t)(end - lane) * sizeof(uint16_t));
}

bool sf_sms_is_open(const sf_sms *sms, int32_t sm) {
    return sms->rows[SF_OPEN][find_lane(sms, &sm)];
}

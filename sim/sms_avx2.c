// Placement as in sms.c, sixteen SMs at a time.
#include "sim/sms.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

typedef __m256i group;

AVX2 static inline group load(const uint16_t *lanes) {
    return _mm256_load_si256((const group *)lanes);
}

AVX2 static inline void store(uint16_t *lanes, group value) {
    _mm256_store_si256((group *)lanes, value);
}

AVX2 static inline group every(int value) {
    return _mm256_set1_epi16((short)value);
}

AVX2 static inline int32_t sum(group value) {
    __m128i half = _mm_add_epi16(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1));
    half = _mm_add_epi16(half, _mm_srli_si128(half, 8));
    return (int32_t)((uint64_t)_mm_cvtsi128_si64(half) * UINT64_C(0x0001000100010001) >> 48);
}

AVX2 static inline group fits(const sf_sms *sms, const sf_block_need *need, int resource,
                              int32_t sm) {
    group high =
        _mm256_mulhi_epu16(load(&sms->free[resource][sm]), every(need->reciprocal[resource]));
    return _mm256_srl_epi16(high, _mm_cvtsi32_si128(need->shift[resource]));
}

AVX2 static inline group is_empty(const sf_sms *sms, group all_slots, int32_t sm) {
    return _mm256_cmpeq_epi16(load(&sms->free[SF_SLOTS][sm]), all_slots);
}

AVX2 static inline int32_t measure_room(const sf_sms *sms, sf_block_need need,
                                        const uint16_t *allowed, uint16_t *room) {
    group unlimited = every(need.amount[SF_SHARED] == 0 ? -1 : 0), total = every(0);
    group all_slots = every(sms->all_slots);
    for (int32_t sm = 0, lanes = sms->lanes; sm < lanes; sm += SF_LANE_GROUP) {
        group blocks = _mm256_min_epu16(
            _mm256_min_epu16(fits(sms, &need, SF_SLOTS, sm), fits(sms, &need, SF_WARPS, sm)),
            _mm256_min_epu16(fits(sms, &need, SF_REGISTERS, sm),
                             fits(sms, &need, SF_SHARED, sm) | unlimited));
        blocks &= ~_mm256_cmpgt_epi16(every(need.carveout), load(&sms->carveout[sm]));
        blocks = _mm256_max_epu16(blocks, is_empty(sms, all_slots, sm) & every(need.blocks_per_sm));
        blocks &= load(&allowed[sm]);
        store(&room[sm], blocks);
        total = _mm256_add_epi16(total, blocks);
    }
    return sum(total);
}

AVX2 static inline int32_t room_above(const uint16_t *room, int32_t lanes, int32_t level) {
    group total = every(0);
    for (int32_t sm = 0; sm < lanes; sm += SF_LANE_GROUP)
        total = _mm256_add_epi16(total, _mm256_subs_epu16(load(&room[sm]), every(level)));
    return sum(total);
}

// How many of a group's lanes are set, up to and including each one.
AVX2 static inline group running_count(group set) {
    group count = _mm256_abs_epi16(set);
    count = _mm256_add_epi16(count, _mm256_slli_si256(count, 2));
    count = _mm256_add_epi16(count, _mm256_slli_si256(count, 4));
    count = _mm256_add_epi16(count, _mm256_slli_si256(count, 8));
    group last = _mm256_shuffle_epi8(count, every(0x0f0e));
    return _mm256_add_epi16(count, _mm256_permute2x128_si256(last, last, 0x08));
}

AVX2 static inline int32_t share_out(uint16_t *room, int32_t lanes, int32_t blocks,
                                     int32_t most_room) {
    int32_t too_low = 0, level = most_room, left = blocks;
    while (level - too_low > 1) {
        int32_t middle = (too_low + level) / 2, over = blocks - room_above(room, lanes, middle);
        too_low = over < 0 ? middle : too_low;
        level = over < 0 ? level : middle;
        left = over < 0 ? left : over;
    }
    int32_t last_room = level - (left > 0);
    for (int32_t sm = 0; sm < lanes; sm += SF_LANE_GROUP) {
        group own = load(&room[sm]), tied = _mm256_cmpgt_epi16(own, every(too_low));
        group extra = tied & ~_mm256_cmpgt_epi16(running_count(tied), every(left));
        store(&room[sm], _mm256_sub_epi16(_mm256_subs_epu16(own, every(level)), extra));
        left -= __builtin_popcount((unsigned)_mm256_movemask_epi8(tied)) / 2;
    }
    return last_room;
}

AVX2 static inline void take(sf_sms *sms, sf_block_need need, const uint16_t *counts) {
    group all_slots = every(sms->all_slots), carveout = every(need.taken_carveout);
    for (int32_t sm = 0, lanes = sms->lanes; sm < lanes; sm += SF_LANE_GROUP) {
        group empty = is_empty(sms, all_slots, sm), count = load(&counts[sm]);
        store(&sms->carveout[sm], _mm256_blendv_epi8(load(&sms->carveout[sm]), carveout, empty));
        for (int resource = 0; resource < SF_RESOURCES; resource++) {
            group left = load(&sms->free[resource][sm]);
            if (resource == SF_SHARED) left = _mm256_blendv_epi8(left, carveout, empty);
            store(&sms->free[resource][sm],
                  _mm256_sub_epi16(left, _mm256_mullo_epi16(count, every(need.amount[resource]))));
        }
    }
}

AVX2 static sf_placed place(sf_sms *sms, const sf_block_need *need, int32_t wanted,
                            const uint16_t *allowed, uint16_t *counts) {
    int32_t room = measure_room(sms, *need, allowed, counts);
    sf_placed placed = {room, 0};
    if (room == 0) return placed;
    if (room > wanted)
        placed = (sf_placed){wanted, share_out(counts, sms->lanes, wanted, need->blocks_per_sm)};
    take(sms, *need, counts);
    return placed;
}

AVX2 static void release(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    sf_block_need own = *need;
    for (int32_t sm = 0, lanes = sms->lanes; sm < lanes; sm += SF_LANE_GROUP) {
        group count = load(&counts[sm]);
        for (int resource = 0; resource < SF_RESOURCES; resource++)
            store(&sms->free[resource][sm],
                  _mm256_add_epi16(load(&sms->free[resource][sm]),
                                   _mm256_mullo_epi16(count, every(own.amount[resource]))));
    }
}

void sf_sms_choose_avx2(sf_sms_ops *ops) {
    if (__builtin_cpu_supports("avx2")) *ops = (sf_sms_ops){place, release};
}

#else

void sf_sms_choose_avx2(sf_sms_ops *ops) {
    (void)ops;
}

#endif

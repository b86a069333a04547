// Placement as in sms.c, sixteen lanes at a time.
#include "sim/sms.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

typedef __m256i vector;

AVX2 static inline vector load(const uint16_t *lanes) {
    return _mm256_load_si256((const vector *)lanes);
}

AVX2 static inline void store(uint16_t *lanes, vector value) {
    _mm256_store_si256((vector *)lanes, value);
}

AVX2 static inline vector every(int value) {
    return _mm256_set1_epi16((short)value);
}

AVX2 static inline int32_t sum(vector value) {
    __m128i half = _mm_add_epi16(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1));
    half = _mm_add_epi16(half, _mm_srli_si128(half, 8));
    return (int32_t)((uint64_t)_mm_cvtsi128_si64(half) * UINT64_C(0x0001000100010001) >> 48);
}

AVX2 static inline vector numbers_from(int32_t lane) {
    return _mm256_add_epi16(
        every(lane), _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

// The sum of a vector's lanes, up to and including each one.
AVX2 static inline vector running_sum(vector value) {
    value = _mm256_add_epi16(value, _mm256_slli_epi64(value, 16));
    value = _mm256_add_epi16(value, _mm256_slli_epi64(value, 32));
    value = _mm256_add_epi16(value, _mm256_slli_si256(_mm256_shufflelo_epi16(value, 0xff), 8));
    vector last = _mm256_shuffle_epi8(value, every(0x0f0e));
    return _mm256_add_epi16(value, _mm256_permute2x128_si256(last, last, 0x08));
}

// The lanes before those of the vector at `at`. That before the row's first is of no use.
AVX2 static inline vector before(const uint16_t *row, int32_t at) {
    vector own = load(&row[at]), earlier = load(&row[at > 0 ? at - SF_VECTOR_LANES : 0]);
    return _mm256_alignr_epi8(own, _mm256_permute2x128_si256(earlier, own, 0x21), 14);
}

AVX2 static inline void shift(uint16_t *row, int32_t at, vector moved) {
    store(&row[at], _mm256_blendv_epi8(load(&row[at]), before(row, at), moved));
}

AVX2 static inline void split(sf_sms *sms, int32_t lane, int32_t width) {
    for (int32_t at = sms->lanes++ & -SF_VECTOR_LANES; at >= 0; at -= SF_VECTOR_LANES) {
        vector moved = _mm256_cmpgt_epi16(numbers_from(at), every(lane));
        for (int row = 0; row < SF_SM_ROWS; row++) shift(sms->rows[row], at, moved);
        for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
            shift(sf_counts_of(set), at, moved);
        vector second = _mm256_cmpeq_epi16(numbers_from(at), every(lane + 1));
        vector widths = _mm256_sub_epi16(load(&sms->rows[SF_WIDTH][at]), second & every(width));
        vector first = _mm256_cmpeq_epi16(numbers_from(at), every(lane));
        store(&sms->rows[SF_WIDTH][at], _mm256_blendv_epi8(widths, every(width), first));
    }
}

// Moves the chosen of eight lanes, in order, to `to`, which is not after them.
AVX2 static inline void pack(uint16_t *row, int32_t from, int32_t to, __m128i chosen) {
    _mm_storeu_si128((__m128i *)&row[to],
                     _mm_shuffle_epi8(_mm_load_si128((__m128i *)&row[from]), chosen));
}

AVX2 static void merge(sf_sms *sms) {
    alignas(32) uint16_t changes[SF_MAX_SMS];
    int32_t lanes = sms->lanes, kept = 0;
    for (int32_t at = 0; at < lanes; at += SF_VECTOR_LANES) {
        vector changed = _mm256_cmpeq_epi16(numbers_from(at), every(0));
        for (int row = 0; row < SF_WIDTH; row++)
            changed |= load(&sms->rows[row][at]) ^ before(sms->rows[row], at);
        for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
            changed |= load(&sf_counts_of(set)[at]) ^ before(sf_counts_of(set), at);
        store(&changes[at], changed);
    }
    uint16_t *widths = sms->rows[SF_WIDTH];
    for (int32_t from = 0; from < lanes; from += 8) {
        alignas(16) uint16_t order[8] = {0};
        int32_t to = kept;
        for (int32_t i = 0; i < 8; i++) {
            uint16_t width = widths[from + i];
            order[kept - to] = (uint16_t)(0x0100 + 0x0202 * i); // the numbers of its two bytes
            kept += (changes[from + i] != 0) & (width != 0);
            widths[from + i] = 0;
            widths[kept - 1] += width;
        }
        __m128i chosen = _mm_load_si128((__m128i *)order);
        for (int row = 0; row < SF_WIDTH; row++) pack(sms->rows[row], from, to, chosen);
        for (sf_set_link *set = sms->sets.next; set != &sms->sets; set = set->next)
            pack(sf_counts_of(set), from, to, chosen);
    }
    sms->lanes = kept;
}

AVX2 static inline vector fits(const sf_sms *sms, const sf_block_need *need, int resource,
                               int32_t at) {
    vector high =
        _mm256_mulhi_epu16(load(&sms->rows[resource][at]), every(need->reciprocal[resource]));
    return _mm256_srl_epi16(high, _mm_cvtsi32_si128(need->shift[resource]));
}

AVX2 static inline vector is_empty(const sf_sms *sms, int32_t at) {
    return _mm256_cmpeq_epi16(load(&sms->rows[SF_SLOTS][at]), every(sms->all_slots));
}

AVX2 static inline void measure_room(const sf_sms *sms, int32_t lanes, const sf_block_need *need,
                                     uint16_t *room) {
    vector unlimited = _mm256_cmpeq_epi16(every(need->amount[SF_SHARED]), every(0));
    for (int32_t at = 0; at < lanes; at += SF_VECTOR_LANES) {
        vector blocks = _mm256_min_epu16(
            _mm256_min_epu16(fits(sms, need, SF_SLOTS, at), fits(sms, need, SF_WARPS, at)),
            _mm256_min_epu16(fits(sms, need, SF_REGISTERS, at),
                             fits(sms, need, SF_SHARED, at) | unlimited));
        blocks &= ~_mm256_cmpgt_epi16(every(need->carveout), load(&sms->rows[SF_CARVEOUT][at]));
        blocks = _mm256_max_epu16(blocks, is_empty(sms, at) & every(need->blocks_per_sm));
        store(&room[at], blocks & load(&sms->rows[SF_OPEN][at]));
    }
}

// Its lanes sum to the blocks that it takes to bring every SM's room down to `level`.
AVX2 static inline vector room_above(const sf_sms *sms, int32_t lanes, const uint16_t *room,
                                     vector level) {
    vector total = every(0);
    for (int32_t at = 0; at < lanes; at += SF_VECTOR_LANES) {
        vector above = _mm256_subs_epu16(load(&room[at]), level);
        total = _mm256_add_epi16(total, _mm256_mullo_epi16(above, load(&sms->rows[SF_WIDTH][at])));
    }
    return total;
}

AVX2 static inline vector most_room(const sf_sms *sms, int32_t lanes, const uint16_t *room) {
    vector most = every(0);
    for (int32_t at = 0; at < lanes; at += SF_VECTOR_LANES)
        most = _mm256_max_epu16(most,
                                _mm256_sign_epi16(load(&room[at]), load(&sms->rows[SF_WIDTH][at])));
    __m128i half = _mm_max_epu16(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1));
    return ~_mm256_broadcastw_epi16(_mm_minpos_epu16(~half));
}

// The sums of eight vectors.
AVX2 static inline __m128i sums(const vector *each) {
    vector pairs[4], fours[2];
    for (size_t i = 0; i < 4; i++)
        pairs[i] = _mm256_add_epi16(_mm256_unpacklo_epi16(each[2 * i], each[2 * i + 1]),
                                    _mm256_unpackhi_epi16(each[2 * i], each[2 * i + 1]));
    for (size_t i = 0; i < 2; i++)
        fours[i] = _mm256_add_epi16(_mm256_unpacklo_epi32(pairs[2 * i], pairs[2 * i + 1]),
                                    _mm256_unpackhi_epi32(pairs[2 * i], pairs[2 * i + 1]));
    vector all = _mm256_add_epi16(_mm256_unpacklo_epi64(fours[0], fours[1]),
                                  _mm256_unpackhi_epi64(fours[0], fours[1]));
    return _mm_add_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
}

// The lowest level to which `blocks` bring every SM's room down, with `left` of them over. They are
// fewer than there is room for. It tries eight levels at a time, from the top.
AVX2 static inline int32_t find_level(const sf_sms *sms, int32_t lanes, const uint16_t *room,
                                      int32_t blocks, int32_t *left) {
    vector level = most_room(sms, lanes, room);
    alignas(16) uint16_t needed[16]; // for the level `top`, at 7, and for the eight below it
    needed[7] = 0;
    for (;;) {
        int32_t top = _mm256_extract_epi16(level, 0);
        vector above[8];
        for (int i = 0; i < 8; i++)
            above[i] = room_above(sms, lanes, room, _mm256_subs_epu16(level, every(i + 1)));
        __m128i totals = sums(above);
        _mm_store_si128((__m128i *)&needed[8], totals);
        __m128i enough = _mm_cmpeq_epi16(_mm_subs_epu16(totals, _mm_set1_epi16((short)blocks)),
                                         _mm_setzero_si128());
        int32_t steps = __builtin_ctz(~(unsigned)_mm_movemask_epi8(enough)) / 2;
        if (steps < 8) {
            *left = blocks - needed[7 + steps];
            return top - steps;
        }
        needed[7] = needed[15];
        level = _mm256_sub_epi16(level, every(8));
    }
}

// The lane after the first `count` SMs that have more room than `too_low`; there are further ones.
AVX2 static inline int32_t cut_after(sf_sms *sms, const uint16_t *room, int32_t too_low,
                                     int32_t count) {
    for (int32_t at = 0;; at += SF_VECTOR_LANES) {
        vector tied = _mm256_cmpgt_epi16(load(&room[at]), every(too_low));
        alignas(32) uint16_t ends[SF_VECTOR_LANES];
        store(ends, running_sum(tied & load(&sms->rows[SF_WIDTH][at])));
        int beyond = _mm256_movemask_epi8(_mm256_cmpgt_epi16(load(ends), every(count)));
        if (beyond) {
            int32_t lane = at + __builtin_ctz((unsigned)beyond) / 2;
            count -= ends[lane - at] - sms->rows[SF_WIDTH][lane];
            if (count > 0) split(sms, lane++, count);
            return lane;
        }
        count -= ends[SF_VECTOR_LANES - 1];
    }
}

// Each SM's room becomes its blocks: those above `level`, and one more before the lane `cut`.
AVX2 static inline void take(sf_sms *sms, int32_t lanes, const sf_block_need *need, uint16_t *room,
                             int32_t level, int32_t cut) {
    vector carveout = every(need->taken_carveout);
    for (int32_t at = 0; at < lanes; at += SF_VECTOR_LANES) {
        vector extra = _mm256_cmpgt_epi16(every(cut), numbers_from(at)), empty = is_empty(sms, at);
        vector count = _mm256_subs_epu16(load(&room[at]), _mm256_add_epi16(every(level), extra));
        store(&room[at], count);
        store(&sms->rows[SF_CARVEOUT][at],
              _mm256_blendv_epi8(load(&sms->rows[SF_CARVEOUT][at]), carveout, empty));
        for (int resource = 0; resource < SF_RESOURCES; resource++) {
            vector left = load(&sms->rows[resource][at]);
            if (resource == SF_SHARED) left = _mm256_blendv_epi8(left, carveout, empty);
            store(&sms->rows[resource][at],
                  _mm256_sub_epi16(left, _mm256_mullo_epi16(count, every(need->amount[resource]))));
        }
    }
}

AVX2 static inline sf_placed place_in(sf_sms *sms, int32_t lanes, const sf_block_need *need,
                                      int32_t wanted, uint16_t *counts) {
    measure_room(sms, lanes, need, counts);
    int32_t room = sum(room_above(sms, lanes, counts, every(0)));
    if (room == 0) return (sf_placed){0};
    if (room <= wanted) {
        take(sms, lanes, need, counts, 0, 0);
        return (sf_placed){room, 0};
    }
    int32_t left, level = find_level(sms, lanes, counts, wanted, &left);
    take(sms, lanes, need, counts, level, cut_after(sms, counts, level - 1, left));
    return (sf_placed){wanted, level - (left > 0)};
}

// Its loops unroll for the usual numbers of vectors, which leave a lane for a split.
AVX2 __attribute__((flatten)) static sf_placed place(sf_sms *sms, const sf_block_need *need,
                                                     int32_t wanted, uint16_t *counts) {
    if (sms->lanes < SF_VECTOR_LANES) return place_in(sms, SF_VECTOR_LANES, need, wanted, counts);
    if (sms->lanes < 2 * SF_VECTOR_LANES)
        return place_in(sms, 2 * SF_VECTOR_LANES, need, wanted, counts);
    return place_in(sms, sms->lanes + (sms->lanes < sms->count), need, wanted, counts);
}

AVX2 static void release(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    sf_block_need own = *need;
    for (int32_t at = 0, lanes = sms->lanes; at < lanes; at += SF_VECTOR_LANES) {
        vector count = load(&counts[at]);
        for (int resource = 0; resource < SF_RESOURCES; resource++)
            store(&sms->rows[resource][at],
                  _mm256_add_epi16(load(&sms->rows[resource][at]),
                                   _mm256_mullo_epi16(count, every(own.amount[resource]))));
    }
}

AVX2 static void renew(sf_sms *sms, const sf_block_need *need, const uint16_t *counts) {
    for (int32_t at = 0, lanes = sms->lanes; at < lanes; at += SF_VECTOR_LANES) {
        uint16_t *carveout = &sms->rows[SF_CARVEOUT][at], *shared = &sms->rows[SF_SHARED][at];
        vector freed = _mm256_mullo_epi16(load(&counts[at]), every(need->amount[SF_SLOTS]));
        vector emptied = _mm256_cmpeq_epi16(_mm256_add_epi16(load(&sms->rows[SF_SLOTS][at]), freed),
                                            every(sms->all_slots));
        vector change = emptied & _mm256_sub_epi16(every(need->taken_carveout), load(carveout));
        store(carveout, _mm256_add_epi16(load(carveout), change));
        store(shared, _mm256_add_epi16(load(shared), change));
    }
}

void sf_sms_choose_avx2(sf_sms_ops *ops) {
    if (__builtin_cpu_supports("avx2")) *ops = (sf_sms_ops){place, release, renew, split, merge};
}

#else

void sf_sms_choose_avx2(sf_sms_ops *ops) {
    (void)ops;
}

#endif

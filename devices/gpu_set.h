// Some of a fleet's GPUs, by their indexes.
#ifndef SF_DEVICES_GPU_SET_H
#define SF_DEVICES_GPU_SET_H

#include "base/error.h"

#include <stdint.h>

enum { SF_MOST_GPUS = 1024 };

// Start from {0}, which is empty.
typedef struct sf_gpu_set {
    uint64_t words[SF_MOST_GPUS / 64];
} sf_gpu_set;

static inline bool sf_gpu_set_has(const sf_gpu_set *set, int64_t gpu) {
    return set->words[gpu / 64] >> (gpu % 64) & 1;
}

static inline void sf_gpu_set_put(sf_gpu_set *set, int64_t gpu, bool member) {
    uint64_t bit = UINT64_C(1) << (gpu % 64);
    set->words[gpu / 64] = member ? set->words[gpu / 64] | bit : set->words[gpu / 64] & ~bit;
}

// `count` GPUs, from `first`.
sf_gpu_set sf_gpu_range(int64_t first, int64_t count);

int32_t sf_gpu_set_count(const sf_gpu_set *set);

// Reads "all", or numbers and ranges such as "0-2, 5", each below `gpus`.
bool sf_gpu_set_parse(sf_gpu_set *set, const char *text, int64_t gpus, sf_error *error);

// As in "0-2, 5". The caller frees it. NULL if memory runs out.
char *sf_gpu_set_text(const sf_gpu_set *set);

#endif

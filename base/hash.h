// 64-bit FNV-1a, to tell inputs apart. Hashes are stored in run databases, so it never changes.
#ifndef SF_BASE_HASH_H
#define SF_BASE_HASH_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define SF_HASH_START UINT64_C(0xcbf29ce484222325)

// Each continues `hash`.
uint64_t sf_hash_bytes(uint64_t hash, const void *bytes, size_t count);
uint64_t sf_hash_integer(uint64_t hash, int64_t value);
// Includes the terminator, so that "ab", "c" differs from "a", "bc". NULL counts as "".
uint64_t sf_hash_text(uint64_t hash, const char *text);
// Mixes in the process and the time, for a run that is like no other.
uint64_t sf_hash_unique(uint64_t hash);
bool sf_hash_file(const char *path, uint64_t *hash, sf_error *error);

// One step of SplitMix64. Unlike FNV, it spreads every bit of its input over the whole result.
static inline uint64_t sf_mix_bits(uint64_t bits) {
    bits += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif

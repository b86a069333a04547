// A factor is the product of four uniform ones around 1. That is close to lognormal, and needs no
// exp, whose last digit differs between C libraries.
#include "sim/jitter.h"

#include "base/hash.h"

#include <math.h>

enum { PARTS = 4, PART_BITS = 16 };

// The product's variance is (1 + spread^2 / 3)^4 - 1.
sf_jitter sf_jitter_of(double deviation, int64_t seed) {
    return (sf_jitter){sqrt(3 * (sqrt(sqrt(1 + deviation * deviation)) - 1)), (uint64_t)seed};
}

double sf_jitter_factor(const sf_jitter *jitter, int64_t job, int64_t step, int32_t stage) {
    uint64_t bits = sf_mix_bits(jitter->seed);
    bits = sf_mix_bits(sf_mix_bits(sf_mix_bits(bits ^ (uint64_t)job) ^ (uint64_t)step) ^
                       (uint64_t)stage);
    double factor = 1;
    for (int part = 0; part < PARTS; part++, bits >>= PART_BITS)
        factor *= 1 + jitter->spread * (2.0 * (uint16_t)bits / UINT16_MAX - 1);
    return factor;
}

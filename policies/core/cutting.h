// Cuts a profile into slices, and estimates what each takes.
#ifndef SF_POLICIES_CORE_CUTTING_H
#define SF_POLICIES_CORE_CUTTING_H

#include "policies/core/backend.h"

#include <sofrito/policy.h>

typedef struct sf_cut_estimate {
    int64_t duration_ns, sm_ns;
    int32_t kernels;
    sf_resources demand;
} sf_cut_estimate;

typedef struct sf_cutting {
    sf_profile_info profile; // it points into `stages`
    sf_stage_info *stages;

    // The first `grains` cuts cover the profile in order. One more, if any, is the whole of it.
    sf_cut *cuts;
    sf_cut_estimate *estimates;
    int32_t grains, cut_count;
} sf_cutting;

// Slices come out as equal as the stages allow, and as near to `grain_ns`.
bool sf_cut_profile(const sf_profile *profile, const sf_device *device, int64_t grain_ns,
                    bool also_whole, sf_cutting *cutting, sf_error *error);

void sf_cutting_free(sf_cutting *cutting);

sf_resources sf_device_capacity(const sf_device *device);

#endif

#include "policies/core/cutting.h"

#include "base/array.h"
#include "workloads/grain.h"

#include <stdlib.h>

// Keep sums of demands and of durations far from overflow.
static const int64_t most_blocks_charged = INT64_C(1) << 24;
static const int64_t longest_profile_ns = INT64_C(1) << 56;

sf_resources sf_device_capacity(const sf_device *device) {
    return (sf_resources){
        .blocks = device->sms * device->blocks_per_sm,
        .threads = device->sms * device->threads_per_sm,
        .registers = device->sms * device->registers_per_sm,
        .shared_bytes = device->sms * device->shared_bytes_per_sm,
    };
}

static sf_stage_info describe(const sf_stage *stage, const sf_device *device) {
    sf_stage_info info = {
        .size = sizeof info,
        .is_kernel = stage->kind == SF_KERNEL,
        .name = stage->name,
        .duration_ns = sf_stage_alone_ns(device, stage) + device->graph_gap_ns,
        .bytes = stage->bytes,
    };
    if (!info.is_kernel) return info;
    info.blocks = stage->blocks;
    info.threads = stage->threads;
    info.registers = stage->registers;
    info.shared_bytes = stage->shared_bytes;
    info.blocks_per_sm = sf_blocks_per_sm(device, stage);
    double filled = (double)info.blocks / (double)(sf_max(info.blocks_per_sm, 1) * device->sms);
    info.sm_ns = (int64_t)((double)info.duration_ns * fmin(filled, 1));
    return info;
}

// A kernel's size is the number of SMs that its blocks would fill.
static sf_cut_estimate estimate(const sf_stage_info *stages, sf_cut cut) {
    sf_cut_estimate sum = {0};
    double largest_sms = 0;
    for (int32_t i = cut.first_stage; i < cut.first_stage + cut.stages; i++) {
        const sf_stage_info *stage = &stages[i];
        sum.duration_ns += stage->duration_ns;
        sum.sm_ns += stage->sm_ns;
        if (!stage->is_kernel) continue;
        sum.kernels++;
        double sms = (double)stage->blocks / (double)sf_max(stage->blocks_per_sm, 1);
        if (sms <= largest_sms) continue;
        largest_sms = sms;
        int64_t blocks = sf_min(stage->blocks, most_blocks_charged);
        sum.demand = (sf_resources){blocks, blocks * stage->threads,
                                    blocks * stage->threads * stage->registers,
                                    blocks * stage->shared_bytes};
    }
    return sum;
}

// How many stages from `first` make the next slice, when they and all after them take `left_ns`.
static int32_t slice_length(const sf_cutting *cutting, int32_t first, int64_t left_ns,
                            int64_t grain_ns) {
    if (grain_ns == SF_GRAIN_KERNEL) return 1;
    int64_t slices = grain_ns >= left_ns ? 1 : (left_ns + grain_ns / 2) / grain_ns;
    if (slices == 1) return cutting->profile.stage_count - first;
    int64_t target_ns = left_ns / slices, sum_ns = cutting->stages[first].duration_ns;
    int32_t end = first + 1;
    while (end < cutting->profile.stage_count &&
           sum_ns + cutting->stages[end].duration_ns / 2 < target_ns)
        sum_ns += cutting->stages[end++].duration_ns;
    return end - first;
}

static int64_t add_cut(sf_cutting *cutting, sf_cut cut) {
    cutting->cuts[cutting->cut_count] = cut;
    cutting->estimates[cutting->cut_count] = estimate(cutting->stages, cut);
    return cutting->estimates[cutting->cut_count++].duration_ns;
}

bool sf_cut_profile(const sf_profile *profile, const sf_device *device, int64_t grain_ns,
                    bool also_whole, sf_cutting *cutting, sf_error *error) {
    if (profile->stage_count < 1) return sf_bad_input(error, "has no stages");
    size_t count = (size_t)profile->stage_count;
    const sf_stage_info **views = calloc(count, sizeof *views);
    *cutting = (sf_cutting){
        .profile = {.size = sizeof cutting->profile,
                    .batch_size = 1,
                    .stage_count = profile->stage_count,
                    .stages = views},
        .stages = calloc(count, sizeof *cutting->stages),
        .cuts = calloc(count + 1, sizeof *cutting->cuts),
        .estimates = calloc(count + 1, sizeof *cutting->estimates),
    };
    if (!views || !cutting->stages || !cutting->cuts || !cutting->estimates)
        return sf_no_memory(error);

    for (size_t i = 0; i < count; i++) {
        if (!sf_device_check_stage(device, &profile->stages[i], error)) return false;
        cutting->stages[i] = describe(&profile->stages[i], device);
        if (cutting->stages[i].duration_ns > longest_profile_ns - cutting->profile.duration_ns)
            return sf_bad_input(error, "takes over two years for one step");
        cutting->profile.duration_ns += cutting->stages[i].duration_ns;
        cutting->profile.sm_ns += cutting->stages[i].sm_ns;
        views[i] = &cutting->stages[i];
    }

    int64_t left_ns = cutting->profile.duration_ns;
    for (int32_t first = 0; first < cutting->profile.stage_count;) {
        sf_cut cut = {first, slice_length(cutting, first, left_ns, grain_ns)};
        left_ns -= add_cut(cutting, cut);
        first += cut.stages;
    }
    cutting->grains = cutting->cut_count;
    if (also_whole && cutting->grains > 1)
        add_cut(cutting, (sf_cut){0, cutting->profile.stage_count});
    return true;
}

void sf_cutting_free(sf_cutting *cutting) {
    free((void *)cutting->profile.stages);
    free(cutting->stages);
    free(cutting->cuts);
    free(cutting->estimates);
    *cutting = (sf_cutting){0};
}

// How many of a kernel's blocks fit on an SM, and whether a stage can run at all.
#include "base/array.h"
#include "base/units.h"
#include "devices/device.h"

#include <inttypes.h>

// Beyond these, sums of times could overflow.
#define MOST_BLOCKS (INT64_C(1) << 47)
#define LONGEST_STAGE_NS (SF_SECOND * 86400 * 30)

static int64_t warp_registers(const sf_device *device, const sf_stage *kernel) {
    return sf_round_up((int64_t)kernel->registers * SF_WARP_THREADS, device->register_unit);
}

static int64_t warps_by_registers(const sf_device *device, const sf_stage *kernel) {
    if (kernel->registers == 0) return device->threads_per_sm / SF_WARP_THREADS;
    int64_t bank = device->registers_per_sm / device->register_banks;
    return bank / warp_registers(device, kernel) * device->register_banks;
}

static int64_t least_carveout(const sf_device *device, int64_t bytes) {
    for (int32_t i = 0; i < device->carveout_count; i++)
        if (device->carveout_bytes[i] >= bytes) return device->carveout_bytes[i];
    return device->shared_bytes_per_sm;
}

static int64_t taken_carveout(const sf_device *device, int64_t warps, int64_t needed_bytes) {
    int64_t threads = warps * SF_WARP_THREADS, quarter = device->threads_per_block / 4;
    int64_t least_bytes = device->least_carveout_bytes * quarter / sf_max(threads, quarter);
    int64_t roomy_bytes =
        threads > 2 * quarter ? 0 : sf_min(2 * needed_bytes, device->roomy_carveout_bytes);
    return least_carveout(device, sf_max(needed_bytes, sf_max(least_bytes, roomy_bytes)));
}

static bool within_limits(const sf_device *device, const sf_stage *kernel) {
    return kernel->threads > 0 && kernel->threads <= device->threads_per_block &&
           kernel->registers >= 0 && kernel->registers <= device->registers_per_thread &&
           kernel->shared_bytes >= 0 && kernel->shared_bytes <= device->shared_bytes_per_block;
}

sf_footprint sf_kernel_footprint(const sf_device *device, const sf_stage *kernel) {
    if (!within_limits(device, kernel)) return (sf_footprint){0};
    int64_t warps = sf_divide_up(kernel->threads, SF_WARP_THREADS);
    int64_t shared = sf_round_up(kernel->shared_bytes + device->shared_reserved_bytes,
                                 device->shared_unit_bytes);
    int64_t blocks =
        sf_min(device->blocks_per_sm, device->threads_per_sm / SF_WARP_THREADS / warps);
    blocks = sf_min(blocks, warps_by_registers(device, kernel) / warps);
    if (shared > 0) blocks = sf_min(blocks, device->shared_bytes_per_sm / shared);
    return (sf_footprint){
        .warps = (int32_t)warps,
        .registers = (int32_t)(warps * warp_registers(device, kernel)),
        .shared_bytes = (int32_t)shared,
        .blocks_per_sm = (int32_t)blocks,
        .carveout_bytes = (int32_t)least_carveout(device, blocks * shared),
        .taken_carveout_bytes = (int32_t)taken_carveout(device, warps, blocks * shared),
    };
}

int32_t sf_blocks_per_sm(const sf_device *device, const sf_stage *kernel) {
    return sf_kernel_footprint(device, kernel).blocks_per_sm;
}

int64_t sf_kernel_waves(const sf_device *device, const sf_stage *kernel) {
    int64_t places = device->sms * sf_blocks_per_sm(device, kernel);
    return sf_divide_up(sf_max(kernel->blocks, 1), sf_max(places, 1));
}

static bool check_range(const sf_device *device, int64_t value, int64_t least, int64_t most,
                        const char *what, sf_error *error) {
    if (value < least)
        return sf_bad_input(error, "has %" PRId64 " %s; the least is %" PRId64, value, what, least);
    if (value > most)
        return sf_bad_input(error, "needs %" PRId64 " %s; %s allows %" PRId64, value, what,
                            device->name, most);
    return true;
}

static bool check_shape(const sf_device *device, const sf_stage *kernel, sf_error *error) {
    if (!check_range(device, kernel->blocks, 1, MOST_BLOCKS, "blocks", error) ||
        !check_range(device, kernel->threads, 1, device->threads_per_block, "threads per block",
                     error) ||
        !check_range(device, kernel->registers, 0, device->registers_per_thread,
                     "registers per thread", error) ||
        !check_range(device, kernel->shared_bytes, 0, device->shared_bytes_per_block,
                     "bytes of shared memory per block", error))
        return false;
    if (sf_blocks_per_sm(device, kernel) > 0) return true;
    return sf_bad_input(error,
                        "needs %d registers for each of %d threads per block; at that count %s "
                        "allows %" PRId64 " threads",
                        kernel->registers, kernel->threads, device->name,
                        warps_by_registers(device, kernel) * SF_WARP_THREADS);
}

// No less than the stage's time alone, or negative if one of its times is.
static double longest_ns(const sf_device *device, const sf_stage *stage) {
    if (stage->duration_ns < 0 || stage->block_ns < 0) return -1;
    if (stage->kind != SF_KERNEL) {
        int64_t rate = sf_min(device->host_bytes_per_s, device->memory_bytes_per_s / 2);
        return stage->duration_ns ? (double)stage->duration_ns
                                  : (double)stage->bytes / (double)rate * SF_SECOND;
    }
    int64_t block_ns = stage->block_ns;
    for (int64_t i = 0; stage->block_trace_ns && i < stage->blocks; i++) {
        if (stage->block_trace_ns[i] < 0) return -1;
        block_ns = sf_max(block_ns, stage->block_trace_ns[i]);
    }
    if (block_ns == 0 && !stage->block_trace_ns) return (double)stage->duration_ns;
    double dispatch_ns =
        device->blocks_per_s ? (double)stage->blocks * SF_SECOND / (double)device->blocks_per_s : 0;
    return dispatch_ns + (double)sf_kernel_waves(device, stage) *
                             ((double)block_ns + (double)device->block_gap_ns);
}

bool sf_device_check_stage(const sf_device *device, const sf_stage *stage, sf_error *error) {
    if (stage->kind == SF_KERNEL && !check_shape(device, stage, error)) return false;
    double ns = longest_ns(device, stage);
    if (ns < 0) return sf_bad_input(error, "has a stage with a negative time or size");
    if (ns > (double)LONGEST_STAGE_NS)
        return sf_bad_input(error, "has a stage that takes over 30 days; check its units");
    return true;
}

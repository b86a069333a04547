#include "devices/scaling.h"

#include "base/array.h"

#include <math.h>

// The fit tries every split of a kernel's time into this many parts.
enum { STEPS = 20 };
// Settles on the estimate where the times say little, as for a kernel of one block.
static const double pull_to_estimate = 0.01;
// However short a kernel is, its overhead is at most this part of it.
static const double most_overhead = 0.6;
// The part of `memory_contention` that even the longest kernel feels.
static const double uncached_sensitivity = 0.15;

// The three causes of a block's time.
typedef struct causes {
    double latency, sm, memory;
} causes;

typedef struct grid {
    int64_t blocks, per_sm, short_blocks;
} grid;

static double square(double value) {
    return value * value;
}

static double weigh(causes weights, causes amounts) {
    return weights.latency * amounts.latency + weights.sm * amounts.sm +
           weights.memory * amounts.memory;
}

// How often a kernel pays for each cause, over all its waves.
static causes amounts_on(grid shape, int64_t sms) {
    int64_t room = sms * shape.per_sm, waves = sf_divide_up(shape.blocks, room);
    int64_t last = shape.blocks - (waves - 1) * room;
    double saved = last <= shape.short_blocks ? 0.5 : 0;
    return (causes){(double)waves - saved,
                    (double)sf_divide_up(shape.blocks, sms) -
                        saved * (double)sf_divide_up(last, sms),
                    (double)shape.blocks - saved * (double)last};
}

static int64_t hold_ns(const sf_scaling *scaling, grid shape, int64_t count, int64_t sms) {
    int64_t run_ns = (int64_t)sf_run_ns(scaling, sf_divide_up(count, sms), count);
    return scaling->timing.gap_ns + (count <= shape.short_blocks ? run_ns - run_ns / 2 : run_ns);
}

// From the end of the start-up.
static int64_t waves_ns(const sf_scaling *scaling, grid shape, int64_t sms) {
    int64_t first = sf_min(shape.blocks, sms * shape.per_sm), last = shape.blocks % first;
    int64_t dispatch_ns = sf_dispatch_ns(&scaling->timing, first);
    int64_t full_ns = hold_ns(scaling, shape, first, sms);
    int64_t last_ns =
        sf_max(sf_dispatch_ns(&scaling->timing, last), hold_ns(scaling, shape, last, sms));
    return dispatch_ns + full_ns + (shape.blocks / first - 1) * sf_max(dispatch_ns, full_ns) +
           (last > 0 ? last_ns : 0);
}

static causes estimate_weights(const sf_device *device, grid shape) {
    return (causes){1 - device->sm_part - device->memory_part,
                    device->sm_part / (double)shape.per_sm,
                    device->memory_part / (double)(device->sms * shape.per_sm)};
}

// The kernel's confined times without the copy, on fewer SMs than the device's.
typedef struct samples {
    int32_t count;
    causes amounts[SF_MAX_CONFINED];
    double ns[SF_MAX_CONFINED];
} samples;

static samples take_samples(const sf_confined_times *times, grid shape, int64_t sms) {
    samples taken = {0};
    for (int32_t i = 0; times && i < times->count; i++) {
        const sf_confined_time *time = &times->items[i];
        if (time->beside_copy || time->sms >= sms || time->duration_ns == 0) continue;
        taken.amounts[taken.count] = amounts_on(shape, time->sms);
        taken.ns[taken.count++] = (double)time->duration_ns;
    }
    return taken;
}

// The weights with the least relative error on the samples. `body_ns` of the kernel's time on the
// `whole` GPU depends on them, and `fixed_ns` does not.
static causes fit_weights(const samples *taken, causes estimate, causes whole, double fixed_ns,
                          double body_ns) {
    double total = weigh(estimate, whole), least = INFINITY;
    causes expected = {estimate.latency * whole.latency / total, estimate.sm * whole.sm / total,
                       estimate.memory * whole.memory / total};
    causes best = estimate;
    for (int latency = 0; latency <= STEPS; latency++)
        for (int sm = 0; latency + sm <= STEPS; sm++) {
            causes parts = {(double)latency / STEPS, (double)sm / STEPS,
                            (double)(STEPS - latency - sm) / STEPS};
            causes weights = {parts.latency / whole.latency, parts.sm / whole.sm,
                              parts.memory / whole.memory};
            double cost = pull_to_estimate *
                          (square(parts.latency - expected.latency) +
                           square(parts.sm - expected.sm) + square(parts.memory - expected.memory));
            for (int32_t i = 0; i < taken->count && cost < least; i++)
                cost += square(
                    (fixed_ns + body_ns * weigh(weights, taken->amounts[i])) / taken->ns[i] - 1);
            if (cost < least) least = cost, best = weights;
        }
    return best;
}

// Sets the three costs, so that the waves take no longer than the duration less the overhead.
static void share_out_time(const sf_device *device, const sf_stage *kernel, grid shape,
                           sf_scaling *scaling) {
    sf_stage body = *kernel;
    body.duration_ns -=
        sf_min(device->kernel_overhead_ns, (int64_t)(most_overhead * (double)kernel->duration_ns));
    const sf_kernel_timing *timing = &scaling->timing;
    scaling->timing = sf_time_kernel(device, &body);
    causes whole = amounts_on(shape, device->sms), weights = estimate_weights(device, shape);
    double run_ns = (double)(timing->hold_ns - timing->gap_ns) * whole.latency;

    samples taken = take_samples(kernel->confined, shape, device->sms);
    double overhead_ns = (double)(kernel->duration_ns - body.duration_ns);
    if (taken.count > 0)
        weights = fit_weights(&taken, weights, whole, overhead_ns, (double)body.duration_ns);
    double scale = run_ns / weigh(weights, whole);
    scaling->latency_ns = scale * weights.latency;
    scaling->sm_ns = scale * weights.sm;
    scaling->memory_ns = scale * weights.memory;
}

// What the copy added to the kernel's time, as a part of it; negative if that was not measured.
static double measured_slowdown(const sf_confined_times *times) {
    for (int32_t i = 0; times && i < times->count; i++)
        for (int32_t j = 0; times->items[i].beside_copy && j < times->count; j++) {
            const sf_confined_time *beside = &times->items[i], *alone = &times->items[j];
            if (!alone->beside_copy && alone->sms == beside->sms && alone->duration_ns > 0)
                return fmax(0, (double)beside->duration_ns / (double)alone->duration_ns - 1);
        }
    return -1;
}

// How far a kernel worked from the cache when it was alone. Only a short one's data fits there.
static double cached_part(const sf_device *device, const sf_stage *kernel) {
    return (double)device->cache_time_ns /
           (double)sf_max(device->cache_time_ns + kernel->duration_ns, 1);
}

// A kernel that ran from the cache, on many SMs, has the most to lose.
static double sensitivity_of(const sf_device *device, const sf_stage *kernel) {
    double width = fmin(1, (double)kernel->blocks / (double)device->sms);
    double estimate =
        device->memory_contention * width * (cached_part(device, kernel) + uncached_sensitivity);
    double measured = measured_slowdown(kernel->confined);
    if (measured < 0 || device->memory_contention == 0) return estimate;
    // The copy takes the cache and delays each start too, and those are charged apart: about half
    // of a wide kernel's loss, and nearly all of a narrow one's. The rest is noisy, so it counts
    // half.
    return (estimate + width * measured / 2) / 2;
}

// Of one block. What a kernel finds in the cache does not load memory, and `memory_part` is that of
// one that finds half there. Time that does not grow on fewer SMs is spent on memory; the reverse
// does not hold, since each SM's own path to memory is limited too. So a recorded kernel keeps the
// estimate as its least, up to `memory_part`.
static double load_of(const sf_device *device, const sf_stage *kernel, const sf_scaling *scaling,
                      int64_t room) {
    double usual = device->memory_part / (double)room, uncached = 1 - cached_part(device, kernel);
    double estimate = 2 * uncached * usual;
    if (!kernel->confined) return estimate;
    double part =
        scaling->memory_ns * (double)kernel->blocks / (double)sf_max(kernel->duration_ns, 1);
    return fmax(fmin(estimate, usual), part * uncached / (double)sf_min(kernel->blocks, room));
}

// A kernel's data grows with its grid. That of `cache_waves` just fits the cache when it is alone;
// much less survives beside others, and much more never fitted. A kernel with one block to an SM
// works from shared memory.
static double overflow_of(const sf_device *device, grid shape) {
    if (shape.per_sm == 1) return 0;
    double waves = (double)shape.blocks / (double)(device->sms * shape.per_sm);
    double nearness =
        2 * waves * device->cache_waves / (square(waves) + square(device->cache_waves));
    return device->cache_overflow * square(nearness * square(nearness));
}

static grid grid_of(const sf_device *device, const sf_stage *kernel) {
    grid shape = {kernel->blocks, sf_blocks_per_sm(device, kernel)};
    // A grid that fits the GPU exactly was sized for it, and loops over work that rarely divides
    // evenly.
    if (shape.blocks == device->sms * shape.per_sm)
        shape.short_blocks = (int64_t)(device->short_part * (double)shape.blocks);
    return shape;
}

sf_scaling sf_scale_kernel(const sf_device *device, const sf_stage *kernel, bool stand_in) {
    grid shape = grid_of(device, kernel);
    int64_t room = device->sms * shape.per_sm, first = sf_min(shape.blocks, room);
    sf_scaling even = {sf_time_kernel(device, kernel), .fill = (double)first / (double)room};
    even.latency_ns = (double)sf_max(even.timing.hold_ns - even.timing.gap_ns, 0);
    if (stand_in || kernel->block_ns > 0 || kernel->block_trace_ns) return even;

    sf_scaling scaling = {.short_blocks = shape.short_blocks, .fill = even.fill};
    share_out_time(device, kernel, shape, &scaling);
    scaling.timing.startup_ns = kernel->duration_ns - waves_ns(&scaling, shape, device->sms);
    if (scaling.timing.startup_ns < 0) scaling = even; // by rounding, in a kernel of no real length
    scaling.load = load_of(device, kernel, &scaling, room);
    scaling.overflow = overflow_of(device, shape);
    scaling.sensitivity = sensitivity_of(device, kernel);
    return scaling;
}

int64_t sf_time_on_ns(const sf_device *device, const sf_stage *kernel, int64_t sms) {
    sf_scaling scaling = sf_scale_kernel(device, kernel, false);
    return scaling.timing.startup_ns + waves_ns(&scaling, grid_of(device, kernel), sms);
}

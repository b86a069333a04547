// What a stage takes with the device to itself.
#include "base/array.h"
#include "base/units.h"
#include "devices/device.h"

#include <stdlib.h>

static int64_t wave_blocks(const sf_device *device, const sf_stage *kernel) {
    return sf_clamp(device->sms * sf_blocks_per_sm(device, kernel), 1, sf_max(kernel->blocks, 1));
}

static bool has_block_times(const sf_stage *kernel) {
    return kernel->block_ns > 0 || kernel->block_trace_ns;
}

// A duration too short for the device's own costs shrinks them. The start-up takes whatever the
// waves leave over.
static void fit_to_duration(const sf_device *device, const sf_stage *kernel,
                            sf_kernel_timing *timing) {
    int64_t waves = sf_kernel_waves(device, kernel), blocks = wave_blocks(device, kernel);
    int64_t left_ns = sf_max(kernel->duration_ns - timing->startup_ns, 0);
    timing->dispatch_ps = sf_min(timing->dispatch_ps, left_ns / (waves + 1) * 1000 / blocks);
    int64_t first_ns = sf_dispatch_ns(timing, blocks);
    timing->hold_ns = (left_ns - first_ns) / waves;
    timing->gap_ns = sf_min(timing->gap_ns, timing->hold_ns);
    timing->startup_ns = kernel->duration_ns - first_ns - waves * timing->hold_ns;
}

sf_kernel_timing sf_time_kernel(const sf_device *device, const sf_stage *kernel) {
    sf_kernel_timing timing = {
        .startup_ns = device->kernel_start_ns - device->block_gap_ns,
        .gap_ns = device->block_gap_ns,
        .dispatch_ps = device->blocks_per_s ? 1000 * SF_SECOND / device->blocks_per_s : 0,
    };
    if (!has_block_times(kernel))
        fit_to_duration(device, kernel, &timing);
    else if (!kernel->block_trace_ns)
        timing.hold_ns = timing.gap_ns + kernel->block_ns;
    return timing;
}

int64_t sf_block_ns(const sf_device *device, const sf_stage *kernel) {
    sf_kernel_timing timing = sf_time_kernel(device, kernel);
    return sf_max(timing.hold_ns - timing.gap_ns, 0);
}

int64_t sf_stand_in_spin_ns(const sf_device *device, const sf_stage *kernel) {
    int64_t excess_ns =
        has_block_times(kernel) ? 0 : sf_max(device->stand_in_gap_ns - device->graph_gap_ns, 0);
    return sf_max(sf_block_ns(device, kernel) - excess_ns / sf_kernel_waves(device, kernel), 0);
}

static int64_t even_blocks_ns(const sf_kernel_timing *timing, int64_t blocks, int64_t places) {
    int64_t wave_ns = sf_dispatch_ns(timing, places), left = blocks - places;
    int64_t last_ns =
        left % places ? sf_max(timing->hold_ns, sf_dispatch_ns(timing, left % places)) : 0;
    return wave_ns + timing->hold_ns + left / places * sf_max(timing->hold_ns, wave_ns) + last_ns;
}

// Replaces the least of a heap of times.
static void replace_first(int64_t *heap, int64_t count, int64_t time_ns) {
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && heap[child + 1] < heap[child]) child++;
        if (heap[child] >= time_ns) break;
        heap[at] = heap[child];
    }
    heap[at] = time_ns;
}

// After the first wave, each block in turn is dispatched to the place that comes free first.
static int64_t traced_blocks_ns(const sf_kernel_timing *timing, const sf_stage *kernel,
                                int64_t places) {
    int64_t *free_ns = calloc((size_t)places, sizeof *free_ns);
    int64_t clock_ns = sf_dispatch_ns(timing, places), last_ns = 0;
    for (int64_t i = 0; i < kernel->blocks; i++) {
        // Without memory for the heap, the blocks so far count as evenly spread.
        int64_t start_ns = free_ns ? sf_max(clock_ns, free_ns[0]) : clock_ns;
        int64_t end_ns = start_ns + timing->gap_ns + kernel->block_trace_ns[i];
        if (free_ns) replace_first(free_ns, places, end_ns);
        if (i >= places)
            clock_ns = start_ns + sf_dispatch_ns(timing, i + 1) - sf_dispatch_ns(timing, i) +
                       (free_ns ? 0 : (end_ns - start_ns) / places);
        last_ns = sf_max(last_ns, end_ns);
    }
    free(free_ns);
    return last_ns;
}

static int64_t transfer_ns(const sf_device *device, const sf_stage *stage) {
    bool crosses = stage->kind == SF_COPY && stage->direction != SF_DEVICE_TO_DEVICE;
    double bytes = (double)stage->bytes * (stage->kind == SF_COPY && !crosses ? 2 : 1);
    double rate = (double)(crosses ? device->host_bytes_per_s : device->memory_bytes_per_s);
    return device->copy_start_ns + (int64_t)(bytes * SF_SECOND / rate);
}

int64_t sf_stage_alone_ns(const sf_device *device, const sf_stage *stage) {
    if (stage->kind != SF_KERNEL)
        return stage->duration_ns > 0 || stage->bytes == 0 ? stage->duration_ns
                                                           : transfer_ns(device, stage);
    if (!has_block_times(stage)) return stage->duration_ns;
    sf_kernel_timing timing = sf_time_kernel(device, stage);
    int64_t places = wave_blocks(device, stage);
    return timing.startup_ns + (stage->block_trace_ns
                                    ? traced_blocks_ns(&timing, stage, places)
                                    : even_blocks_ns(&timing, stage->blocks, places));
}

double sf_estimated_part(const sf_device *device, const sf_stage *stages, int32_t count) {
    double estimated_ns = 0, all_ns = 0;
    for (const sf_stage *stage = stages; stage < stages + count; stage++) {
        double ns = (double)sf_stage_alone_ns(device, stage);
        all_ns += ns;
        if (stage->kind == SF_KERNEL && stage->block_ns == 0 && !stage->confined)
            estimated_ns += ns;
    }
    return all_ns > 0 ? estimated_ns / all_ns : 0;
}

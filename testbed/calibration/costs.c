// Most costs are the slope between a short trial and a long one, so that what both share cancels.
#include "testbed/calibration/costs.h"

#include "base/array.h"
#include "base/units.h"
#include "devices/nearest.h"

#include <inttypes.h>
#include <math.h>

enum {
    ROUNDS = 15,
    SPIN_NS = 4160,       // just past a tick of a GPU clock that counts 1000 or 1024 ns at a time
    LONG_SPIN_NS = 32000, // the host launches faster than these end
    FEW = 8,
    MANY = 108,
};

typedef struct lab {
    sf_backend *backend;
    sf_device *device;
    FILE *notes;
    const sf_warnings *warnings;
    bool fine_clock;                  // kernels were seen to spin for just as long as they are told
    sf_timing timings[SF_MAX_TRIALS]; // of the last trials
} lab;

static sf_stage spinning(int64_t blocks, int32_t threads, int64_t block_ns) {
    return (sf_stage){.name = "spin",
                      .blocks = blocks,
                      .threads = threads,
                      .registers = 32,
                      .block_ns = block_ns};
}

static sf_stage copying(sf_copy_direction direction, int64_t bytes) {
    return (sf_stage){.kind = SF_COPY, .name = "copy", .direction = direction, .bytes = bytes};
}

static bool run(lab *self, sf_trial *trials, int32_t count, sf_error *error) {
    for (int32_t i = 0; i < count; i++)
        if (trials[i].rounds == 0) trials[i].rounds = ROUNDS;
    if (!sf_time_trials(self->backend, trials, count, self->timings, self->warnings, error))
        return false;
    for (int32_t i = 0; i < count; i++) sf_note_timing(self->notes, &trials[i], &self->timings[i]);
    return true;
}

// The time for each of the `more` things that trial `first + 1` has over trial `first`.
static double slope_ns(const lab *self, int32_t first, int64_t more) {
    return (double)(self->timings[first + 1].total_ns - self->timings[first].total_ns) /
           (double)more;
}

static bool set(lab *self, const char *key, double value, sf_error *error) {
    if (!(value >= 0 && value < 1e18))
        return sf_fail(error, "the timings give %.0f, which cannot be", value);
    return sf_device_set_number(self->device, key, llround(value), SF_SOURCE_MEASURED, error);
}

static bool set_rate(lab *self, const char *key, double ns_each, sf_error *error) {
    return set(self, key, round(1e3 / ns_each) * 1e6, error);
}

static bool measure_call(lab *self, const char *key, sf_trial trial, sf_error *error) {
    trial.streams = SF_CALIBRATION_QUEUES / 2;
    trial.slices = 4;
    trial.rounds = 51;
    return run(self, &trial, 1, error) && set(self, key, (double)self->timings->call_ns, error);
}

static bool measure_launch(lab *self, sf_error *error) {
    return measure_call(self, "launch", (sf_trial){.real = &sf_real_program}, error);
}

static bool measure_quiet_launch(lab *self, sf_error *error) {
    sf_trial trial = {spinning(1, 32, SPIN_NS), .quiet = true};
    return measure_call(self, "quiet_launch", trial, error);
}

static bool measure_graph_launch(lab *self, sf_error *error) {
    return measure_call(self, "graph_launch", (sf_trial){spinning(1, 32, SPIN_NS), FEW}, error);
}

// Here and below, two stages make a slice a graph, whose kernels do no signalling of their own.
static bool measure_block_rate(lab *self, sf_error *error) {
    const int64_t few = 100000, many = 1100000;
    sf_trial trials[] = {{spinning(few, 32, 1), 2}, {spinning(many, 32, 1), 2}};
    return run(self, trials, 2, error) &&
           set_rate(self, "blocks_per_s", slope_ns(self, 0, 2 * (many - few)), error);
}

static bool measure_kernel_dispatch(lab *self, sf_error *error) {
    sf_trial few = {spinning(1, 32, 1), 128, 2, SF_CALIBRATION_QUEUES}, many = few;
    many.slices = 10;
    int64_t more = (int64_t)(many.slices - few.slices) * few.stages * few.streams;
    return run(self, (sf_trial[]){few, many}, 2, error) &&
           set(self, "kernel_dispatch", slope_ns(self, 0, more), error);
}

// Before Hopper the clock that kernels spin by ticks about once a microsecond, which hides gaps.
static bool check_clock(lab *self, sf_error *error) {
    const int64_t step_ns = 512;
    sf_trial trials[] = {{spinning(1, 32, SPIN_NS), MANY},
                         {spinning(1, 32, SPIN_NS + step_ns), MANY}};
    if (!run(self, trials, 2, error)) return false;
    self->fine_clock = fabs(slope_ns(self, 0, MANY * step_ns) - 1) < 0.25;
    return self->fine_clock ||
           sf_fail(error,
                   "kernels told to spin %" PRId64 " ns longer took %.0f ns longer; the GPU's "
                   "clock is too coarse, or the GPU is in use",
                   step_ns, slope_ns(self, 0, MANY));
}

// A kernel's start-up cannot be told from the gap before it, and includes one block gap.
static bool measure_block_gap(lab *self, sf_error *error) {
    sf_device *device = self->device;
    sf_stage few = spinning(1, 256, SPIN_NS), many = few;
    int64_t wave = device->sms * sf_blocks_per_sm(device, &few);
    few.blocks = FEW * wave;
    many.blocks = MANY * wave;
    if (!run(self, (sf_trial[]){{few, 2}, {many, 2}}, 2, error) ||
        !set(self, "block_gap", slope_ns(self, 0, MANY - FEW) / 2 - SPIN_NS, error))
        return false;
    device->kernel_start_ns = sf_max(device->kernel_start_ns, device->block_gap_ns);
    return true;
}

static double slice_ns(const sf_device *device, const sf_trial *trial) {
    int64_t stages = sf_max(trial->stages, 1);
    return (double)(stages * sf_stage_alone_ns(device, &trial->stage) +
                    (stages - 1) * device->graph_gap_ns);
}

static bool measure_graph_gap(lab *self, sf_error *error) {
    sf_stage kernel = spinning(1, 32, SPIN_NS);
    double alone_ns = (double)sf_stage_alone_ns(self->device, &kernel);
    return run(self, (sf_trial[]){{kernel, FEW}, {kernel, MANY}}, 2, error) &&
           set(self, "graph_gap", slope_ns(self, 0, MANY - FEW) - alone_ns, error);
}

static bool measure_gap(lab *self, const char *key, sf_trial few, sf_error *error) {
    sf_trial many = few;
    few.slices = FEW;
    many.slices = MANY;
    return run(self, (sf_trial[]){few, many}, 2, error) &&
           set(self, key, slope_ns(self, 0, MANY - FEW) - slice_ns(self->device, &few), error);
}

static bool measure_stream_gap(lab *self, sf_error *error) {
    sf_trial trial = {spinning(1, 32, LONG_SPIN_NS), .quiet = true};
    return measure_gap(self, "stream_gap", trial, error);
}

static bool measure_slice_gap(lab *self, sf_error *error) {
    return measure_gap(self, "slice_gap", (sf_trial){spinning(1, 32, LONG_SPIN_NS), 2}, error);
}

// Only the sum of the two ways shows, so each gets half.
static bool measure_round_trip(lab *self, sf_error *error) {
    sf_trial trial = {spinning(1, 32, SPIN_NS), 2, .rounds = 255};
    if (!run(self, &trial, 1, error)) return false;
    const sf_timing *timing = self->timings;
    double both_ns = (double)(timing->total_ns - timing->call_ns) - slice_ns(self->device, &trial);
    return set(self, "launch_latency", both_ns / 2, error) &&
           set(self, "signal", both_ns / 2, error);
}

// With three streams for each queue, held queues take three times as long as one kernel.
static bool measure_queue_holding(lab *self, sf_error *error) {
    sf_trial trials[] = {{.real = &sf_real_program},
                         {.real = &sf_real_program, .streams = 3 * SF_CALIBRATION_QUEUES}};
    return run(self, trials, 2, error) &&
           set(self, "signal_holds_queue",
               2 * self->timings[1].total_ns > 5 * self->timings[0].total_ns, error);
}

static bool measure_resident_kernels(lab *self, sf_error *error) {
    sf_trial trial = {spinning(1, 32, 10 * SF_MS), .streams = 160, .rounds = 3};
    if (!run(self, &trial, 1, error)) return false;
    int64_t count = self->timings->early;
    if (count >= sf_min(trial.streams, self->device->sms * self->device->blocks_per_sm))
        return sf_fail(error, "%" PRId64 " kernels ran at once, and more might", count);
    return set(self, "resident_kernels", (double)count, error);
}

static bool measure_copy_start(lab *self, sf_error *error) {
    sf_stage copy = copying(SF_DEVICE_TO_DEVICE, 4);
    double gap_ns = (double)self->device->graph_gap_ns;
    return run(self, (sf_trial[]){{copy, FEW}, {copy, MANY}}, 2, error) &&
           set(self, "copy_start", slope_ns(self, 0, MANY - FEW) - gap_ns, error);
}

static bool measure_host_bandwidth(lab *self, sf_error *error) {
    const int64_t few = 4 << 20, many = 36 << 20;
    sf_trial trials[] = {{copying(SF_HOST_TO_DEVICE, few)},
                         {copying(SF_HOST_TO_DEVICE, many)},
                         {copying(SF_DEVICE_TO_HOST, few)},
                         {copying(SF_DEVICE_TO_HOST, many)}};
    return run(self, trials, 4, error) &&
           set_rate(self, "host_bandwidth",
                    (slope_ns(self, 0, many - few) + slope_ns(self, 2, many - few)) / 2, error);
}

// Both sizes are beyond the caches. Each byte is read and written.
static bool measure_memory_bandwidth(lab *self, sf_error *error) {
    const int64_t few = 128 << 20, many = 512 << 20;
    sf_trial trials[] = {{copying(SF_DEVICE_TO_DEVICE, few)}, {copying(SF_DEVICE_TO_DEVICE, many)}};
    return run(self, trials, 2, error) &&
           set_rate(self, "memory_bandwidth", slope_ns(self, 0, 2 * (many - few)), error);
}

// Later ones use what earlier ones found.
static const struct experiment {
    const char *name;
    bool (*measure)(lab *self, sf_error *error);
    bool needs_fine_clock;
} experiments[] = {
    {"resident_kernels", measure_resident_kernels},
    {"blocks_per_s", measure_block_rate},
    {"kernel_dispatch", measure_kernel_dispatch},
    {"quiet_launch", measure_quiet_launch},
    {"graph_launch", measure_graph_launch},
    {"the gaps and latencies", check_clock},
    {"block_gap", measure_block_gap, true},
    {"graph_gap", measure_graph_gap, true},
    {"stream_gap", measure_stream_gap, true},
    {"slice_gap", measure_slice_gap, true},
    {"launch_latency and signal", measure_round_trip, true},
    {"copy_start", measure_copy_start},
    {"host_bandwidth", measure_host_bandwidth},
    {"memory_bandwidth", measure_memory_bandwidth},
    {"launch", measure_launch},
    {"signal_holds_queue", measure_queue_holding},
};

bool sf_measure_costs(sf_backend *backend, sf_device *device, FILE *notes,
                      const sf_warnings *warnings, sf_error *error) {
    lab self = {backend, device, notes, warnings};
    bool any = false;
    fputs("; Timings in ns, of streams x slices x stages of so many blocks or bytes:\n"
          "; the median round, the quickest round, the median launch call.\n",
          notes);
    for (const struct experiment *one = experiments; one < experiments + SF_COUNT(experiments);
         one++) {
        if (one->needs_fine_clock && !self.fine_clock) continue;
        fprintf(notes, "; %s\n", one->name);
        if (one->measure(&self, error)) {
            any = true;
            continue;
        }
        fputs(";   failed\n", notes);
        sf_warn(warnings, "could not measure %s, so that is taken from %s: %s", one->name,
                device->name, error->message);
    }
    return any ? sf_device_settle(device, error) : sf_fail_at(error, "nothing could be measured");
}

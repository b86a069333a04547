#include "gpu_backend/cuda/stamps.h"

#include "base/array.h"
#include "base/units.h"
#include "gpu_backend/cuda/kernel_args.h"

#include <stdlib.h>

#define MOST_BYTES (INT64_C(8) << 30)
enum { SHARE_OF_FREE_MEMORY = 4, WINDOW_STAMPS = 1 << 16 };

typedef struct alignment {
    int64_t host_ns, offset_ns;
} alignment;

struct sf_stamps {
    const sf_kernels *kernels;
    CUdeviceptr memory;
    int64_t capacity, used;
    sf_stamped *owners; // in the order of their stamps
    size_t owner_count, owner_capacity;

    sf_event_sink sink;
    int64_t zero_ns, stalled_ns;
    alignment earlier, later; // the clocks drift apart by some microseconds a second

    sf_stamp window[WINDOW_STAMPS];
};

static bool allocate(sf_stamps *stamps, int64_t least, sf_error *error) {
    size_t free_bytes, total_bytes;
    if (!SF_CU(error, cuMemGetInfo, &free_bytes, &total_bytes)) return false;
    int64_t bytes = sf_min((int64_t)free_bytes / SHARE_OF_FREE_MEMORY, MOST_BYTES);
    stamps->capacity = sf_max(bytes / (int64_t)sizeof(sf_stamp), least);
    return sf_cuda_allocate(&stamps->memory, (size_t)stamps->capacity * sizeof(sf_stamp), error) ||
           sf_fail_at(error, "for the log of kernels and blocks");
}

sf_stamps *sf_stamps_open(const sf_kernels *kernels, int64_t least, sf_error *error) {
    sf_stamps *stamps = calloc(1, sizeof *stamps);
    if (stamps ? allocate(stamps, least, error) : sf_no_memory(error)) {
        stamps->kernels = kernels;
        return stamps;
    }
    sf_stamps_close(stamps);
    return NULL;
}

bool sf_stamps_align(sf_stamps *stamps, sf_error *error) {
    stamps->earlier = stamps->later;
    if (!sf_cuda_synchronize(error)) return false;
    stamps->later.host_ns = sf_clock_ns();
    return sf_kernels_clock_offset(stamps->kernels, &stamps->later.offset_ns, error);
}

void sf_stamps_start(sf_stamps *stamps, sf_event_sink sink, int64_t zero_ns) {
    stamps->sink = sink;
    stamps->zero_ns = zero_ns;
}

bool sf_stamps_reserve(sf_stamps *stamps, int64_t count, CUdeviceptr *address, sf_error *error) {
    if (stamps->used + count > stamps->capacity) {
        int64_t began_ns = sf_clock_ns();
        if (!sf_stamps_flush(stamps, error)) return false;
        stamps->stalled_ns += sf_clock_ns() - began_ns;
    }
    *address = stamps->memory + (size_t)stamps->used * sizeof(sf_stamp);
    return true;
}

bool sf_stamps_assign(sf_stamps *stamps, sf_stamped kernel, sf_error *error) {
    if (!SF_RESERVE(stamps->owners, stamps->owner_capacity, stamps->owner_count + 1))
        return sf_no_memory(error);
    stamps->owners[stamps->owner_count++] = kernel;
    stamps->used += kernel.count;
    return true;
}

static int64_t run_time_ns(const sf_stamps *stamps, uint64_t gpu_ns) {
    alignment from = stamps->earlier, to = stamps->later;
    int64_t host_ns = (int64_t)gpu_ns + from.offset_ns;
    double drift = (double)(to.offset_ns - from.offset_ns) / (double)(to.host_ns - from.host_ns);
    return host_ns + (int64_t)(drift * (double)(host_ns - from.host_ns)) - stamps->zero_ns;
}

// Stamps are read in order, a window at a time.
static const sf_stamp *read_stamp(sf_stamps *stamps, int64_t index, sf_error *error) {
    size_t count = (size_t)sf_min(stamps->used - index, WINDOW_STAMPS);
    if (index % WINDOW_STAMPS == 0 &&
        !SF_CU(error, cuMemcpy, sf_cuda_address(stamps->window),
               stamps->memory + (size_t)index * sizeof(sf_stamp), count * sizeof(sf_stamp)))
        return NULL;
    return &stamps->window[index % WINDOW_STAMPS];
}

static bool put_rows(sf_stamps *stamps, const sf_stamped *owner, int64_t first, sf_error *error) {
    sf_event_sink sink = stamps->sink;
    sf_event whole = {SF_EVENT_KERNEL,
                      .kernel = {owner->job, owner->step, owner->stage, INT64_MAX, INT64_MIN}};
    for (int64_t block = 0; block < owner->count; block++) {
        const sf_stamp *stamp = read_stamp(stamps, first + block, error);
        if (!stamp) return false;
        uint64_t start_ns = stamp->block.start_ns;
        uint64_t end_ns = owner->block_rows ? sf_block_end_ns(stamp->block) : stamp->kernel.end_ns;
        if (start_ns == 0 || end_ns == 0) continue;
        sf_event row = {SF_EVENT_BLOCK,
                        .block = {owner->job, owner->step, owner->stage, stamp->block.sm, block,
                                  run_time_ns(stamps, start_ns), run_time_ns(stamps, end_ns)}};
        if (owner->block_rows && !sink.put(sink.context, &row, error)) return false;
        whole.kernel.start_ns = sf_min(whole.kernel.start_ns, row.block.start_ns);
        whole.kernel.end_ns = sf_max(whole.kernel.end_ns, row.block.end_ns);
    }
    return !owner->kernel_row || whole.kernel.end_ns == INT64_MIN ||
           sink.put(sink.context, &whole, error);
}

bool sf_stamps_flush(sf_stamps *stamps, sf_error *error) {
    if (stamps->used == 0) return true;
    bool flushed = sf_stamps_align(stamps, error);
    int64_t first = 0;
    for (size_t i = 0; flushed && i < stamps->owner_count; first += stamps->owners[i++].count)
        flushed = put_rows(stamps, &stamps->owners[i], first, error);
    // Also after a failure, so that no row is put twice.
    size_t bytes = (size_t)stamps->used * sizeof(sf_stamp);
    stamps->used = 0;
    stamps->owner_count = 0;
    return flushed && SF_CU(error, cuMemsetD8, stamps->memory, 0, bytes) &&
           sf_cuda_synchronize(error);
}

int64_t sf_stamps_stalled_ns(const sf_stamps *stamps) {
    return stamps->stalled_ns;
}

void sf_stamps_close(sf_stamps *stamps) {
    if (!stamps) return;
    sf_cuda_free(stamps->memory);
    free(stamps->owners);
    free(stamps);
}

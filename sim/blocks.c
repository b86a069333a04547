#include "sim/blocks.h"

#include "sim/contention.h"

typedef struct batch {
    sf_sim_slice *slice;
    sf_timer timer;
    int32_t sm; // of its one block, or SF_ABSENT if `counts` has them
    int64_t blocks;
    alignas(SF_SLAB_ALIGNMENT) uint16_t counts[];
} batch;

static void ranked_push(sf_ranked_slices *ranked, sf_sim_slice *slice) {
    sf_slice_list_push(&ranked->lists[slice->launch.priority], slice);
    ranked->used |= UINT32_C(1) << slice->launch.priority;
}

static sf_slice_list *ranked_best(sf_ranked_slices *ranked) {
    return &ranked->lists[31 - __builtin_clz(ranked->used)];
}

static sf_sim_slice *ranked_pop(sf_ranked_slices *ranked) {
    sf_sim_slice *slice = sf_slice_list_pop(ranked_best(ranked));
    ranked->used ^= (uint32_t)(slice->next == NULL) << slice->launch.priority;
    return slice;
}

void sf_blocks_init(sf_blocks *blocks, const sf_device *device, bool vectorised, sf_agenda *agenda,
                    sf_event_sink sink) {
    *blocks = (sf_blocks){.device = device,
                          .agenda = agenda,
                          .sink = sink,
                          .dispatch_timer.kind = SF_TIMER_DISPATCH_END};
    sf_sms_init(&blocks->sms, device, vectorised);
    blocks->batches.item_bytes = sizeof(batch) + (size_t)blocks->sms.lanes * sizeof(uint16_t);
}

void sf_blocks_free(sf_blocks *blocks) {
    sf_slab_free(&blocks->batches);
}

void sf_blocks_add(sf_blocks *blocks, sf_sim_slice *slice) {
    slice->unplaced = slice->unfinished = slice->stage->blocks;
    bool admitted = blocks->resident < blocks->device->resident_kernels;
    blocks->resident += admitted;
    ranked_push(admitted ? &blocks->placing : &blocks->outside, slice);
}

sf_sim_slice *sf_blocks_end(sf_blocks *blocks, sf_timer *timer) {
    if (timer == &blocks->dispatch_timer) {
        blocks->awaits_dispatch = false;
        return NULL;
    }
    batch *ended = SF_OWNER(timer, batch, timer);
    sf_sim_slice *slice = ended->slice;
    if (ended->sm == SF_ABSENT)
        blocks->sms.ops.release(&blocks->sms, &slice->stage->need, ended->counts);
    else
        sf_sms_release_one(&blocks->sms, &slice->stage->need, ended->sm);
    blocks->stuck = NULL;
    slice->unfinished -= ended->blocks;
    sf_slab_give(&blocks->batches, ended);
    blocks->running -= slice->unfinished == slice->unplaced;
    if (slice->unfinished > 0) return NULL;
    blocks->resident--;
    if (blocks->outside.used) sf_blocks_add(blocks, ranked_pop(&blocks->outside));
    return slice;
}

// Blocks just placed.
typedef struct placement {
    sf_sim_slice *slice;
    batch *batch;
    int64_t first, count; // by their numbers in the kernel
    int64_t now_ns;
} placement;

static bool schedule(sf_blocks *blocks, batch *placed, sf_sim_slice *slice, int32_t sm,
                     int64_t count, int64_t end_ns, sf_error *error) {
    if (!placed) return sf_no_memory(error);
    placed->slice = slice;
    placed->timer.kind = SF_TIMER_BATCH_END;
    placed->sm = sm;
    placed->blocks = count;
    return sf_agenda_add(blocks->agenda, end_ns, &placed->timer, error);
}

static bool log_block(sf_blocks *blocks, const sf_sim_slice *slice, int64_t block, int32_t sm,
                      int64_t end_ns, int64_t run_ns, sf_error *error) {
    sf_event event = {
        .kind = SF_EVENT_BLOCK,
        .block = {.job = slice->launch.job,
                  .step = slice->launch.step,
                  .stage = sf_stage_number(slice),
                  .sm = sm,
                  .block = block,
                  .start_ns = end_ns - run_ns,
                  .end_ns = end_ns},
    };
    return blocks->sink.put(blocks->sink.context, &event, error);
}

static bool log_batch(sf_blocks *blocks, const placement *placed, int64_t end_ns, int64_t run_ns,
                      sf_error *error) {
    int64_t block = placed->first;
    for (int32_t sm = 0; sm < blocks->sms.count; sm++)
        for (int64_t last = block + placed->batch->counts[sm]; block < last; block++)
            if (!log_block(blocks, placed->slice, block, sm, end_ns, run_ns, error)) return false;
    return true;
}

// When the placement's blocks before `block` have been dispatched.
static int64_t dispatched_ns(const placement *placed, int64_t block) {
    const sf_sim_stage *stage = placed->slice->stage;
    if (placed->first == 0 && stage->dispatched_early) return placed->now_ns;
    return placed->now_ns + sf_dispatch_ns(&stage->timing, block) -
           sf_dispatch_ns(&stage->timing, placed->first);
}

// Each block is a batch of its own. They are numbered SM by SM.
static bool start_traced(sf_blocks *blocks, const placement *placed, double pace, sf_error *error) {
    sf_sim_slice *slice = placed->slice;
    const sf_sim_stage *stage = slice->stage;
    int64_t block = placed->first;
    blocks->dispatching_until_ns = dispatched_ns(placed, placed->first + placed->count);
    for (int32_t sm = 0; block < placed->first + placed->count; sm++)
        for (int64_t last = block + placed->batch->counts[sm]; block < last; block++) {
            int64_t run_ns = sf_stretch(stage->block_trace_ns[block], pace);
            int64_t sent_ns =
                placed->first == 0 ? blocks->dispatching_until_ns : dispatched_ns(placed, block);
            int64_t end_ns = sent_ns + stage->timing.gap_ns + run_ns;
            if (slice->launch.logs_blocks &&
                !log_block(blocks, slice, block, sm, end_ns, run_ns, error))
                return false;
            if (!schedule(blocks, sf_slab_take(&blocks->batches), slice, sm, 1, end_ns, error))
                return false;
        }
    slice->unplaced -= placed->count;
    sf_slab_give(&blocks->batches, placed->batch);
    return true;
}

// While nothing else happens, each of a kernel's waves takes the places of the one before.
// The last is left out, since the next kernel may start beside it.
static int64_t undisturbed_waves(const sf_blocks *blocks, const placement *placed, int64_t wave_ns,
                                 int64_t until_ns) {
    const sf_sim_slice *slice = placed->slice;
    if (slice->unplaced <= 2 * placed->count || placed->first == 0 || slice->launch.logs_blocks)
        return 1;
    int64_t free_ns = sf_min(until_ns, sf_agenda_next_ns(blocks->agenda) - 1) - placed->now_ns;
    if (free_ns < wave_ns) return 1;
    int64_t waves = (slice->unplaced - 1) / placed->count;
    return wave_ns == 0 ? waves : sf_min(waves, free_ns / wave_ns + 1);
}

static bool start_even(sf_blocks *blocks, const placement *placed, double pace, int64_t until_ns,
                       sf_error *error) {
    sf_sim_slice *slice = placed->slice;
    const sf_kernel_timing *timing = &slice->stage->timing;
    int64_t run_ns = sf_stretch(timing->hold_ns - timing->gap_ns, pace);
    int64_t hold_ns = timing->gap_ns + run_ns;
    int64_t dispatch_ns = sf_dispatch_ns(timing, placed->count);
    int64_t wave_ns = placed->first == 0 ? dispatch_ns + hold_ns : sf_max(dispatch_ns, hold_ns);
    int64_t waves = undisturbed_waves(blocks, placed, wave_ns, until_ns);
    int64_t end_ns = placed->now_ns + waves * wave_ns;
    blocks->dispatching_until_ns = end_ns - wave_ns + dispatch_ns;
    slice->unplaced -= waves * placed->count;
    if (slice->launch.logs_blocks && !log_batch(blocks, placed, end_ns, run_ns, error))
        return false;
    return schedule(blocks, placed->batch, slice, SF_ABSENT, waves * placed->count, end_ns, error);
}

static bool place_kernel(sf_blocks *blocks, sf_sim_slice *slice, int64_t now_ns, int64_t until_ns,
                         sf_error *error) {
    const sf_sim_stage *stage = slice->stage;
    placement placed = {slice, sf_slab_take(&blocks->batches),
                        .first = stage->blocks - slice->unplaced, .now_ns = now_ns};
    if (!placed.batch) return sf_no_memory(error);
    int32_t wanted = (int32_t)sf_min(slice->unplaced, INT32_MAX);
    placed.count = blocks->sms.ops.place(&blocks->sms, &stage->need, wanted, placed.batch->counts);
    if (placed.count == 0) {
        sf_slab_give(&blocks->batches, placed.batch);
        return true;
    }
    if (placed.first == 0) {
        int64_t waited_ns = now_ns - stage->timing.startup_ns - slice->start_ns;
        slice->eviction = sf_eviction(blocks->device, waited_ns);
        slice->start_ns += waited_ns;
    }
    blocks->running += slice->unfinished == slice->unplaced;
    double pace = slice->pace * sf_slowdown(blocks->device, slice, blocks->running);
    bool ok = stage->block_trace_ns ? start_traced(blocks, &placed, pace, error)
                                    : start_even(blocks, &placed, pace, until_ns, error);
    if (placed.first > 0) return ok;
    // Never longer than the blocks take to start, so a kernel does not wait for its own.
    blocks->dispatching_until_ns +=
        sf_min(blocks->device->kernel_dispatch_ns, stage->timing.gap_ns);
    return ok;
}

static bool await_dispatch(sf_blocks *blocks, sf_error *error) {
    if (blocks->awaits_dispatch) return true;
    blocks->awaits_dispatch = true;
    return sf_agenda_add(blocks->agenda, blocks->dispatching_until_ns, &blocks->dispatch_timer,
                         error);
}

bool sf_blocks_place(sf_blocks *blocks, int64_t now_ns, int64_t until_ns, sf_error *error) {
    while (blocks->placing.used) {
        sf_sim_slice *slice = ranked_best(&blocks->placing)->first;
        if (slice == blocks->stuck) break;
        if (now_ns < blocks->dispatching_until_ns) return await_dispatch(blocks, error);
        if (!place_kernel(blocks, slice, now_ns, until_ns, error)) return false;
        if (slice->unplaced > 0)
            blocks->stuck = slice;
        else
            ranked_pop(&blocks->placing);
    }
    return true;
}

#include "sim/blocks.h"

#include <string.h>

typedef struct group {
    sf_sim_slice *slice;
    sf_timer timer;
    int32_t sm; // of its one block, or SF_ABSENT if `counts` has them
    int32_t blocks;
    alignas(SF_SLAB_ALIGNMENT) uint16_t counts[];
} group;

static void ranked_push(sf_ranked_slices *ranked, sf_sim_slice *slice) {
    sf_slice_list_push(&ranked->lists[slice->launch.priority], slice);
    ranked->used |= UINT32_C(1) << slice->launch.priority;
}

// The first slice of the highest of these priorities, a bit for each; NULL if there is none.
static sf_sim_slice *ranked_first(const sf_ranked_slices *ranked, uint32_t priorities) {
    priorities &= ranked->used;
    return priorities ? ranked->lists[31 - __builtin_clz(priorities)].first : NULL;
}

static void ranked_remove(sf_ranked_slices *ranked, sf_sim_slice *before, sf_sim_slice *slice) {
    sf_slice_list *list = &ranked->lists[slice->launch.priority];
    sf_slice_list_remove(list, before, slice);
    ranked->used ^= (uint32_t)(list->first == NULL) << slice->launch.priority;
}

static void set_lanes(uint16_t *lanes, int32_t first, int32_t count, bool set) {
    memset(lanes + first, set ? UINT8_MAX : 0, (size_t)count * sizeof *lanes);
}

void sf_blocks_init(sf_blocks *blocks, const sf_device *device, bool vectorised, sf_agenda *agenda,
                    sf_event_sink sink) {
    *blocks = (sf_blocks){.device = device, .agenda = agenda, .sink = sink, .settled = true};
    sf_sms_init(&blocks->sms, device, vectorised);
    set_lanes(blocks->open, 0, blocks->sms.count, true);
    blocks->groups.item_bytes = sizeof(group) + (size_t)blocks->sms.lanes * sizeof(uint16_t);
}

void sf_blocks_free(sf_blocks *blocks) {
    sf_slab_free(&blocks->groups);
}

static bool is_stuck(const sf_blocks *blocks, const sf_sim_slice *slice) {
    return slice->stuck_at == blocks->releases;
}

// Whether it is plain that nothing can be placed, without a walk down the line.
static bool is_settled(const sf_blocks *blocks) {
    const sf_sim_slice *first = ranked_first(&blocks->placing, UINT32_MAX);
    return !first || (is_stuck(blocks, first) && !first->launch.partition);
}

void sf_blocks_add(sf_blocks *blocks, sf_sim_slice *slice) {
    slice->unplaced = slice->stage->blocks;
    slice->stuck_at = SF_ABSENT;
    bool admitted = blocks->resident < blocks->device->resident_kernels;
    blocks->resident += admitted;
    ranked_push(admitted ? &blocks->placing : &blocks->outside, slice);
    blocks->settled = is_settled(blocks);
}

static void count_running(sf_blocks *blocks, sf_sim_slice *slice, int64_t change) {
    blocks->crowd.kernels -= slice->running > 0;
    slice->running += change;
    blocks->crowd.kernels += slice->running > 0;
    blocks->crowd.load += change * slice->stage->load;
}

sf_sim_slice *sf_blocks_end(sf_blocks *blocks, sf_timer *timer) {
    group *ended = SF_OWNER(timer, group, timer);
    sf_sim_slice *slice = ended->slice;
    if (ended->sm == SF_ABSENT)
        blocks->sms.ops.release(&blocks->sms, &slice->stage->need, ended->counts);
    else
        sf_sms_release_one(&blocks->sms, &slice->stage->need, ended->sm);
    blocks->releases++;
    blocks->settled = !blocks->placing.used;
    count_running(blocks, slice, -ended->blocks);
    sf_slab_give(&blocks->groups, ended);
    if (slice->running + slice->unplaced > 0) return NULL;
    blocks->resident--;
    sf_sim_slice *admitted = ranked_first(&blocks->outside, UINT32_MAX);
    if (admitted) {
        ranked_remove(&blocks->outside, NULL, admitted);
        sf_blocks_add(blocks, admitted);
    }
    return slice;
}

// Blocks just placed.
typedef struct placement {
    sf_sim_slice *slice;
    group *group;
    int64_t first, count; // by their numbers in the kernel
    int64_t on_sm;        // their fullest SM is taken up as if by this many
    int64_t now_ns;
} placement;

static bool schedule(sf_blocks *blocks, group *placed, sf_sim_slice *slice, int32_t sm,
                     int64_t count, int64_t end_ns, sf_error *error) {
    if (!placed) return sf_no_memory(error);
    placed->slice = slice;
    placed->timer.kind = SF_TIMER_GROUP_END;
    placed->sm = sm;
    placed->blocks = (int32_t)count;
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

static bool start_group(sf_blocks *blocks, const placement *placed, int64_t end_ns, int64_t run_ns,
                        sf_error *error) {
    int64_t block = placed->first;
    for (int32_t sm = 0; placed->slice->launch.logs_blocks && sm < blocks->sms.count; sm++)
        for (int64_t last = block + placed->group->counts[sm]; block < last; block++)
            if (!log_block(blocks, placed->slice, block, sm, end_ns, run_ns, error)) return false;
    return schedule(blocks, placed->group, placed->slice, SF_ABSENT, placed->count, end_ns, error);
}

// When the placement's blocks before `block` have been dispatched.
static int64_t dispatched_ns(const placement *placed, int64_t block) {
    const sf_kernel_timing *timing = &placed->slice->stage->scaling.timing;
    return placed->now_ns + sf_dispatch_ns(timing, block) - sf_dispatch_ns(timing, placed->first);
}

// Each block is a group of its own. They are numbered SM by SM.
static bool start_traced(sf_blocks *blocks, const placement *placed, double pace, sf_error *error) {
    sf_sim_slice *slice = placed->slice;
    const sf_sim_stage *stage = slice->stage;
    int64_t block = placed->first;
    blocks->dispatching_until_ns = dispatched_ns(placed, placed->first + placed->count);
    for (int32_t sm = 0; block < placed->first + placed->count; sm++)
        for (int64_t last = block + placed->group->counts[sm]; block < last; block++) {
            int64_t run_ns = sf_stretch(stage->block_trace_ns[block], pace);
            int64_t sent_ns =
                placed->first == 0 ? blocks->dispatching_until_ns : dispatched_ns(placed, block);
            int64_t end_ns = sent_ns + stage->scaling.timing.gap_ns + run_ns;
            if (slice->launch.logs_blocks &&
                !log_block(blocks, slice, block, sm, end_ns, run_ns, error))
                return false;
            if (!schedule(blocks, sf_slab_take(&blocks->groups), slice, sm, 1, end_ns, error))
                return false;
        }
    sf_slab_give(&blocks->groups, placed->group);
    return true;
}

// The placement's last `count` blocks run half as long, as a group of their own.
static bool start_uneven(sf_blocks *blocks, placement placed, int64_t count, int64_t end_ns,
                         int64_t run_ns, sf_error *error) {
    placement tail = placed;
    if (count < placed.count) {
        placed.count -= count;
        tail = (placement){placed.slice, sf_slab_take(&blocks->groups), placed.first + placed.count,
                           count};
        if (!tail.group) return sf_no_memory(error);
        set_lanes(tail.group->counts, 0, blocks->sms.lanes, false);
        for (int32_t sm = blocks->sms.count - 1; count > 0; sm--) {
            uint16_t moved = (uint16_t)sf_min(count, placed.group->counts[sm]);
            tail.group->counts[sm] = moved;
            placed.group->counts[sm] -= moved;
            count -= moved;
        }
        if (!start_group(blocks, &placed, end_ns, run_ns, error)) return false;
    }
    return start_group(blocks, &tail, end_ns - run_ns / 2, run_ns - run_ns / 2, error);
}

// While nothing else happens, each of a kernel's waves takes the places of the one before. Returns
// how many more follow so. The last is left out, since the next kernel may start beside it.
static int64_t undisturbed_waves(const sf_blocks *blocks, const placement *placed, int64_t wave_ns,
                                 int64_t until_ns) {
    const sf_sim_slice *slice = placed->slice;
    int64_t even = slice->unplaced - slice->stage->scaling.short_blocks;
    if (even <= placed->count || placed->first == 0 || slice->launch.logs_blocks) return 0;
    // Beside a partition, other kernels need the dispatcher in between.
    const sf_ranked_slices *placing = &blocks->placing;
    bool alone = ranked_first(placing, UINT32_MAX) == slice && !slice->next &&
                 placing->used == UINT32_C(1) << slice->launch.priority;
    if (!alone && (slice->launch.partition || ranked_first(placing, UINT32_MAX) != slice)) return 0;
    int64_t free_ns = sf_min(until_ns, sf_agenda_next_ns(blocks->agenda) - 1) - placed->now_ns;
    if (free_ns < wave_ns) return 0;
    int64_t waves = (even - 1) / placed->count;
    return wave_ns == 0 ? waves : sf_min(waves, free_ns / wave_ns);
}

static bool start_even(sf_blocks *blocks, const placement *placed, double pace, int64_t until_ns,
                       sf_error *error) {
    sf_sim_slice *slice = placed->slice;
    const sf_scaling *scaling = &slice->stage->scaling;
    int64_t run_ns = sf_bounded_ns(sf_run_ns(scaling, placed->on_sm, slice->running) * pace);
    int64_t hold_ns = sf_stretched_ns(slice, scaling->timing.gap_ns) + run_ns;
    int64_t dispatch_ns = sf_stretched_ns(slice, sf_dispatch_ns(&scaling->timing, placed->count));
    int64_t wave_ns = placed->first == 0 ? dispatch_ns + hold_ns : sf_max(dispatch_ns, hold_ns);
    int64_t skipped = undisturbed_waves(blocks, placed, wave_ns, until_ns);
    int64_t begin_ns = placed->now_ns + skipped * wave_ns;
    blocks->dispatching_until_ns = begin_ns + dispatch_ns;
    slice->unplaced -= skipped * placed->count;
    int64_t short_blocks = sf_min(scaling->short_blocks - slice->unplaced, placed->count);
    return short_blocks > 0
               ? start_uneven(blocks, *placed, short_blocks, begin_ns + wave_ns, run_ns, error)
               : start_group(blocks, placed, begin_ns + wave_ns, run_ns, error);
}

static bool place_kernel(sf_blocks *blocks, sf_sim_slice *slice, const uint16_t *allowed,
                         int64_t now_ns, int64_t until_ns, sf_error *error) {
    const sf_sim_stage *stage = slice->stage;
    group *taken = sf_slab_take(&blocks->groups);
    if (!taken) return sf_no_memory(error);
    int32_t wanted = (int32_t)sf_min(slice->unplaced, INT32_MAX);
    sf_placed found =
        blocks->sms.ops.place(&blocks->sms, &stage->need, wanted, allowed, taken->counts);
    slice->stuck_at = blocks->releases;
    if (found.blocks == 0) {
        sf_slab_give(&blocks->groups, taken);
        return true;
    }
    placement placed = {slice,
                        taken,
                        stage->blocks - slice->unplaced,
                        found.blocks,
                        stage->need.blocks_per_sm - found.room,
                        now_ns};
    if (placed.first == 0) {
        slice->eviction = sf_eviction(blocks->device, now_ns - slice->ready_ns);
        slice->start_ns += now_ns - slice->ready_ns;
    }
    slice->unplaced -= placed.count;
    count_running(blocks, slice, placed.count);
    double pace = slice->pace * sf_slowdown(blocks->device, slice, &blocks->crowd);
    bool ok = stage->block_trace_ns ? start_traced(blocks, &placed, pace, error)
                                    : start_even(blocks, &placed, pace, until_ns, error);
    if (placed.first > 0) return ok;
    // Never longer than the blocks take to start, so a kernel does not wait for its own.
    blocks->dispatching_until_ns += sf_stretched_ns(
        slice, sf_min(blocks->device->kernel_dispatch_ns, stage->scaling.timing.gap_ns));
    return ok;
}

// The first kernel in line that is not stuck, and has SMs for which none before it waits. It closes
// the partitions of those that it passes.
static sf_sim_slice *next_in_line(sf_blocks *blocks, sf_sim_slice **before) {
    sf_sim_slice *slice = ranked_first(&blocks->placing, UINT32_MAX);
    while (slice) {
        const sf_partition *partition = slice->launch.partition;
        if (!partition) return is_stuck(blocks, slice) ? NULL : slice;
        if (blocks->open[partition->first_sm] && !is_stuck(blocks, slice)) return slice;
        set_lanes(blocks->open, partition->first_sm, partition->sms, false);
        *before = slice->next ? slice : NULL;
        uint32_t lower = (UINT32_C(1) << slice->launch.priority) - 1;
        slice = slice->next ? slice->next : ranked_first(&blocks->placing, lower);
    }
    return NULL;
}

static const uint16_t *lanes_for(sf_blocks *blocks, const sf_partition *partition) {
    if (!partition) return blocks->open;
    set_lanes(blocks->confined, 0, blocks->sms.lanes, false);
    set_lanes(blocks->confined, partition->first_sm, partition->sms, true);
    return blocks->confined;
}

bool sf_blocks_place(sf_blocks *blocks, int64_t now_ns, int64_t until_ns, sf_error *error) {
    sf_sim_slice *before = NULL, *slice = next_in_line(blocks, &before);
    bool ok = !slice || place_kernel(blocks, slice, lanes_for(blocks, slice->launch.partition),
                                     now_ns, until_ns, error);
    if (slice != ranked_first(&blocks->placing, UINT32_MAX))
        set_lanes(blocks->open, 0, blocks->sms.count, true);
    if (slice && slice->unplaced == 0) ranked_remove(&blocks->placing, before, slice);
    blocks->settled = !slice || is_settled(blocks);
    return ok;
}

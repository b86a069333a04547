// The event loop: it moves each slice from its queue through its stages.
#include "sim/card.h"

#include "sim/blocks.h"
#include "sim/coast.h"
#include "sim/queues.h"

#include <stdlib.h>

enum { COPY_DIRECTIONS = 3, CACHE_LINE_BYTES = 64 };

struct sf_card {
    sf_blocks blocks;
    const sf_device *device;
    sf_event_sink sink;
    sf_jitter jitter;
    sf_agenda agenda;
    sf_queues queues;
    sf_slab slices;
    sf_coast coast;
    sf_slice_list completed;
    int64_t engine_free_ns[COPY_DIRECTIONS];
    int64_t now_ns;
    int64_t from_ns, until_ns; // of the run; the host launches nothing before its end
};

sf_card *sf_card_open(const sf_card_config *config, sf_error *error) {
    sf_card *card = aligned_alloc(alignof(sf_card), sizeof *card);
    if (card) {
        *card = (sf_card){.device = config->device,
                          .sink = config->sink,
                          .jitter = config->jitter,
                          .slices.item_bytes = sizeof(sf_sim_slice)};
        sf_agenda_init(&card->agenda);
        sf_blocks_init(&card->blocks, config->device, config->vectorised, &card->agenda,
                       config->sink);
        if (sf_queues_init(&card->queues, config->device, config->connections, config->streams))
            return card;
    }
    sf_card_close(card);
    sf_no_memory(error);
    return NULL;
}

void sf_card_close(sf_card *card) {
    if (!card) return;
    sf_blocks_free(&card->blocks);
    sf_queues_free(&card->queues);
    sf_slab_free(&card->slices);
    sf_agenda_free(&card->agenda);
    free(card);
}

static bool set_timer(sf_card *card, sf_sim_slice *slice, sf_timer_kind kind, int64_t time_ns,
                      sf_error *error) {
    slice->timer.kind = kind;
    return sf_agenda_add(&card->agenda, time_ns, &slice->timer, error);
}

// Only those in its own queue can be handed on before it ends.
static bool others_wait(const sf_card *card, const sf_sim_slice *slice) {
    const sf_stream *stream = &card->queues.streams[slice->launch.stream];
    return stream->queue->slices > stream->slices;
}

static bool may_coast(const sf_card *card, const sf_sim_slice *slice) {
    return card->queues.busy_streams == 1 && !others_wait(card, slice) && !card->coast.slice &&
           !slice->launch.partition && !slice->launch.logs_blocks && card->jitter.spread == 0;
}

static bool begin_stage(sf_card *card, sf_sim_slice *slice, int64_t begin_ns, sf_error *error) {
    if (may_coast(card, slice)) {
        card->coast = (sf_coast){slice, begin_ns};
        return set_timer(card, slice, SF_TIMER_SLICE_END,
                         sf_coast_end_ns(&card->coast, sf_last_stage(slice)), error);
    }
    slice->start_ns = begin_ns + sf_start_delay_ns(card->device, slice->stage, &card->blocks.crowd);
    int64_t startup_ns = sf_stretched_ns(slice, slice->stage->scaling.timing.startup_ns);
    return set_timer(card, slice, SF_TIMER_STAGE_READY, slice->start_ns + startup_ns, error);
}

static bool drain(sf_card *card, sf_hardware_queue *queue, sf_error *error) {
    for (;;) {
        sf_sim_slice *slice = sf_queues_next(&card->queues, queue);
        card->blocks.crowd.cache_taken = sf_others_part(sf_max(card->queues.busy_streams, 1));
        if (!slice) return true;
        if (!(slice->launch.stage_count > 0
                  ? begin_stage(card, slice, queue->clock_ns, error)
                  : set_timer(card, slice, SF_TIMER_SLICE_END, queue->clock_ns, error)))
            return false;
    }
}

static bool log_stage(sf_card *card, const sf_sim_slice *slice, const sf_sim_stage *stage,
                      int64_t start_ns, int64_t end_ns, sf_error *error) {
    sf_event event = {
        .kind = SF_EVENT_KERNEL,
        .kernel = {.job = slice->launch.job,
                   .step = slice->launch.step,
                   .stage = slice->launch.first_stage + (int32_t)(stage - slice->launch.stages),
                   .start_ns = start_ns,
                   .end_ns = end_ns},
    };
    return card->sink.put(card->sink.context, &event, error);
}

static bool log_coasted(sf_card *card, const sf_sim_stage *until, sf_error *error) {
    const sf_coast *coast = &card->coast;
    const sf_sim_slice *slice = coast->slice;
    for (const sf_sim_stage *stage = slice->stage; slice->launch.logs_kernels && stage < until;
         stage++)
        if (!log_stage(card, slice, stage, sf_coast_begin_ns(coast, stage),
                       sf_coast_end_ns(coast, stage), error))
            return false;
    return true;
}

// Takes up the coasting slice from the stage that it has reached, and brings that to the present.
// Its timer is the only one, and it cannot coast again while `coast` is set.
static bool stop_coasting(sf_card *card, sf_error *error) {
    sf_sim_slice *slice = card->coast.slice;
    const sf_sim_stage *stage = sf_coast_reached(&card->coast, card->until_ns);
    int64_t begin_ns = sf_coast_begin_ns(&card->coast, stage);
    sf_agenda_pop(&card->agenda);
    if (!log_coasted(card, stage, error)) return false;
    slice->stage = stage;
    bool ok = begin_stage(card, slice, begin_ns, error) &&
              sf_card_run(card, card->until_ns, card->until_ns, error);
    card->coast.slice = NULL;
    return ok;
}

static double stretch_of(const sf_sim_slice *slice) {
    if (slice->launch.duration_ns == 0) return 1;
    const sf_sim_stage *last = sf_last_stage(slice);
    int64_t alone_ns = last->offset_ns + last->alone_ns - slice->launch.stages->offset_ns;
    return (double)slice->launch.duration_ns / (double)sf_max(alone_ns, 1);
}

bool sf_card_launch(sf_card *card, const sf_sim_launch *launch, sf_error *error) {
    const sf_sim_slice *coasting = card->coast.slice;
    if (coasting && coasting->launch.stream != launch->stream && !stop_coasting(card, error))
        return false;
    sf_sim_slice *slice = sf_slab_take(&card->slices);
    if (!slice) return sf_no_memory(error);
    *slice = (sf_sim_slice){.launch = *launch, .stage = launch->stages};
    slice->pace = slice->stretch = stretch_of(slice);
    return drain(card, sf_queues_add(&card->queues, slice), error);
}

int64_t sf_card_seen_ns(const sf_card *card) {
    return card->completed.first ? card->completed.first->seen_ns : SF_NEVER;
}

int32_t sf_card_take(sf_card *card) {
    sf_sim_slice *slice = sf_slice_list_pop(&card->completed);
    int32_t ticket = slice->launch.ticket;
    sf_slab_give(&card->slices, slice);
    return ticket;
}

static void report(sf_card *card, sf_slice_list *ended) {
    while (ended->first) {
        sf_sim_slice *slice = sf_slice_list_pop(ended);
        slice->seen_ns = card->now_ns + card->device->signal_ns;
        card->until_ns = sf_clamp(slice->seen_ns, card->from_ns, card->until_ns);
        sf_slice_list_push(&card->completed, slice);
    }
}

static bool end_slice(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    sf_hardware_queue *queue = sf_queues_end(&card->queues, slice, card->now_ns);
    sf_slice_list *withheld = &card->queues.streams[slice->launch.stream].withheld;
    bool signals = !slice->launch.withheld;
    if (slice->launch.stage_count > 0)
        sf_slice_list_push(withheld, slice);
    else
        sf_slab_give(&card->slices, slice);
    if (signals) report(card, withheld);
    return drain(card, queue, error);
}

static bool end_coast(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    if (slice == card->coast.slice) {
        if (!log_coasted(card, sf_last_stage(slice) + 1, error)) return false;
        card->coast.slice = NULL;
    }
    return end_slice(card, slice, error);
}

static bool end_stage(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    if (slice->launch.logs_kernels &&
        !log_stage(card, slice, slice->stage, slice->start_ns, card->now_ns, error))
        return false;
    if (slice->stage == sf_last_stage(slice)) return end_slice(card, slice, error);
    slice->stage++;
    return begin_stage(card, slice,
                       card->now_ns + sf_stretched_ns(slice, card->device->graph_gap_ns), error);
}

// Each direction has an engine of its own, as far as they go. A memset stays on the device.
static bool start_transfer(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    static const int engines[] = {
        [SF_HOST_TO_DEVICE] = 0, [SF_DEVICE_TO_HOST] = 1, [SF_DEVICE_TO_DEVICE] = 2};
    const sf_sim_stage *stage = slice->stage;
    int engine = engines[stage->kind == SF_COPY ? stage->direction : SF_DEVICE_TO_DEVICE];
    int64_t *free_ns = &card->engine_free_ns[engine % card->device->copy_engines];
    slice->start_ns = sf_max(card->now_ns, *free_ns);
    *free_ns = slice->start_ns + sf_stretch(stage->alone_ns, slice->pace);
    return set_timer(card, slice, SF_TIMER_STAGE_END, *free_ns, error);
}

// A mix has too many stages for the processor's first-level cache.
static void prefetch(const sf_sim_stage *stage) {
    for (size_t at = 0; at < sizeof *stage; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)stage + at);
    __builtin_prefetch((const char *)(stage + 1) - 1);
}

static bool start_stage(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    if (card->jitter.spread > 0)
        slice->pace = slice->stretch * sf_jitter_factor(&card->jitter, slice->launch.job,
                                                        slice->launch.step, sf_stage_number(slice));
    if (slice->stage->kind != SF_KERNEL) return start_transfer(card, slice, error);
    slice->ready_ns = card->now_ns;
    if (slice->stage != sf_last_stage(slice)) prefetch(slice->stage + 1);
    return sf_blocks_add(&card->blocks, slice, card->now_ns, card->until_ns, error);
}

static bool handle(sf_card *card, sf_timer *timer, sf_error *error) {
    if (timer->kind == SF_TIMER_GROUP_END) {
        sf_sim_slice *ended;
        return sf_blocks_end(&card->blocks, timer, card->now_ns, card->until_ns, &ended, error) &&
               (!ended || end_stage(card, ended, error));
    }
    sf_sim_slice *slice = SF_OWNER(timer, sf_sim_slice, timer);
    if (timer->kind == SF_TIMER_STAGE_READY) return start_stage(card, slice, error);
    return (timer->kind == SF_TIMER_STAGE_END ? end_stage : end_coast)(card, slice, error);
}

int64_t sf_card_next_ns(const sf_card *card) {
    int64_t next_ns =
        sf_min(sf_agenda_next_ns(&card->agenda), sf_blocks_next_ns(&card->blocks, card->now_ns));
    return sf_min(sf_card_seen_ns(card),
                  next_ns == SF_NEVER ? SF_NEVER : next_ns + card->device->signal_ns);
}

SF_FLAT bool sf_card_run(sf_card *card, int64_t from_ns, int64_t until_ns, sf_error *error) {
    card->from_ns = from_ns;
    card->until_ns = sf_clamp(sf_card_seen_ns(card), from_ns, sf_min(until_ns, SF_NEVER - 1));
    for (;;) {
        int64_t event_ns = sf_agenda_next_ns(&card->agenda);
        int64_t place_ns = sf_blocks_next_ns(&card->blocks, card->now_ns);
        int64_t next_ns = sf_min(event_ns, place_ns);
        if (next_ns > card->until_ns) return true;
        card->now_ns = next_ns;
        if (!(event_ns <= place_ns
                  ? handle(card, sf_agenda_pop(&card->agenda), error)
                  : sf_blocks_place(&card->blocks, next_ns, card->until_ns, error)))
            return false;
    }
}

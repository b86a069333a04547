// The event loop: it moves each slice from its queue through its stages.
#include "sim/card.h"

#include "sim/blocks.h"
#include "sim/contention.h"
#include "sim/queues.h"

#include <stdlib.h>

enum { COPY_DIRECTIONS = 3 };

struct sf_card {
    sf_blocks blocks;
    const sf_device *device;
    sf_event_sink sink;
    sf_jitter jitter;
    sf_agenda agenda;
    sf_queues queues;
    sf_slab slices;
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

static bool begin_stage(sf_card *card, sf_sim_slice *slice, int64_t begin_ns, sf_error *error) {
    begin_ns += sf_cold_start_ns(card->device, slice->stage, card->queues.busy_streams);
    return set_timer(card, slice, SF_TIMER_STAGE_READY, begin_ns + slice->stage->timing.startup_ns,
                     error);
}

static bool drain(sf_card *card, sf_hardware_queue *queue, sf_error *error) {
    for (sf_sim_slice *slice; (slice = sf_queues_next(&card->queues, queue));)
        if (!(slice->launch.stage_count > 0
                  ? begin_stage(card, slice, queue->clock_ns, error)
                  : set_timer(card, slice, SF_TIMER_SIGNAL, queue->clock_ns, error)))
            return false;
    return true;
}

bool sf_card_launch(sf_card *card, const sf_sim_launch *launch, sf_error *error) {
    sf_sim_slice *slice = sf_slab_take(&card->slices);
    if (!slice) return sf_no_memory(error);
    *slice = (sf_sim_slice){.launch = *launch, .stage = launch->stages, .pace = 1};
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

static bool log_stage(sf_card *card, const sf_sim_slice *slice, sf_error *error) {
    if (!slice->launch.logs_kernels) return true;
    sf_event event = {
        .kind = SF_EVENT_KERNEL,
        .kernel = {.job = slice->launch.job,
                   .step = slice->launch.step,
                   .stage = sf_stage_number(slice),
                   .start_ns = slice->start_ns,
                   .end_ns = card->now_ns},
    };
    return card->sink.put(card->sink.context, &event, error);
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

static bool end_stage(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    if (!log_stage(card, slice, error)) return false;
    if (sf_at_last_stage(slice)) return end_slice(card, slice, error);
    slice->stage++;
    return begin_stage(card, slice, card->now_ns + card->device->graph_gap_ns, error);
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

// A kernel that has the SMs to itself until it ends takes its time alone, and needs no placing.
static bool runs_alone(const sf_card *card, const sf_sim_slice *slice, int64_t end_ns) {
    return card->blocks.resident == 0 && end_ns < sf_agenda_next_ns(&card->agenda) &&
           end_ns <= card->until_ns && slice->pace == 1 && !slice->launch.logs_blocks &&
           !slice->stage->dispatched_early;
}

static bool start_stage(sf_card *card, sf_sim_slice *slice, sf_error *error) {
    const sf_sim_stage *stage = slice->stage;
    if (card->jitter.spread > 0)
        slice->pace = sf_jitter_factor(&card->jitter, slice->launch.job, slice->launch.step,
                                       sf_stage_number(slice));
    if (stage->kind != SF_KERNEL) return start_transfer(card, slice, error);
    slice->start_ns = card->now_ns - stage->timing.startup_ns;
    int64_t end_ns = slice->start_ns + stage->alone_ns;
    if (runs_alone(card, slice, end_ns)) {
        card->now_ns = end_ns;
        return end_stage(card, slice, error);
    }
    sf_blocks_add(&card->blocks, slice);
    return true;
}

static bool handle(sf_card *card, sf_timer *timer, sf_error *error) {
    if (timer->kind == SF_TIMER_BATCH_END || timer->kind == SF_TIMER_DISPATCH_END) {
        sf_sim_slice *ended = sf_blocks_end(&card->blocks, timer);
        return !ended || end_stage(card, ended, error);
    }
    sf_sim_slice *slice = SF_OWNER(timer, sf_sim_slice, timer);
    if (timer->kind == SF_TIMER_SIGNAL) return end_slice(card, slice, error);
    return timer->kind == SF_TIMER_STAGE_READY ? start_stage(card, slice, error)
                                               : end_stage(card, slice, error);
}

bool sf_card_run(sf_card *card, int64_t from_ns, int64_t until_ns, sf_error *error) {
    card->from_ns = from_ns;
    card->until_ns = sf_clamp(sf_card_seen_ns(card), from_ns, sf_min(until_ns, SF_NEVER - 1));
    while (sf_agenda_next_ns(&card->agenda) <= card->until_ns) {
        card->now_ns = sf_agenda_next_ns(&card->agenda);
        if (!handle(card, sf_agenda_pop(&card->agenda), error)) return false;
        if (sf_agenda_next_ns(&card->agenda) > card->now_ns &&
            !sf_blocks_place(&card->blocks, card->now_ns, card->until_ns, error))
            return false;
    }
    return true;
}

// A job's way through a client: acquired, submitted, ended, and waited for.
#include "base/array.h"
#include "base/units.h"
#include "client/state.h"

#include <sched.h>

// After a submission: long enough for the server to say that a very short job is ending.
#define SPIN_AFTER_SUBMISSION_NS (30 * SF_US)
// After the server has said so. If the job takes longer still, the client sleeps again.
#define SPIN_FOR_ENDING_NS (300 * SF_US)
// Between looks at whether the server has died.
#define CHECK_PERIOD_NS (100 * SF_MS)

// NULL unless the job is one of this client's.
static client_slot *slot_of(const sf_client *client, const sf_client_job *job) {
    size_t offset = (uintptr_t)job - (uintptr_t)client->slots, index = offset / sizeof(client_slot);
    bool is_own = index < client->link.layout.slots && offset % sizeof(client_slot) == 0;
    return is_own ? &client->slots[index] : NULL;
}

static sf_wire_choice *choices_of(const sf_client *client, const client_slot *slot) {
    return sf_slot_choices(client->link.memory, &client->link.layout,
                           (size_t)(slot - client->slots));
}

sf_client_status sf_client_acquire(sf_client *client, int32_t model, sf_client_job **job) {
    *job = NULL;
    const sf_served_model *served = sf_client_model(client, model);
    if (!served) return SF_CLIENT_MISUSE;
    if (client->link.inherited) return SF_CLIENT_GONE;
    client_slot *slot = TAILQ_FIRST(&client->free);
    if (!slot) return SF_CLIENT_FULL;
    TAILQ_REMOVE(&client->free, slot, link);
    slot->state = SLOT_HELD;

    const sf_layout *layout = &client->link.layout;
    size_t index = (size_t)(slot - client->slots);
    void **buffers = &client->buffers[index * client->catalogue->most_buffers];
    sf_place_buffers(client->catalogue, (uint32_t)model,
                     client->link.memory + layout->buffers + index * layout->slot_bytes, buffers);
    slot->job = (sf_client_job){.model = model,
                                .inputs = buffers,
                                .outputs = (const void *const *)buffers + served->input_count,
                                .outcome = SF_CLIENT_MISUSE,
                                .number = -1,
                                .first_step_ns = -1};
    for (int32_t i = 0; i < served->term_count; i++)
        choices_of(client, slot)[i] = (sf_wire_choice){-1, -1};
    *job = &slot->job;
    return SF_CLIENT_OK;
}

sf_client_status sf_client_choose(sf_client *client, sf_client_job *job, int32_t term, int32_t size,
                                  int32_t count) {
    client_slot *slot = slot_of(client, job);
    if (!slot || slot->state != SLOT_HELD || term < 0 ||
        term >= client->models[job->model].term_count || count > SF_MOST_STEPS_OF_TERM)
        return SF_CLIENT_MISUSE;
    if (client->link.inherited) return SF_CLIENT_GONE;
    choices_of(client, slot)[term] = (sf_wire_choice){size, count};
    return SF_CLIENT_OK;
}

static bool has_steps(const sf_client *client, const client_slot *slot) {
    const sf_catalogue_model *model = &client->catalogue->models[slot->job.model];
    for (uint32_t i = 0; i < model->term_count; i++) {
        int32_t count = choices_of(client, slot)[i].count;
        if (count > 0 || (count < 0 && (model->typical_terms >> i & 1))) return true;
    }
    return model->term_count == 0;
}

sf_client_status sf_client_release(sf_client *client, sf_client_job *job) {
    client_slot *slot = slot_of(client, job);
    if (!slot || slot->state != SLOT_HELD) return SF_CLIENT_MISUSE;
    slot->state = SLOT_FREE;
    TAILQ_INSERT_HEAD(&client->free, slot, link);
    return SF_CLIENT_OK;
}

const char *sf_client_failure(const sf_client *client) {
    if (client->link.inherited) return "the client was opened before a fork; open another";
    if (client->failure) return client->failure;
    const sf_control *control = client->rings.control;
    uint32_t service = atomic_load(&control->service);
    if (service == SF_SERVING) return NULL;
    return service == SF_DRAINING ? "the server is stopping" : control->reason;
}

static void enlist(sf_client *client, client_slot *slot, int64_t spin_ns) {
    slot->spin_until_ns = sf_clock_ns() + spin_ns;
    client_slot *last = TAILQ_LAST(&client->submitted, slot_list);
    while (last && last->spin_until_ns > slot->spin_until_ns)
        last = TAILQ_PREV(last, slot_list, link);
    if (last)
        TAILQ_INSERT_AFTER(&client->submitted, last, slot, link);
    else
        TAILQ_INSERT_HEAD(&client->submitted, slot, link);
}

static void set_cancelled(sf_client *client, client_slot *slot, bool cancelled) {
    size_t index = (size_t)(slot - client->slots);
    slot->cancelled = cancelled;
    *sf_slot_cancelled(client->link.memory, &client->link.layout, index) = cancelled;
}

sf_client_status sf_client_submit(sf_client *client, sf_client_job *job) {
    client_slot *slot = slot_of(client, job);
    if (!slot || slot->state != SLOT_HELD || !has_steps(client, slot)) return SF_CLIENT_MISUSE;
    if (sf_client_failure(client)) return SF_CLIENT_GONE;
    sf_job_request request = {(uint32_t)(slot - client->slots), (uint32_t)job->model};
    if (slot->cancelled) set_cancelled(client, slot, false);
    if (sf_rings_request(&client->rings, request, sf_clock_ns()))
        sf_link_wake_server(&client->link);
    slot->state = SLOT_SUBMITTED;
    job->outcome = SF_CLIENT_PENDING;
    enlist(client, slot, SPIN_AFTER_SUBMISSION_NS);
    return SF_CLIENT_OK;
}

// The server is awake while it has the job, so it needs no waking.
sf_client_status sf_client_cancel(sf_client *client, sf_client_job *job) {
    client_slot *slot = slot_of(client, job);
    if (!slot || slot->state == SLOT_FREE || slot->state == SLOT_HELD) return SF_CLIENT_MISUSE;
    if (client->link.inherited) return SF_CLIENT_GONE;
    if (!(client->rings.control->features & SF_HAS_CANCELLING)) return SF_CLIENT_MISUSE;
    set_cancelled(client, slot, true);
    client->rings.control->cancellations++;
    return SF_CLIENT_OK;
}

static sf_client_status outcome_of(sf_notice_kind kind) {
    switch (kind) {
    case SF_NOTICE_DONE: return SF_CLIENT_OK;
    case SF_NOTICE_REJECTED: return SF_CLIENT_REJECTED;
    case SF_NOTICE_CANCELLED: return SF_CLIENT_CANCELLED;
    case SF_NOTICE_TOO_LARGE: return SF_CLIENT_TOO_LARGE;
    default: return SF_CLIENT_DROPPED;
    }
}

static void end(sf_client *client, client_slot *slot, sf_client_status outcome) {
    TAILQ_REMOVE(&client->submitted, slot, link);
    TAILQ_INSERT_TAIL(&client->ended, slot, link);
    slot->state = SLOT_ENDED;
    slot->job.outcome = outcome;
}

static void read_notices(sf_client *client) {
    if (client->link.inherited) return; // they are the parent's, which may have reused the slots
    for (sf_notice notice; sf_rings_take_notice(&client->rings, &notice);) {
        if (notice.slot >= client->link.layout.slots) continue;
        client_slot *slot = &client->slots[notice.slot];
        if (slot->state != SLOT_SUBMITTED) continue;
        if (notice.kind == SF_NOTICE_ENDING) {
            TAILQ_REMOVE(&client->submitted, slot, link);
            // On the dispatcher's own core, spinning would only keep it from ending the job.
            enlist(client, slot, notice.cpu == sched_getcpu() ? 0 : SPIN_FOR_ENDING_NS);
            continue;
        }
        slot->job.number = notice.job;
        slot->job.latency_ns = notice.latency_ns;
        slot->job.first_step_ns = notice.first_step_ns;
        end(client, slot, outcome_of(notice.kind));
    }
}

// Once the server is gone, ends each job: with the outcome that it left, or as lost.
static bool notice_loss(sf_client *client, int64_t now_ns) {
    const sf_control *control = client->rings.control;
    bool broken = client->link.inherited;
    if (!broken && now_ns - client->checked_ns >= CHECK_PERIOD_NS) {
        client->checked_ns = now_ns;
        broken = sf_link_is_broken(&client->link);
    }
    bool closed = atomic_load(&control->service) == SF_CLOSED_FOR_GOOD;
    if (!client->failure && (closed || broken))
        client->failure = closed ? control->reason : "the server died";
    if (!client->failure) return false;
    read_notices(client);
    for (client_slot *slot; (slot = TAILQ_FIRST(&client->submitted));)
        end(client, slot, SF_CLIENT_GONE);
    return true;
}

// A NULL `wanted` is any job. Gives NULL if the timeout passes first.
static client_slot *await(sf_client *client, client_slot *wanted, int64_t timeout_ns) {
    for (int64_t start_ns = -1;;) {
        read_notices(client);
        if (wanted ? wanted->state == SLOT_ENDED : !TAILQ_EMPTY(&client->ended))
            return wanted ? wanted : TAILQ_FIRST(&client->ended);
        int64_t now_ns = sf_clock_ns();
        if (notice_loss(client, now_ns)) continue;
        if (start_ns < 0) start_ns = now_ns;
        if (now_ns - start_ns >= timeout_ns) return NULL;
        const client_slot *next = wanted ? wanted : TAILQ_LAST(&client->submitted, slot_list);
        if (now_ns >= next->spin_until_ns)
            sf_rings_sleep(&client->rings,
                           sf_min(timeout_ns - (now_ns - start_ns), CHECK_PERIOD_NS));
    }
}

static sf_client_status hand_back(sf_client *client, client_slot *slot) {
    if (!slot) return SF_CLIENT_PENDING;
    TAILQ_REMOVE(&client->ended, slot, link);
    slot->state = SLOT_HELD;
    return slot->job.outcome;
}

sf_client_status sf_client_wait(sf_client *client, sf_client_job *job, int64_t timeout_ns) {
    client_slot *slot = slot_of(client, job);
    if (!slot || slot->state == SLOT_FREE || slot->state == SLOT_HELD) return SF_CLIENT_MISUSE;
    return hand_back(client, await(client, slot, timeout_ns));
}

sf_client_status sf_client_wait_any(sf_client *client, sf_client_job **job, int64_t timeout_ns) {
    *job = NULL;
    if (TAILQ_EMPTY(&client->submitted) && TAILQ_EMPTY(&client->ended)) return SF_CLIENT_MISUSE;
    client_slot *slot = await(client, NULL, timeout_ns);
    if (slot) *job = &slot->job;
    return hand_back(client, slot);
}

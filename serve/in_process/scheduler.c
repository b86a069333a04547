// The scheduler's side that the program's threads see while it runs.
#include "serve/in_process/scheduler.h"

#include "base/array.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>

#define LONG_YIELD_NS (200 * SF_US)

// Spinning is suspended for this many times as long as it lost the core, which bounds that loss.
enum { SUSPENSION_FACTOR = 30 };

// A larger size was never set.
enum { MOST_STRUCT_BYTES = 1024 };

bool sf_copy_sized(void *own, size_t own_size, const void *given, size_t first_size) {
    size_t size = *(const uint32_t *)given;
    if (size < first_size || size > MOST_STRUCT_BYTES) return false;
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i]) return false;
    memset(own, 0, own_size);
    memcpy(own, given, size < own_size ? size : own_size);
    return true;
}

int32_t sf_scheduler_model(const sf_scheduler *scheduler, const char *name) {
    return sf_workload_find_model(&scheduler->engine.setup.workload, name);
}

static sf_admission admit(sf_scheduler *scheduler, const sf_submission *job, sf_phase *phases,
                          int32_t phase_count, sf_slot **admitted) {
    sf_slot *slot = scheduler->free_slots;
    if (scheduler->stopped) return SF_STOPPED;
    if (!slot) return SF_QUEUE_FULL;
    scheduler->free_slots = slot->next_free;
    // Member by member, since a thread that awaits the slot's last job may still read `claim`.
    slot->served = (sf_served_job){&scheduler->front_end, {job->inputs, job->outputs, job->ready}};
    slot->model = job->model;
    slot->phase_count = phase_count;
    slot->phases = phases;
    slot->submitted_ns = sf_clock_ns();
    slot->completion = (sf_completion){.tag = job->tag, .ending = SF_JOB_FAILED, .job = -1};
    slot->claim = 2 * job->tag;
    sf_channel_put(&scheduler->submitted, slot);
    scheduler->submissions++;
    *admitted = slot;
    return SF_ADMITTED;
}

// False if no step has its name, or its count is out of range.
static bool apply_choice(const sf_steps *steps, sf_step_choice choice, sf_phase *phases) {
    bool found = false;
    if (!choice.name || choice.count > SF_LARGEST_QUANTITY) return false;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (strcasecmp(steps->terms[i].name, choice.name) != 0) continue;
        phases[i] =
            sf_term_choice(steps, i, choice.size, choice.count < 0 ? -1 : (int32_t)choice.count);
        found = true;
    }
    return found;
}

static bool choose_phases(const sf_scheduler *scheduler, const sf_submission *job,
                          sf_phase *phases) {
    const sf_steps *steps = &scheduler->engine.setup.workload.models[job->model].steps;
    for (int32_t i = 0; i < steps->term_count; i++) phases[i] = steps->typical[i];
    for (int32_t i = 0; i < job->choice_count; i++)
        if (!apply_choice(steps, job->choices[i], phases)) return false;
    sf_error unused;
    return sf_dispatcher_check_phases(scheduler->engine.run.dispatcher, job->model, phases,
                                      steps->term_count, &unused);
}

sf_admission sf_scheduler_submit_to(sf_scheduler *scheduler, const sf_submission *submission,
                                    sf_slot **slot) {
    const sf_workload *workload = &scheduler->engine.setup.workload;
    sf_submission job;
    if (!sf_copy_sized(&job, sizeof job, submission,
                       SF_SIZE_THROUGH(sf_submission, choice_count)) ||
        job.model < 0 || job.model >= workload->model_count)
        return SF_BAD_SUBMISSION;
    bool chooses = job.choice_count > 0;
    int32_t phase_count = chooses ? workload->models[job.model].steps.term_count : 0;
    sf_phase *phases = chooses ? calloc((size_t)phase_count + 1, sizeof *phases) : NULL;
    sf_admission admission = SF_BAD_SUBMISSION;
    if (!chooses || (phases && choose_phases(scheduler, &job, phases))) {
        pthread_mutex_lock(&scheduler->lock);
        admission = admit(scheduler, &job, phases, phase_count, slot);
        pthread_mutex_unlock(&scheduler->lock);
    }
    if (admission != SF_ADMITTED)
        free(phases);
    else
        sf_doorbell_ring(&scheduler->doorbell);
    return admission;
}

sf_admission sf_scheduler_submit(sf_scheduler *scheduler, const sf_submission *submission) {
    sf_slot *slot;
    return sf_scheduler_submit_to(scheduler, submission, &slot);
}

// A slot that was never used has no front end, and the job of any other free one has ended.
bool sf_scheduler_cancel(sf_scheduler *scheduler, uint64_t tag) {
    bool any = false;
    pthread_mutex_lock(&scheduler->lock);
    for (sf_slot *slot = scheduler->slots; slot < scheduler->slots + scheduler->slot_count; slot++)
        if (slot->served.front_end && slot->completion.tag == tag)
            any |= sf_served_job_cancel(&slot->served);
    pthread_mutex_unlock(&scheduler->lock);
    return any;
}

static bool hand_back(sf_scheduler *scheduler, sf_slot *slot, sf_completion *completion) {
    *completion = slot->completion;
    pthread_mutex_lock(&scheduler->lock);
    slot->next_free = scheduler->free_slots;
    scheduler->free_slots = slot;
    pthread_mutex_unlock(&scheduler->lock);
    return true;
}

bool sf_scheduler_collect(sf_scheduler *scheduler, sf_completion *completion) {
    sf_slot *slot = scheduler->all_collected ? NULL : sf_channel_take(&scheduler->finished);
    scheduler->all_collected = !slot;
    return slot && hand_back(scheduler, slot, completion);
}

// Yielding lets the dispatcher run if the two share a core. But on a busy machine it gives the core
// away for a whole time slice, which is worse than sleeping, so spinning is then suspended.
static void spin(sf_scheduler *scheduler, const sf_slot *slot, int64_t until_ns) {
    for (int64_t now_ns = sf_clock_ns();
         slot->claim && now_ns < until_ns && now_ns >= scheduler->spin_from_ns;) {
        sched_yield();
        int64_t away_ns = sf_clock_ns() - now_ns;
        now_ns += away_ns;
        if (away_ns > LONG_YIELD_NS)
            scheduler->spin_from_ns = now_ns + sf_min(SUSPENSION_FACTOR * away_ns, SF_SECOND);
    }
}

bool sf_scheduler_await(sf_scheduler *scheduler, sf_slot *slot, uint64_t tag, int64_t patience_ns,
                        sf_completion *completion) {
    uint64_t unclaimed = 2 * tag, claimed = unclaimed + 1;
    if (!atomic_compare_exchange_strong(&slot->claim, &unclaimed, claimed)) return false;
    spin(scheduler, slot, slot->submitted_ns + patience_ns);
    bool gave_up = atomic_compare_exchange_strong(&slot->claim, &claimed, unclaimed);
    return !gave_up && hand_back(scheduler, slot, completion);
}

const sf_error *sf_scheduler_failure(const sf_scheduler *scheduler) {
    return atomic_load(&scheduler->failed) ? &scheduler->failure : NULL;
}

void sf_scheduler_stop(sf_scheduler *scheduler, bool abandon) {
    if (abandon) atomic_store(&scheduler->abandoned, true);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopped = true;
    pthread_mutex_unlock(&scheduler->lock);
    eventfd_write(scheduler->doorbell.file, 1);
}

// The scheduler's side that the program's threads see while it runs.
#include "serve/scheduler.h"

#include <stdlib.h>
#include <strings.h>

int32_t sf_scheduler_model(const sf_scheduler *scheduler, const char *name) {
    return sf_workload_find_model(&scheduler->setup.workload, name);
}

static sf_admission admit(sf_scheduler *scheduler, const sf_submission *job, sf_phase *phases,
                          int32_t phase_count) {
    sf_slot *slot = scheduler->free_slots;
    if (scheduler->stopped) return SF_STOPPED;
    if (!slot) return SF_QUEUE_FULL;
    scheduler->free_slots = slot->next_free;
    *slot = (sf_slot){
        .payload = {.inputs = job->inputs, .outputs = job->outputs, .ready = job->ready},
        .model = job->model,
        .phase_count = phase_count,
        .phases = phases,
        .submitted_ns = sf_clock_ns(),
        .completion = {.tag = job->tag, .ending = SF_JOB_FAILED, .job = -1},
    };
    sf_channel_put(&scheduler->submitted, slot);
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

static bool choose_phases(const sf_steps *steps, const sf_submission *job, sf_phase *phases) {
    for (int32_t i = 0; i < steps->term_count; i++) phases[i] = steps->typical[i];
    for (int32_t i = 0; i < job->choice_count; i++)
        if (!apply_choice(steps, job->choices[i], phases)) return false;
    for (int32_t i = 0; i < steps->term_count; i++)
        if (phases[i].steps > 0) return true;
    return false;
}

sf_admission sf_scheduler_submit(sf_scheduler *scheduler, const sf_submission *submission) {
    if (submission->size != sizeof *submission || submission->model < 0 ||
        submission->model >= scheduler->setup.workload.model_count)
        return SF_BAD_SUBMISSION;
    const sf_steps *steps = &scheduler->setup.workload.models[submission->model].steps;
    bool chooses = submission->choice_count > 0;
    sf_phase *phases = chooses ? calloc((size_t)steps->term_count + 1, sizeof *phases) : NULL;
    sf_admission admission = SF_BAD_SUBMISSION;
    if (!chooses || (phases && choose_phases(steps, submission, phases))) {
        pthread_mutex_lock(&scheduler->lock);
        admission = admit(scheduler, submission, phases, chooses ? steps->term_count : 0);
        pthread_mutex_unlock(&scheduler->lock);
    }
    if (admission != SF_ADMITTED) free(phases);
    return admission;
}

bool sf_scheduler_collect(sf_scheduler *scheduler, sf_completion *completion) {
    sf_slot *slot = scheduler->all_collected ? NULL : sf_channel_take(&scheduler->finished);
    scheduler->all_collected = !slot;
    if (!slot) return false;
    *completion = slot->completion;
    pthread_mutex_lock(&scheduler->lock);
    slot->next_free = scheduler->free_slots;
    scheduler->free_slots = slot;
    pthread_mutex_unlock(&scheduler->lock);
    return true;
}

const sf_error *sf_scheduler_failure(const sf_scheduler *scheduler) {
    return atomic_load(&scheduler->failed) ? &scheduler->failure : NULL;
}

void sf_scheduler_stop(sf_scheduler *scheduler, bool abandon) {
    if (abandon) atomic_store(&scheduler->abandoned, true);
    pthread_mutex_lock(&scheduler->lock);
    if (!scheduler->stopped) sf_channel_put(&scheduler->submitted, NULL);
    scheduler->stopped = true;
    pthread_mutex_unlock(&scheduler->lock);
}

// A batch's way through its steps, and what a policy is told of those to come.
#include "policies/core/state.h"

#include <stdlib.h>

// Keeps sums of estimates far from overflow.
static const double longest_job_ns = 0x1p60;

// A phase that has outlived its mean is expected to go on for as long again as it has overrun: to
// expect it to end at once would put the longest jobs first.
static double expected_steps_left(sf_phase phase, int32_t done) {
    if (phase.expected_steps == 0) return phase.steps - done;
    return fabs(phase.expected_steps - done);
}

static int64_t time_of_steps(double steps, int64_t step_ns) {
    return (int64_t)steps * step_ns + llround((steps - floor(steps)) * (double)step_ns);
}

// For the start of a step, which is at least that one step from the end.
static void estimate_remaining(const model_record *model, sf_position *position) {
    position->remaining_ns = position->remaining_sm_ns = 0;
    for (int32_t i = 0; i < position->phase_count; i++) {
        sf_phase phase = position->phases[i];
        double steps = i + 1 < position->phase_count
                           ? expected_steps_left(phase, 0)
                           : fmax(expected_steps_left(phase, position->steps_in_phase), 1);
        const sf_profile_info *profile = model->view.profiles[phase.profile];
        position->remaining_ns += time_of_steps(steps, profile->duration_ns);
        position->remaining_sm_ns += time_of_steps(steps, profile->sm_ns);
    }
}

// False if no step is left.
static bool begin_step(const model_record *model, sf_position *position) {
    while (position->phase_count > 0 &&
           position->steps_in_phase == position->phases[position->phase_count - 1].steps) {
        position->phase_count--;
        position->steps_in_phase = 0;
    }
    estimate_remaining(model, position);
    if (position->phase_count == 0) return false;
    position->program = model->first_program + position->phases[position->phase_count - 1].profile;
    return true;
}

bool sf_dispatcher_check_phases(const sf_dispatcher *dispatcher, int32_t model_index,
                                const sf_phase *phases, int32_t count, sf_error *error) {
    const sf_model_info *model = &dispatcher->models[model_index].view;
    double total_ns = 0, steps = 0;
    for (const sf_phase *phase = phases; phase < phases + count; phase++) {
        if (phase->profile == SF_TOO_LARGE)
            return sf_bad_input(error, "a job of model \"%s\" is larger than every profile",
                                model->name);
        if (phase->profile < 0 || phase->profile >= model->profile_count || phase->steps < 0 ||
            count > INT8_MAX)
            return sf_fail(error, "a job of model \"%s\" has no such steps", model->name);
        total_ns += fmax(phase->steps, phase->expected_steps) *
                    (double)model->profiles[phase->profile]->duration_ns;
        steps += phase->steps;
    }
    if (steps == 0) return sf_fail(error, "a job of model \"%s\" has no steps", model->name);
    return total_ns < longest_job_ns ||
           sf_bad_input(error, "a job of model \"%s\" would take decades", model->name);
}

bool sf_position_plan(const sf_dispatcher *dispatcher, job_record *job, const sf_arrival *arrival,
                      sf_error *error) {
    const sf_steps *steps = &dispatcher->config.models[arrival->model].steps;
    const sf_phase *phases = arrival->phase_count > 0 ? arrival->phases : steps->typical;
    int32_t count = arrival->phase_count > 0 ? arrival->phase_count : steps->term_count;
    if (count == 0) return true;
    if (!sf_dispatcher_check_phases(dispatcher, arrival->model, phases, count, error)) return false;
    job->phases = calloc((size_t)count, sizeof *phases);
    if (!job->phases) return sf_no_memory(error);
    while (count > 0) job->phases[job->phase_count++] = phases[--count];
    return true;
}

sf_position sf_position_start(const sf_dispatcher *dispatcher, const job_record *job,
                              int32_t profile) {
    const model_record *model = &dispatcher->models[job->view.model];
    sf_position position = {.program = model->first_program + profile,
                            .phase_count = job->phase_count,
                            .phases = job->phases,
                            .remaining_ns = model->view.profiles[profile]->duration_ns,
                            .remaining_sm_ns = model->view.profiles[profile]->sm_ns};
    if (job->phases) begin_step(model, &position);
    return position;
}

static int64_t scale(int64_t value, int64_t to, int64_t from) {
    return value == from ? to : (int64_t)((double)value * (double)to / (double)from);
}

void sf_position_stretch(sf_position *position, int64_t step_ns) {
    position->unstretched_ns = position->remaining_ns;
    position->remaining_sm_ns = scale(position->remaining_sm_ns, step_ns, position->remaining_ns);
    position->remaining_ns = step_ns;
}

// Each slice takes its part of what is left, so that they add up exactly.
static int64_t stretched_ns(const sf_position *position, int64_t ns) {
    return position->unstretched_ns == 0
               ? ns
               : scale(ns, position->remaining_ns, position->unstretched_ns);
}

sf_slice sf_position_slice(const sf_dispatcher *dispatcher, const sf_position *position,
                           int32_t cut, const job_record *job) {
    const sf_cutting *cutting = &dispatcher->cuttings[position->program];
    return (sf_slice){
        .size = sizeof(sf_slice),
        .first_stage = cutting->cuts[cut].first_stage,
        .stages = cutting->cuts[cut].stages,
        .kernels = cutting->estimates[cut].kernels,
        .stream_priority = job->view.stream_priority,
        .job = &job->view,
        .step = position->step,
        .duration_ns = stretched_ns(position, cutting->estimates[cut].duration_ns),
        .dispatch_ns = SF_NEVER,
        .finish_ns = SF_NEVER,
        .demand = cutting->estimates[cut].demand,
        .sm_ns = stretched_ns(position, cutting->estimates[cut].sm_ns),
        .batch_jobs = job->view.batch_jobs,
        .partition = dispatcher->models[job->view.model].view.partition,
        .profile = &cutting->profile,
    };
}

bool sf_position_advance(const sf_dispatcher *dispatcher, sf_position *position,
                         const sf_slice *slice) {
    position->remaining_ns -= slice->duration_ns;
    position->remaining_sm_ns -= slice->sm_ns;
    if (position->unstretched_ns > 0)
        position->unstretched_ns -=
            dispatcher->cuttings[position->program].estimates[position->cut].duration_ns;
    position->cut++;
    const sf_program *program = &dispatcher->programs[position->program];
    if (slice->first_stage + slice->stages < program->profile->stage_count) return true;
    position->cut = 0;
    position->step++;
    position->steps_in_phase++;
    return begin_step(&dispatcher->models[program->model], position);
}

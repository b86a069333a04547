#include "testbed/calibration/trial.h"

#include "base/array.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 255 };

static sf_stage real_kernel = {
    .name = "real", .duration_ns = SF_MS, .blocks = 1, .threads = 32, .registers = 32};

const sf_program sf_real_program = {
    .model_name = "real",
    .replicas = 64,
    .profile = &(const sf_profile){.stages = &real_kernel, .stage_count = 1},
    .cuts = &(const sf_cut){0, 1},
    .cut_count = 1,
};

typedef struct trial_plan {
    sf_plan plan;
    sf_stream_group streams;
    sf_program programs[SF_MAX_TRIALS];
    sf_profile profiles[SF_MAX_TRIALS];
    sf_cut cuts[SF_MAX_TRIALS];
} trial_plan;

static int32_t at_least_one(int32_t count) {
    return count > 0 ? count : 1;
}

static bool add_program(trial_plan *self, const sf_trial *trial, sf_error *error) {
    int32_t index = self->plan.program_count++, streams = at_least_one(trial->streams);
    if (streams > self->streams.count) self->streams.count = streams;
    self->cuts[index] = (sf_cut){0, at_least_one(trial->stages)};
    self->programs[index] = trial->real ? *trial->real
                                        : (sf_program){.model_name = "trial",
                                                       .profile = &self->profiles[index],
                                                       .cuts = &self->cuts[index],
                                                       .cut_count = 1,
                                                       .batch_size = 1};
    self->programs[index].replicas = streams;
    for (int32_t i = 0; !trial->real && i < self->cuts[index].stages; i++)
        if (!sf_profile_add(&self->profiles[index], &trial->stage, error)) return false;
    return true;
}

static bool launch_all(sf_backend *backend, const sf_trial *trial, int32_t program, int32_t count,
                       sf_error *error) {
    int32_t streams = at_least_one(trial->streams);
    for (int32_t i = 0; i < count; i++) {
        sf_launch launch = {.ticket = i,
                            .program = program,
                            .replica = i % streams,
                            .stream = i % streams,
                            .job = i,
                            .quiet = trial->quiet && i < count - streams};
        if (!backend->ops->launch(backend, &launch, error)) return false;
    }
    return true;
}

static bool time_round(sf_backend *backend, const sf_trial *trial, int32_t program,
                       sf_timing *timing, sf_error *error) {
    const sf_backend_ops *ops = backend->ops;
    int32_t count = at_least_one(trial->slices) * at_least_one(trial->streams);
    int64_t start_ns = ops->now_ns(backend), first_ns = SF_NEVER;
    if (!launch_all(backend, trial, program, count, error)) return false;
    *timing = (sf_timing){.call_ns = (ops->now_ns(backend) - start_ns) / count};
    for (int32_t seen; count > 0; count -= seen) {
        const int32_t *tickets;
        if (!ops->wait(backend, SF_NEVER, &tickets, &seen, error)) return false;
        timing->total_ns = ops->now_ns(backend) - start_ns;
        if (seen > 0) first_ns = sf_min(first_ns, timing->total_ns);
        if (timing->total_ns - first_ns <= first_ns / 2) timing->early += seen;
    }
    return true;
}

// Lets the last signal's gap pass, so that each round finds the GPU idle.
static bool rest(sf_backend *backend, sf_error *error) {
    const int32_t *tickets;
    int32_t count;
    int64_t until_ns = backend->ops->now_ns(backend) + 20 * SF_US;
    return backend->ops->wait(backend, until_ns, &tickets, &count, error);
}

static int by_value(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

int64_t sf_sort_for_median(int64_t *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static bool time_trial(sf_backend *backend, const sf_trial *trial, int32_t program,
                       sf_timing *timing, sf_error *error) {
    int64_t totals_ns[MOST_ROUNDS], calls_ns[MOST_ROUNDS], early[MOST_ROUNDS];
    size_t rounds = (size_t)sf_clamp(trial->rounds, 1, MOST_ROUNDS);
    if (!time_round(backend, trial, program, timing, error)) return false;
    for (size_t i = 0; i < rounds; i++) {
        if (!rest(backend, error) || !time_round(backend, trial, program, timing, error))
            return false;
        totals_ns[i] = timing->total_ns;
        calls_ns[i] = timing->call_ns;
        early[i] = timing->early;
    }
    timing->total_ns = sf_sort_for_median(totals_ns, rounds);
    timing->least_ns = totals_ns[0];
    timing->call_ns = sf_sort_for_median(calls_ns, rounds);
    timing->early = sf_sort_for_median(early, rounds);
    return true;
}

static bool run(sf_backend *backend, const sf_plan *plan, const sf_trial *trials,
                sf_timing *timings, const sf_warnings *warnings, sf_error *error) {
    const sf_backend_ops *ops = backend->ops;
    if (!ops->prepare(backend, plan, error)) return false;
    if (trials->real && strcmp(backend->execution, "stand-in") == 0)
        return sf_fail(error, "it needs a real kernel, and there is only a stand-in");
    if (!ops->start(backend, (sf_event_sink){0}, error)) return false;
    bool ok = true;
    for (int32_t i = 0; ok && i < plan->program_count; i++)
        ok = time_trial(backend, &trials[i], i, &timings[i], error);
    return ops->finish(backend, warnings, ok ? error : &(sf_error){0}) && ok;
}

bool sf_time_trials(sf_backend *backend, const sf_trial *trials, int32_t count, sf_timing *timings,
                    const sf_warnings *warnings, sf_error *error) {
    trial_plan self = {.plan = {.programs = self.programs,
                                .stream_groups = &self.streams,
                                .stream_group_count = 1}};
    bool ok = true;
    for (int32_t i = 0; ok && i < count; i++) ok = add_program(&self, &trials[i], error);
    ok = ok && run(backend, &self.plan, trials, timings, warnings, error);
    for (int32_t i = 0; i < count; i++) sf_profile_free(&self.profiles[i]);
    return ok;
}

void sf_note_timing(FILE *notes, const sf_trial *trial, const sf_timing *timing) {
    const sf_stage *stage = &trial->stage;
    fprintf(notes, ";   %d x %d x %d ", at_least_one(trial->streams), at_least_one(trial->slices),
            trial->real ? trial->real->cuts->stages : at_least_one(trial->stages));
    if (trial->real)
        fputs("real", notes);
    else if (stage->kind == SF_COPY)
        fprintf(notes, "of %" PRId64 " bytes", stage->bytes);
    else
        fprintf(notes, "of %" PRId64 " x %s", stage->blocks,
                sf_duration_text(stage->block_ns).text);
    fprintf(notes, ": %" PRId64 ", %" PRId64 ", %" PRId64 "\n", timing->total_ns, timing->least_ns,
            timing->call_ns);
}

#include "testbed/run/record.h"

#include "base/array.h"
#include "base/hash.h"
#include "database/steps.h"
#include "testbed/run/forecast.h"
#include "testbed/run/step_samples.h"

#include <math.h>
#include <stdlib.h>

// The first round finds cold caches. A stage's duration is the median, and its blocks are the
// last's.
enum { ROUNDS = 3 };

// A source of jobs that takes a model through each of its profiles in every round, with nothing
// else on the GPU: a batch of each size in turn, one job with a step through each profile, or a
// token model's samples of steps.
typedef struct rounds {
    sf_model *model;
    sf_step_samples steps;
    sf_dispatcher *dispatcher;
    sf_arrival job;
    int32_t batches; // submitted so far
} rounds;

static int32_t batches_in_round(const rounds *source) {
    if (source->model->tokens) return (int32_t)source->steps.count;
    return source->model->batch_sizes ? source->model->profile_count : 1;
}

static int64_t jobs_in_batch(const rounds *source, int32_t batch) {
    return source->model->tokens ? sf_step_sample_jobs(&source->steps.items[batch])
                                 : sf_batch_size(source->model, batch);
}

static int64_t jobs_in_round(const rounds *source) {
    int64_t jobs = 0;
    for (int32_t i = 0; i < batches_in_round(source); i++) jobs += jobs_in_batch(source, i);
    return jobs;
}

static int64_t next_ns(void *context) {
    const rounds *source = context;
    bool is_due = source->batches < ROUNDS * batches_in_round(source) &&
                  sf_dispatcher_open_jobs(source->dispatcher) == 0;
    return is_due ? sf_dispatcher_now_ns(source->dispatcher) : SF_NEVER;
}

static bool submit_due(void *context, sf_error *error) {
    rounds *source = context;
    source->job.arrival_ns = next_ns(source);
    if (source->job.arrival_ns == SF_NEVER) return true;
    int32_t batch = source->batches++ % batches_in_round(source);
    for (int64_t i = 0; i < jobs_in_batch(source, batch); i++) {
        if (source->model->tokens)
            source->job.tokens = sf_step_sample_job(&source->steps.items[batch], i);
        if (!sf_dispatcher_submit(source->dispatcher, &source->job, NULL, NULL, error))
            return false;
    }
    return true;
}

static bool play(sf_run *run, rounds *jobs, const atomic_bool *stop, sf_error *error) {
    const sf_model *model = jobs->model;
    sf_phase *phases = calloc((size_t)model->profile_count, sizeof *phases);
    if (!phases) return sf_no_memory(error);
    for (int32_t i = 0; i < model->profile_count; i++) phases[i] = (sf_phase){i, 1};
    jobs->dispatcher = run->dispatcher;
    jobs->job = (sf_arrival){.phase_count = model->batch_sizes ? 0 : model->profile_count,
                             .source_row = SF_ABSENT,
                             .phases = phases};
    sf_job_source source = {{.context = jobs}, submit_due, next_ns, .stop = stop};
    bool ok =
        sf_loop_run(run->dispatcher, &source, sf_run_log_sink(run->log), &run->warnings, error);
    free(phases);
    return ok;
}

// It borrows all but the model from `whole`, and passes for no run of the workload itself.
static sf_setup setup_for(const sf_setup *whole, const rounds *jobs) {
    sf_setup alone = *whole;
    const char *name = jobs->model->name;
    alone.workload.models = jobs->model;
    alone.workload.model_count = 1;
    alone.workload.warmup = jobs_in_round(jobs);
    alone.workload.rate = NAN;
    alone.workload.closed = true;
    alone.pairing = sf_hash_text(sf_hash_text(whole->pairing, "record"), name);
    alone.identity = sf_hash_text(sf_hash_text(whole->identity, "record"), name);
    return alone;
}

static bool record_rounds(const sf_setup *whole, rounds *jobs, sf_runtime *runtime,
                          sf_destination destination, sf_recording *recording, sf_error *error) {
    if (!SF_RESERVE(recording->runs, recording->run_capacity, recording->run_count + 1))
        return sf_no_memory(error);
    sf_setup alone = setup_for(whole, jobs);
    // Logging kernels would slow the steps. Their profiles were timed when they were captured.
    sf_run_request request = *whole->request;
    if (jobs->model->tokens) request.scope.level = SF_LOG_JOBS;
    alone.request = &request;
    sf_run run;
    if (!sf_run_open(&run, &alone, runtime, destination, recording->warnings, error)) return false;
    recording->runs[recording->run_count] = sf_run_log_id(run.log);
    if (!recording->control) recording->control = recording->begin();
    if (!sf_run_close(&run, play(&run, jobs, &recording->control->stop, error), error))
        return false;
    recording->run_count++;
    return true;
}

static bool save_step_costs(const sf_recording *recording, const sf_model *model, sf_error *error) {
    sf_step_samples all = {0};
    bool ok = sf_recorded_steps_read(recording->database, model->name, &all, error);
    if (ok) {
        sf_step_samples warm = all;
        warm.items += all.count / ROUNDS;
        warm.count -= all.count / ROUNDS;
        ok = sf_step_samples_write(&warm, model->tokens->engine->description, recording->step_costs,
                                   error);
    }
    sf_step_samples_free(&all);
    return ok;
}

static bool record_model(sf_setup *setup, sf_model *model, sf_runtime *runtime,
                         sf_destination destination, sf_recording *recording, sf_error *error) {
    rounds jobs = {model};
    // Reports take runs with the same options for repeats of one another.
    bool ok = sf_settings_put(&setup->options, "model", model->name, error) &&
              (!model->tokens || sf_step_samples_choose(model->tokens, &jobs.steps, error)) &&
              record_rounds(setup, &jobs, runtime, destination, recording, error);
    sf_step_samples_free(&jobs.steps);
    return ok &&
           (!model->tokens || !recording->step_costs || save_step_costs(recording, model, error));
}

static bool check_token_models(const sf_workload *workload, sf_recording *recording,
                               sf_error *error) {
    for (const sf_model *model = workload->models; model < workload->models + workload->model_count;
         model++) {
        if (model->tokens && !model->supplied)
            return sf_bad_input(error,
                                "%s: only the real model has steps to measure; give \"%.200s\" a "
                                "`torch =` and use `python3 -m sofrito record` on a GPU, or leave "
                                "it out with --set %.200s.share=0",
                                workload->path, model->name, model->name);
        recording->token_models += model->tokens != NULL;
    }
    return !recording->step_costs || recording->token_models == 1 ||
           sf_bad_input(error, "--step-costs is for one token model, and %s has %d", workload->path,
                        recording->token_models);
}

static bool record_models(sf_setup *setup, sf_runtime *runtime, sf_recording *recording,
                          sf_error *error) {
    if (!sf_runtime_load(runtime, setup, error)) return false;
    sf_forecast forecast = sf_forecast_profiles(setup, ROUNDS);
    sf_forecast_warn(&forecast, setup->request, recording->warnings);
    char *experiment = sf_begin_experiment_at(recording->database, recording->experiment, 0, error);
    bool ok = experiment;
    for (int32_t i = 0; ok && i < setup->workload.model_count; i++)
        ok = record_model(setup, &setup->workload.models[i], runtime,
                          (sf_destination){recording->database, experiment}, recording, error);
    free(experiment);
    return ok;
}

// Each model has one replica and the whole GPU, and its batches wait for nothing.
static bool record(sf_run_request *request, sf_inputs *inputs, sf_recording *recording,
                   sf_error *error) {
    if (!sf_keys_put(&request->keys, "*.replicas", "1", error) ||
        !sf_keys_put(&request->keys, "gpus", "", error) ||
        !sf_keys_put(&request->keys, "gpu_index", "", error) ||
        !sf_keys_put(&request->keys, "*.on", "", error) ||
        !sf_keys_put(&request->keys, "*.partition", "", error) ||
        !sf_keys_put(&request->keys, "*.batch_delay", "", error))
        return false;
    sf_setup setup;
    sf_runtime *runtime = sf_setup_load(request, inputs, &setup, recording->warnings, error) &&
                                  check_token_models(&setup.workload, recording, error)
                              ? sf_runtime_open(&setup, recording->warnings, error)
                              : NULL;
    bool ok = runtime && record_models(&setup, runtime, recording, error);
    if (runtime) sf_runtime_close(runtime);
    sf_setup_free(&setup);
    return ok;
}

bool sf_record(const sf_run_request *request, sf_recording *recording, sf_error *error) {
    sf_run_request own;
    sf_inputs inputs = sf_setup_inputs(request);
    bool ok = sf_run_request_copy(&own, request, error) && record(&own, &inputs, recording, error);
    sf_inputs_free(&inputs);
    sf_run_request_free(&own);
    return ok;
}

#include "testbed/run/record.h"

#include "base/array.h"
#include "base/hash.h"
#include "testbed/run/forecast.h"

#include <math.h>
#include <stdlib.h>

// The first round finds cold caches. A stage's duration is the median, and its blocks are the
// last's.
enum { ROUNDS = 3 };

// A source of jobs that takes a model through each of its profiles in every round, with nothing
// else on the GPU: a batch of each size in turn, or one job with a step through each profile.
typedef struct rounds {
    sf_dispatcher *dispatcher;
    const sf_model *model;
    sf_arrival job;
    int32_t batches; // submitted so far
} rounds;

static int32_t batches_in_round(const sf_model *model) {
    return model->batch_sizes ? model->profile_count : 1;
}

static int64_t jobs_in_round(const sf_model *model) {
    int64_t jobs = 0;
    for (int32_t i = 0; i < batches_in_round(model); i++) jobs += sf_batch_size(model, i);
    return jobs;
}

static int64_t next_ns(void *context) {
    const rounds *source = context;
    bool is_due = source->batches < ROUNDS * batches_in_round(source->model) &&
                  sf_dispatcher_open_jobs(source->dispatcher) == 0;
    return is_due ? sf_dispatcher_now_ns(source->dispatcher) : SF_NEVER;
}

static bool submit_due(void *context, sf_error *error) {
    rounds *source = context;
    source->job.arrival_ns = next_ns(source);
    if (source->job.arrival_ns == SF_NEVER) return true;
    int32_t size =
        sf_batch_size(source->model, source->batches++ % batches_in_round(source->model));
    for (int32_t i = 0; i < size; i++)
        if (!sf_dispatcher_submit(source->dispatcher, &source->job, NULL, NULL, error))
            return false;
    return true;
}

static bool play(sf_run *run, const sf_model *model, const atomic_bool *stop, sf_error *error) {
    sf_phase *phases = calloc((size_t)model->profile_count, sizeof *phases);
    if (!phases) return sf_no_memory(error);
    for (int32_t i = 0; i < model->profile_count; i++) phases[i] = (sf_phase){i, 1};
    rounds jobs = {run->dispatcher,
                   model,
                   {.phase_count = model->batch_sizes ? 0 : model->profile_count,
                    .source_row = SF_ABSENT,
                    .phases = phases}};
    sf_job_source source = {{.context = &jobs}, submit_due, next_ns, .stop = stop};
    bool ok =
        sf_loop_run(run->dispatcher, &source, sf_run_log_sink(run->log), &run->warnings, error);
    free(phases);
    return ok;
}

// It borrows all but the model from `whole`, and passes for no run of the workload itself.
static sf_setup setup_for(const sf_setup *whole, sf_model *model) {
    sf_setup alone = *whole;
    alone.workload.models = model;
    alone.workload.model_count = 1;
    alone.workload.warmup = jobs_in_round(model);
    alone.workload.rate = NAN;
    alone.workload.closed = true;
    alone.pairing = sf_hash_text(sf_hash_text(whole->pairing, "record"), model->name);
    alone.identity = sf_hash_text(sf_hash_text(whole->identity, "record"), model->name);
    return alone;
}

static bool record_model(const sf_setup *alone, sf_runtime *runtime, sf_destination destination,
                         sf_recording *recording, sf_error *error) {
    if (!SF_RESERVE(recording->runs, recording->run_capacity, recording->run_count + 1))
        return sf_no_memory(error);
    sf_run run;
    if (!sf_run_open(&run, alone, runtime, destination, recording->warnings, error)) return false;
    recording->runs[recording->run_count] = sf_run_log_id(run.log);
    if (!recording->control) recording->control = recording->begin();
    if (!sf_run_close(&run, play(&run, alone->workload.models, &recording->control->stop, error),
                      error))
        return false;
    recording->run_count++;
    return true;
}

static bool record_models(sf_setup *setup, sf_runtime *runtime, sf_recording *recording,
                          sf_error *error) {
    if (!sf_runtime_load(runtime, setup, error)) return false;
    for (int32_t i = 0; i < setup->workload.model_count; i++)
        if (setup->workload.models[i].tokens)
            return sf_bad_input(error,
                                "%s: \"%.200s\" is a token model, whose steps cannot be recorded; "
                                "leave it out with --set %.200s.share=0",
                                setup->workload.path, setup->workload.models[i].name,
                                setup->workload.models[i].name);
    sf_forecast forecast = sf_forecast_profiles(setup, ROUNDS);
    sf_forecast_warn(&forecast, setup->request, recording->warnings);
    char *experiment = sf_begin_experiment_at(recording->database, recording->experiment, 0, error);
    bool ok = experiment;
    for (int32_t i = 0; ok && i < setup->workload.model_count; i++) {
        sf_model *model = &setup->workload.models[i];
        sf_setup alone = setup_for(setup, model);
        // Reports take runs with the same options for repeats of one another.
        ok = sf_settings_put(&setup->options, "model", model->name, error);
        alone.options = setup->options;
        ok = ok && record_model(&alone, runtime, (sf_destination){recording->database, experiment},
                                recording, error);
    }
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
    sf_runtime *runtime = sf_setup_load(request, inputs, &setup, recording->warnings, error)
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

#include "tests/support/fed_tokens.h"

#include "policies/core/play.h"
#include "sim/sim.h"

#include <stdlib.h>

static const sf_backend_ops *simulator;
static const fed_model *fed;

static bool launch(sf_backend *backend, const sf_launch *slice, sf_error *error) {
    if (slice->first)
        fed->step(slice->program, slice->rows, slice->step_io->moves, slice->step_io->move_count);
    return simulator->launch(backend, slice, error);
}

static bool count(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    fed_counts *counts = context;
    if (event->kind == SF_EVENT_STEP)
        counts->mixed_steps += event->step.decodes > 1 && event->step.prefill_context > 0;
    if (event->kind != SF_EVENT_JOB) return true;
    counts->done += event->job.outcome == SF_OUTCOME_DONE;
    counts->dropped += event->job.outcome == SF_OUTCOME_DROPPED;
    counts->rejected += event->job.outcome == SF_OUTCOME_REJECTED;
    counts->preemptions += event->job.preemptions;
    return true;
}

static bool play(sf_dispatcher_config config, sf_job_list jobs, fed_counts *counts,
                 sf_error *error) {
    config.backend =
        sf_sim_open(&(sf_sim_config){.device = config.device, .connections = 1}, error);
    if (!config.backend) return false;
    simulator = config.backend->ops;
    sf_backend_ops ops = *simulator;
    ops.launch = launch;
    config.backend->ops = &ops;
    sf_dispatcher *dispatcher = sf_dispatcher_open(&config, error);
    bool ok = dispatcher &&
              sf_loop_run_list(dispatcher, jobs, (sf_event_sink){count, counts}, NULL, error);
    if (dispatcher) sf_dispatcher_close(dispatcher);
    simulator->close(config.backend);
    return ok;
}

static bool take_engine(const sf_workload *workload, sf_error *error) {
    static sf_stage stages[] = {{.blocks = 1, .threads = 32, .duration_ns = 1000},
                                {.blocks = 1, .threads = 32, .duration_ns = 1000}};
    sf_model *model = workload->models;
    for (int32_t i = 0; i < model->profile_count; i++)
        sf_model_supply(model, i, &(sf_profile){stages, 2});
    const sf_token_engine *engine = fed->open(&model->tokens->request);
    return engine ? sf_workload_take_engine(workload, model, engine, error)
                  : sf_fail(error, "there is no engine");
}

bool feed_tokens(const char *workload, const char *policy, const fed_model *model,
                 const fed_job *jobs, size_t job_count, fed_counts *counts, sf_error *error) {
    sf_arrival *arrivals = calloc(job_count, sizeof *arrivals);
    if (!arrivals) return sf_no_memory(error);
    for (size_t i = 0; i < job_count; i++)
        arrivals[i] = (sf_arrival){
            jobs[i].arrival_ns, .tokens = {jobs[i].prompt, jobs[i].output, .given = jobs[i].given}};
    fed = model;
    sf_inputs files = {.captures_torch = true};
    sf_workload loaded = {0};
    sf_device device = {0};
    sf_spec *spec = sf_spec_open(policy, error);
    bool ok = spec && sf_device_load("ideal", &device, error) &&
              sf_workload_load_from(&files, workload, NULL, &loaded, NULL, error) &&
              take_engine(&loaded, error) &&
              play((sf_dispatcher_config){loaded.models, 1, &device, spec},
                   (sf_job_list){arrivals, job_count}, counts, error);
    sf_workload_free(&loaded);
    sf_inputs_free(&files);
    sf_device_free(&device);
    if (spec) sf_spec_close(spec);
    free(arrivals);
    return ok;
}

#include "testbed/run/alone.h"

#include "sim/sim.h"
#include "testbed/run/burst.h"

#include <math.h>

static bool simulate(sf_dispatcher_config config, sf_model model, sf_phase phase, int64_t *alone_ns,
                     sf_error *error) {
    model.grain_ns = model.depth = 0;
    model.replicas = 1;
    model.batch_delay_ns = 0;
    model.partition = SF_NO_PARTITION;
    if (model.batch_sizes) model.profile_count = 1;
    config.models = &model;
    config.model_count = 1;
    sf_arrival job = {.phase_count = 1, .source_row = -1, .phases = &phase, .tokens = {1, 1}};
    return sf_time_burst(&config, &job, 1, alone_ns, error);
}

// Each step is formed once the last has been seen to end, so each pays for a launch and a signal.
static bool simulate_tokens(sf_dispatcher_config config, sf_model model, sf_lone_jobs jobs,
                            int64_t *alone_ns, sf_error *error) {
    sf_token_model uncached = *model.tokens;
    uncached.prefix_block = 0;
    uncached.engine = NULL;
    model.tokens = &uncached;
    sf_lone_jobs least = {0};
    sf_lone_jobs_add(&least, &uncached, (sf_job_tokens){1, 1});
    int64_t least_ns;
    if (!simulate(config, model, (sf_phase){0, 1}, &least_ns, error)) return false;
    double sum_ns = jobs.ns + jobs.steps * ((double)least_ns - least.ns);
    *alone_ns = llround(fmin(sum_ns / fmax(jobs.jobs, 1), 0x1p62));
    return true;
}

// Launching and signalling overlap with the steps between, so they count once in a job.
static bool simulate_mean(sf_dispatcher_config config, const sf_model *model, int32_t index,
                          const sf_arrivals *drawn, int64_t *alone_ns, sf_error *error) {
    if (model->tokens)
        return simulate_tokens(
            config, *model, drawn ? sf_arrivals_lone_jobs(drawn, index) : model->tokens->expected,
            alone_ns, error);
    if (model->steps.term_count == 0)
        return simulate(config, *model, (sf_phase){0, 1}, alone_ns, error);
    double sum_ns = 0;
    for (int32_t i = 0; i < model->profile_count; i++) {
        int64_t one_ns = 0, two_ns = 0;
        if (!simulate(config, *model, (sf_phase){i, 1}, &one_ns, error) ||
            !simulate(config, *model, (sf_phase){i, 2}, &two_ns, error))
            return false;
        double steps =
            drawn ? sf_arrivals_mean_steps(drawn, index, i) : sf_mean_steps(&model->steps, i);
        sum_ns += steps * (double)(two_ns - one_ns);
        if (i == 0) sum_ns += (double)(2 * one_ns - two_ns);
    }
    *alone_ns = llround(fmin(sum_ns, 0x1p62));
    return true;
}

static bool simulate_each(const sf_model *models, int32_t count, const sf_device *device,
                          const sf_arrivals *drawn, int64_t *alone_ns, sf_error *error) {
    sf_spec *fifo = sf_spec_open("fifo", error);
    if (!fifo) return false;
    sf_backend *sim = sf_sim_open(&(sf_sim_config){.device = device, .connections = 1}, error);
    sf_dispatcher_config config = {.device = device, .spec = fifo, .backend = sim};
    bool ok = sim;
    for (int32_t i = 0; ok && i < count; i++)
        if (!drawn || models[i].steps.term_count > 0 || models[i].tokens)
            ok = simulate_mean(config, &models[i], i, drawn, &alone_ns[i], error);
    if (sim) sim->ops->close(sim);
    sf_spec_close(fifo);
    return ok;
}

bool sf_simulate_alone(const sf_model *models, int32_t count, const sf_device *device,
                       int64_t *alone_ns, sf_error *error) {
    return simulate_each(models, count, device, NULL, alone_ns, error);
}

bool sf_revise_alone(const sf_workload *workload, const sf_arrivals *drawn, const sf_device *device,
                     int64_t *alone_ns, sf_error *error) {
    return simulate_each(workload->models, workload->model_count, device, drawn, alone_ns, error);
}

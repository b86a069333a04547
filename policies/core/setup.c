// Builds a dispatcher, and takes it apart.
#include "policies/core/state.h"

#include <stdlib.h>

// Far more than any GPU could use; it keeps stream numbers within 32 bits.
enum { MOST_STREAMS_PER_PRIORITY = 1 << 22 };

static bool add_model(sf_dispatcher *dispatcher, int32_t index, sf_error *error) {
    const sf_model *model = &dispatcher->config.models[index];
    const sf_dispatch_limits *limits = &dispatcher->limits;
    size_t state_bytes = dispatcher->policy.model_state_bytes;
    model_record *record = &dispatcher->models[index];
    *record = (model_record){
        .view = {.size = sizeof record->view,
                 .name = model->name,
                 .priority = model->priority,
                 .deadline_ns = model->deadline_ns,
                 .replicas = sf_min(model->replicas, INT32_MAX),
                 .share = model->share,
                 .state = state_bytes ? calloc(1, state_bytes) : NULL},
        .depth = model->depth ? model->depth : limits->depth,
        .first_program = dispatcher->plan.program_count,
    };
    TAILQ_INIT(&record->jobs);
    dispatcher->model_views[index] = &record->view;
    dispatcher->host.model_count++;
    if (state_bytes && !record->view.state) return sf_no_memory(error);
    if (model->profile_count < 1 || model->replicas < 1)
        return sf_bad_input(error, "model \"%s\" has no profile or no replica", model->name);

    // With one slot, a whole step would shut out every job that arrives during it.
    bool grows = limits->grows && dispatcher->policy.pick && !model->grain_ns && limits->slots > 1;
    double alone_ns = 0;
    for (int32_t i = 0; i < model->profile_count; i++) {
        int32_t program = dispatcher->plan.program_count++;
        sf_cutting *cutting = &dispatcher->cuttings[program];
        if (!sf_cut_profile(&model->profiles[i], dispatcher->config.device,
                            model->grain_ns ? model->grain_ns : limits->grain_ns, grows, cutting,
                            error))
            return sf_fail_at(error, "model \"%s\"", model->name);
        dispatcher->programs[program] = (sf_program){
            .model_name = model->name,
            .model = index,
            .profile_index = i,
            .replicas = (int32_t)record->view.replicas,
            .profile = &model->profiles[i],
            .cuts = cutting->cuts,
            .cut_count = cutting->cut_count,
        };
        alone_ns += sf_mean_steps(&model->steps, i) * (double)cutting->duration_ns;
    }
    record->view.alone_ns = llround(fmin(alone_ns, 0x1p60));
    return true;
}

static bool make_plan(sf_dispatcher *dispatcher, sf_error *error) {
    const sf_dispatcher_config *config = &dispatcher->config;
    if (config->model_count < 1) return sf_bad_input(error, "there are no models");
    size_t model_count = (size_t)config->model_count, program_count = 1;
    int64_t replicas = 0;
    for (size_t i = 0; i < model_count; i++) {
        program_count += (size_t)config->models[i].profile_count;
        replicas += sf_min(config->models[i].replicas, MOST_STREAMS_PER_PRIORITY);
    }
    sf_plan *plan = &dispatcher->plan;
    bool prioritises = dispatcher->policy.priority || dispatcher->policy.pick;
    plan->priorities = prioritises ? (int32_t)config->device->stream_priorities : 1;
    plan->streams_per_priority =
        (int32_t)sf_min(sf_min(dispatcher->limits.slots, replicas), MOST_STREAMS_PER_PRIORITY);
    plan->log_level = config->scope.level;
    if (replicas > plan->streams_per_priority)
        dispatcher->limits.slots = plan->streams_per_priority;

    plan->programs = dispatcher->programs = calloc(program_count, sizeof *dispatcher->programs);
    dispatcher->cuttings = calloc(program_count, sizeof *dispatcher->cuttings);
    dispatcher->models = calloc(model_count, sizeof *dispatcher->models);
    dispatcher->model_views = calloc(model_count, sizeof *dispatcher->model_views);
    dispatcher->streams = calloc((size_t)plan->priorities, sizeof *dispatcher->streams);
    if (!dispatcher->programs || !dispatcher->cuttings || !dispatcher->models ||
        !dispatcher->model_views || !dispatcher->streams ||
        !sf_job_queues_init(&dispatcher->queues, config->model_count))
        return sf_no_memory(error);
    for (int32_t i = 0; i < config->model_count; i++)
        if (!add_model(dispatcher, i, error)) return false;
    return true;
}

static bool start_policy(sf_dispatcher *dispatcher, sf_error *error) {
    const sf_device *device = dispatcher->config.device;
    dispatcher->device_view = (sf_device_info){
        .size = sizeof dispatcher->device_view,
        .sms = (int32_t)device->sms,
        .top_priority = (int32_t)device->stream_priorities - 1,
        .name = device->name,
        .capacity = sf_device_capacity(device),
    };
    sf_host *host = &dispatcher->host;
    host->size = sizeof *host;
    host->models = dispatcher->model_views;
    host->device = &dispatcher->device_view;
    sf_host_connect(host);

    dispatcher->policy_state = sf_spec_new_state(dispatcher->config.spec);
    if (dispatcher->policy.state_bytes && !dispatcher->policy_state) return sf_no_memory(error);
    const char *refusal =
        dispatcher->policy.start ? dispatcher->policy.start(dispatcher->policy_state, host) : NULL;
    if (refusal) return sf_bad_input(error, "policy \"%s\": %s", dispatcher->policy.name, refusal);
    dispatcher->policy_started = true;
    return true;
}

sf_dispatcher *sf_dispatcher_open(const sf_dispatcher_config *config, sf_error *error) {
    sf_dispatcher *dispatcher = calloc(1, sizeof *dispatcher);
    if (!dispatcher) {
        sf_no_memory(error);
        return NULL;
    }
    dispatcher->config = *config;
    dispatcher->limits = *sf_spec_limits(config->spec);
    dispatcher->policy = *sf_spec_policy(config->spec);
    dispatcher->wake_ns = SF_NEVER;
    TAILQ_INIT(&dispatcher->spare_jobs);
    if (make_plan(dispatcher, error) && start_policy(dispatcher, error) &&
        config->backend->ops->prepare(config->backend, &dispatcher->plan, error))
        return dispatcher;
    sf_dispatcher_close(dispatcher);
    return NULL;
}

const sf_plan *sf_dispatcher_plan(const sf_dispatcher *dispatcher) {
    return &dispatcher->plan;
}

static void free_jobs(struct job_list *jobs) {
    for (job_record *job = TAILQ_FIRST(jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        free(job->phases);
        free(job);
    }
}

void sf_dispatcher_close(sf_dispatcher *dispatcher) {
    if (!dispatcher) return;
    dispatcher->sink = (sf_event_sink){0};
    if (dispatcher->policy_started && dispatcher->policy.stop)
        dispatcher->policy.stop(dispatcher->policy_state);
    free(dispatcher->policy_state);
    for (int32_t i = 0; i < dispatcher->host.model_count; i++) {
        free_jobs(&dispatcher->models[i].jobs);
        free(dispatcher->models[i].replicas.freed);
        free(dispatcher->models[i].progress);
        free(dispatcher->models[i].view.state);
    }
    for (int32_t i = 0; i < dispatcher->plan.program_count; i++)
        sf_cutting_free(&dispatcher->cuttings[i]);
    for (int32_t i = 0; dispatcher->streams && i < dispatcher->plan.priorities; i++)
        free(dispatcher->streams[i].freed);
    free_jobs(&dispatcher->spare_jobs);
    sf_job_queues_free(&dispatcher->queues);
    free(dispatcher->streams);
    free(dispatcher->tickets.freed);
    free(dispatcher->slices);
    free(dispatcher->flying);
    free(dispatcher->model_views);
    free(dispatcher->models);
    free(dispatcher->cuttings);
    free(dispatcher->programs);
    free(dispatcher);
}

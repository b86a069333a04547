// Builds a dispatcher, and takes it apart.
#include "policies/core/state.h"

#include <stdlib.h>

// Far more than any GPU could use; it keeps stream numbers within 32 bits.
enum { MOST_STREAMS_PER_GROUP = 1 << 22, MOST_STREAMS = 1 << 30 };

static bool add_program(sf_dispatcher *dispatcher, int32_t index, int32_t profile,
                        sf_error *error) {
    const sf_model *model = &dispatcher->config.models[index];
    const sf_dispatch_limits *limits = &dispatcher->limits;
    const sf_policy *policy = &dispatcher->policy;
    // With one slot, a whole step would shut out every job that arrives during it.
    bool grows = limits->grows && (policy->pick || policy->schedule) && !model->grain_ns &&
                 limits->slots > 1;
    int32_t program = dispatcher->plan.program_count++;
    sf_cutting *cutting = &dispatcher->cuttings[program];
    if (!sf_cut_profile(&model->profiles[profile], dispatcher->config.device,
                        model->grain_ns ? model->grain_ns : limits->grain_ns, grows, cutting,
                        error))
        return sf_fail_at(error, "model \"%s\"", model->name);
    cutting->profile.batch_size = sf_batch_size(model, profile);
    dispatcher->profile_views[program] = &cutting->profile;
    dispatcher->programs[program] = (sf_program){
        .model_name = model->name,
        .model = index,
        .profile_index = profile,
        .replicas = (int32_t)dispatcher->models[index].view.replicas,
        .profile = &model->profiles[profile],
        .cuts = cutting->cuts,
        .cut_count = cutting->cut_count,
        .batch_size = cutting->profile.batch_size,
        .partition = policy->chooses_partitions ? SF_ANY_PARTITION : model->partition,
        .stretched = model->tokens,
    };
    return true;
}

static int64_t mean_alone_ns(const sf_model *model, const sf_model_info *view) {
    if (model->steps.term_count == 0) return view->profiles[0]->duration_ns;
    double sum_ns = 0;
    for (int32_t i = 0; i < view->profile_count; i++)
        sum_ns += sf_mean_steps(&model->steps, i) * (double)view->profiles[i]->duration_ns;
    return llround(fmin(sum_ns, 0x1p60));
}

static bool add_sequences(model_record *record, const sf_token_model *tokens, sf_error *error) {
    if (tokens->max_jobs < 1 || tokens->max_tokens < tokens->max_jobs || tokens->kv_block < 1)
        return sf_fail(error, "model \"%s\" has no room in its steps", record->view.name);
    if (!(record->sequences = sf_sequences_open(tokens))) return sf_no_memory(error);
    record->token_density = sf_density(record->view.profiles[0]);
    record->delay_ns = 0;
    record->view.replicas = 1;
    record->view.is_token_model = true;
    record->view.max_batch = (int32_t)tokens->max_jobs;
    sf_sequence typical = sf_sequence_of(tokens, (sf_job_tokens){0}, NULL);
    record->view.alone_ns = sf_sequence_later_ns(record->sequences, &typical);
    return true;
}

static bool add_model(sf_dispatcher *dispatcher, int32_t index, sf_error *error) {
    const sf_model *model = &dispatcher->config.models[index];
    size_t state_bytes = dispatcher->policy.model_state_bytes;
    model_record *record = &dispatcher->models[index];
    *record = (model_record){
        .view = {.size = sizeof record->view,
                 .name = model->name,
                 .priority = model->priority,
                 .deadline_ns = model->deadline_ns,
                 .replicas = sf_min(model->replicas, INT32_MAX),
                 .share = model->share,
                 .state = state_bytes ? calloc(1, state_bytes) : NULL,
                 .partition = model->partition,
                 .profile_count = model->profile_count,
                 .profiles = &dispatcher->profile_views[dispatcher->plan.program_count]},
        .depth = model->depth ? model->depth : dispatcher->limits.depth,
        .delay_ns = model->batch_delay_ns,
        .first_program = dispatcher->plan.program_count,
    };
    TAILQ_INIT(&record->waiting);
    TAILQ_INIT(&record->started);
    dispatcher->model_views[index] = &record->view;
    dispatcher->host.model_count++;
    if (state_bytes && !record->view.state) return sf_no_memory(error);
    if (model->profile_count < 1 || model->replicas < 1)
        return sf_bad_input(error, "model \"%s\" has no profile or no replica", model->name);
    if (model->partition < 0 || model->partition > dispatcher->config.partition_count)
        return sf_fail(error, "model \"%s\" has no such partition", model->name);
    for (int32_t i = 0; i < model->profile_count; i++)
        if (!add_program(dispatcher, index, i, error)) return false;
    record->view.max_batch = sf_batch_size(model, model->profile_count - 1);
    record->view.alone_ns = mean_alone_ns(model, &record->view);
    return !model->tokens || add_sequences(record, model->tokens, error);
}

// A partition has, at each priority, a stream for every batch that can be in flight on it.
static bool plan_streams(sf_dispatcher *dispatcher, sf_error *error) {
    const sf_dispatcher_config *config = &dispatcher->config;
    const sf_policy *policy = &dispatcher->policy;
    bool prioritises = policy->priority || policy->pick || policy->schedule;
    dispatcher->priorities = prioritises ? (int32_t)config->device->stream_priorities : 1;
    int32_t group_count = dispatcher->priorities * (config->partition_count + 1);
    sf_stream_group *groups = calloc((size_t)group_count, sizeof *groups);
    dispatcher->plan.stream_groups = groups;
    dispatcher->streams = calloc((size_t)group_count, sizeof *dispatcher->streams);
    if (!groups || !dispatcher->streams) return sf_no_memory(error);
    dispatcher->plan.stream_group_count = group_count;

    int64_t most = sf_min(dispatcher->limits.slots,
                          sf_min(MOST_STREAMS_PER_GROUP, MOST_STREAMS / group_count));
    for (int32_t partition = 0, first = 0; partition <= config->partition_count; partition++) {
        int64_t replicas = 0;
        for (int32_t i = 0; i < config->model_count; i++)
            if (policy->chooses_partitions || config->models[i].partition == partition)
                replicas += sf_min(config->models[i].replicas, MOST_STREAMS_PER_GROUP);
        if (replicas > most) dispatcher->limits.slots = most;
        int32_t count = (int32_t)sf_min(replicas, most);
        for (int32_t priority = 0; priority < dispatcher->priorities; priority++, first += count)
            *groups++ = (sf_stream_group){first, count, priority, partition};
    }
    return true;
}

static bool make_plan(sf_dispatcher *dispatcher, sf_error *error) {
    const sf_dispatcher_config *config = &dispatcher->config;
    if (config->model_count < 1) return sf_bad_input(error, "there are no models");
    size_t model_count = (size_t)config->model_count, program_count = 1;
    for (size_t i = 0; i < model_count; i++)
        program_count += (size_t)config->models[i].profile_count;
    dispatcher->programs = calloc(program_count, sizeof *dispatcher->programs);
    dispatcher->plan = (sf_plan){.programs = dispatcher->programs,
                                 .partitions = config->partitions,
                                 .partition_count = config->partition_count,
                                 .log_level = config->scope.level};
    dispatcher->cuttings = calloc(program_count, sizeof *dispatcher->cuttings);
    dispatcher->profile_views = calloc(program_count, sizeof *dispatcher->profile_views);
    dispatcher->models = calloc(model_count, sizeof *dispatcher->models);
    dispatcher->model_views = calloc(model_count, sizeof *dispatcher->model_views);
    if (!dispatcher->programs || !dispatcher->cuttings || !dispatcher->profile_views ||
        !dispatcher->models || !dispatcher->model_views ||
        !sf_heap_reserve(&dispatcher->delays, model_count) ||
        !sf_job_queues_init(&dispatcher->queues, config->model_count))
        return sf_no_memory(error);
    if (!plan_streams(dispatcher, error)) return false;
    for (int32_t i = 0; i < config->model_count; i++)
        if (!add_model(dispatcher, i, error)) return false;
    return true;
}

static bool describe_device(sf_dispatcher *dispatcher, sf_error *error) {
    const sf_dispatcher_config *config = &dispatcher->config;
    int32_t *sms = calloc((size_t)config->partition_count + 1, sizeof *sms);
    const char **names = calloc((size_t)config->partition_count + 1, sizeof *names);
    dispatcher->device_view = (sf_device_info){
        .size = sizeof dispatcher->device_view,
        .sms = (int32_t)config->device->sms,
        .top_priority = (int32_t)config->device->stream_priorities - 1,
        .name = config->device->name,
        .capacity = sf_device_capacity(config->device),
        .partition_count = config->partition_count,
        .partition_sms = sms,
        .partition_names = names,
    };
    if (!sms || !names) return sf_no_memory(error);
    sms[0] = dispatcher->device_view.sms;
    names[0] = "";
    for (int32_t i = 0; i < config->partition_count; i++) {
        sms[i + 1] = config->partitions[i].sms;
        names[i + 1] = config->partitions[i].name;
    }
    return true;
}

static bool start_policy(sf_dispatcher *dispatcher, sf_error *error) {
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
    dispatcher->numberer = dispatcher;
    TAILQ_INIT(&dispatcher->spare_jobs);
    if (make_plan(dispatcher, error) && describe_device(dispatcher, error) &&
        start_policy(dispatcher, error) &&
        config->backend->ops->prepare(config->backend, &dispatcher->plan, error))
        return dispatcher;
    sf_dispatcher_close(dispatcher);
    return NULL;
}

static void free_jobs(struct job_list *jobs) {
    for (job_record *job = TAILQ_FIRST(jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        free_steps(job);
        free(job);
    }
}

static void free_model(model_record *model) {
    free_jobs(&model->waiting);
    free_jobs(&model->started);
    for (size_t i = 0; i < model->batch_count; i++) {
        free(model->batches[i]->payloads);
        free(model->batches[i]);
    }
    free(model->batches);
    sf_sequences_close(model->sequences);
    free(model->replicas.freed);
    free(model->view.state);
}

void sf_dispatcher_close(sf_dispatcher *dispatcher) {
    if (!dispatcher) return;
    dispatcher->sink = (sf_event_sink){0};
    if (dispatcher->policy_started && dispatcher->policy.stop)
        dispatcher->policy.stop(dispatcher->policy_state);
    free(dispatcher->policy_state);
    for (int32_t i = 0; i < dispatcher->host.model_count; i++) free_model(&dispatcher->models[i]);
    for (int32_t i = 0; i < dispatcher->plan.program_count; i++)
        sf_cutting_free(&dispatcher->cuttings[i]);
    for (int32_t i = 0; i < dispatcher->plan.stream_group_count; i++)
        free(dispatcher->streams[i].freed);
    free_jobs(&dispatcher->spare_jobs);
    sf_job_queues_free(&dispatcher->queues);
    sf_heap_free(&dispatcher->delays);
    free((void *)dispatcher->device_view.partition_sms);
    free((void *)dispatcher->device_view.partition_names);
    free((void *)dispatcher->plan.stream_groups);
    free(dispatcher->streams);
    free(dispatcher->tickets.freed);
    free(dispatcher->slices);
    free(dispatcher->flying);
    free(dispatcher->model_views);
    free(dispatcher->models);
    free(dispatcher->profile_views);
    free(dispatcher->cuttings);
    free(dispatcher->programs);
    free(dispatcher);
}

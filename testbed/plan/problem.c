#include "testbed/plan/problem.h"

#include "base/array.h"
#include "workloads/requests.h"
#include "workloads/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LARGEST_TRIED_BATCH = 32 };

static const char *const usual_policies[] = {"least-work", "priority", "streams", "srpt", "fifo"};

bool sf_plan_put_key(sf_settings *keys, const char *owner, const char *key, const char *value,
                     sf_error *error) {
    char *name = owner ? sf_format("%s.%s", owner, key) : strdup(key);
    bool ok = name && value ? sf_keys_put(keys, name, value, error) : sf_no_memory(error);
    free(name);
    return ok;
}

// Without a `gpus` of the user's, there are as many as can be, so that any `on` is in range.
static bool parse(sf_plan_problem *problem, sf_error *error) {
    sf_run_request *request = &problem->parsed;
    sf_inputs *inputs = &problem->grid.inputs;
    sf_settings given = request->keys;
    request->keys = (sf_settings){0};
    char *gpus = NULL;
    bool ok = sf_workload_key(inputs, request->workload, "gpus", &gpus, error) &&
              (gpus || sf_keys_put(&request->keys, "gpus", sf_real_text(SF_MOST_GPUS).text, error));
    for (size_t i = 0; ok && i < given.count; i++) {
        const sf_setting *each = &given.items[i];
        bool is_gpus = strcasecmp(each->key, "gpus") == 0;
        ok = sf_keys_put(&request->keys, is_gpus ? "gpus" : each->key,
                         is_gpus && !*each->value ? sf_real_text(SF_MOST_GPUS).text : each->value,
                         error);
    }
    const char *set = sf_settings_get(&given, "gpus");
    bool fixed = set ? *set != '\0' : gpus != NULL;
    ok = ok && sf_setup_parse(request, inputs, &problem->setup, NULL, error);
    if (ok && fixed) problem->fixed_gpus = (int32_t)problem->setup.workload.gpus;
    sf_settings_free(&given);
    free(gpus);
    return ok;
}

// A model can be batched if the workload loads with a `max_batch` for it.
static bool try_batching(sf_plan_problem *problem, sf_plan_model *own, sf_error *error) {
    sf_run_request request;
    sf_setup setup = {0};
    bool ok = sf_run_request_copy(&request, &problem->parsed, error) &&
              sf_plan_put_key(&request.keys, own->model->name, "max_batch",
                              sf_real_text(LARGEST_TRIED_BATCH).text, error);
    own->free_batch =
        ok && sf_setup_parse(&request, &problem->grid.inputs, &setup, NULL, &(sf_error){0});
    if (own->free_batch) {
        const sf_model *batched = &setup.workload.models[own - problem->models];
        own->largest_batch = sf_batch_size(batched, batched->profile_count - 1);
        own->batched_replica_bytes = batched->replica_bytes;
    }
    sf_setup_free(&setup);
    sf_run_request_free(&request);
    return ok;
}

// A limit on the time between steps is short, but does not make a model urgent: one whose steps
// follow without a pause would starve all below it.
static int64_t tightest_limit_ns(const sf_objectives *objectives, const sf_model *model) {
    int64_t least_ns = SF_NEVER;
    for (size_t i = 0; i < objectives->count; i++) {
        const sf_objective *each = &objectives->items[i];
        bool from_arrival =
            each->series == SF_SERIES_LATENCY || each->series == SF_SERIES_FIRST_STEP;
        if (from_arrival && each->model && strcmp(each->model, model->name) == 0)
            least_ns = sf_min(least_ns, each->limit_ns);
    }
    return least_ns;
}

static bool study_model(sf_plan_problem *problem, int32_t index, sf_error *error) {
    const sf_workload *workload = &problem->setup.workload;
    const sf_model *model = &workload->models[index];
    const sf_section *section = sf_sections_model(workload->sections, model->name);
    const sf_entry *on = sf_section_find(section, "on");
    sf_plan_model *own = &problem->models[index];
    *own = (sf_plan_model){
        .model = model,
        .pinned = on,
        .everywhere = on && strcasecmp(on->value, "all") == 0,
        .free_batch = !model->says_max_batch && !sf_section_find(section, "max_batch"),
        .free_batch_tokens = model->tokens && !sf_section_find(section, "max_batch_tokens"),
        .free_replicas = !model->tokens && !sf_section_find(section, "replicas"),
        .free_priority = !sf_section_find(section, "priority"),
        .largest_batch = model->tokens ? model->tokens->max_jobs : 1,
    };
    for (int32_t gpu = 0; own->pinned && !own->everywhere && gpu < SF_MOST_GPUS; gpu++)
        if (sf_gpu_set_has(&model->on, gpu))
            problem->least_gpus = (int32_t)sf_max(problem->least_gpus, gpu + 1);
    problem->free_partitions &= !sf_section_find(section, "partition");
    int64_t limit_ns = tightest_limit_ns(problem->objectives, model);
    for (int32_t i = 0; limit_ns != SF_NEVER && i < workload->model_count; i++)
        own->urgency += tightest_limit_ns(problem->objectives, &workload->models[i]) > limit_ns;
    return !own->free_batch || model->tokens || try_batching(problem, own, error);
}

bool sf_plan_problem_load(sf_plan_problem *problem, const sf_grid_request *request,
                          const sf_objectives *objectives, sf_error *error) {
    *problem =
        (sf_plan_problem){request,
                          objectives,
                          {.seeds = request->seeds + 1, .inputs = sf_setup_inputs(&request->run)}};
    sf_run_request *parsed = &problem->parsed;
    const sf_workload *workload = &problem->setup.workload;
    if (!sf_run_request_copy(parsed, &request->run, error) ||
        !sf_run_request_settle(parsed, &problem->grid.inputs, error) || !parse(problem, error) ||
        !sf_objectives_check(objectives, workload, error))
        return false;
    if (workload->gpu_index != SF_WHOLE_FLEET)
        return sf_bad_input(error, "a plan is of the whole fleet; leave out gpu_index");
    if (workload->model_count > SF_MOST_PLANNED_MODELS)
        return sf_bad_input(error, "%s has %d models, and a plan takes %d; plan them in groups",
                            workload->path, workload->model_count, SF_MOST_PLANNED_MODELS);
    problem->free_policy = parsed->default_policy;
    problem->policies = problem->free_policy          ? usual_policies
                        : request->run.default_policy ? &parsed->policy
                                                      : request->policies;
    problem->policy_count = problem->free_policy ? SF_COUNT(usual_policies) : request->policy_count;
    problem->free_route = !sf_section_find(&workload->sections->workload, "route");
    problem->free_partitions = workload->partition_count == 0;
    problem->model_count = workload->model_count;
    for (int32_t i = 0; i < workload->model_count; i++)
        if (!study_model(problem, i, error)) return false;
    return true;
}

static bool lengthen(sf_plan_problem *problem, const char *owner, const sf_process *process,
                     double factor, sf_error *error) {
    const sf_sections *sections = problem->setup.workload.sections;
    const sf_section *section = owner ? sf_sections_model(sections, owner) : &sections->workload;
    bool by_time = process->duration_ns != SF_NEVER && !sf_section_find(section, "jobs");
    const sf_entry *entry = sf_section_find(section, by_time ? "duration" : "jobs");
    const sf_settings *set = &problem->request->run.keys;
    if (process->jobs == 0 || process->kind == SF_TRACE || sf_process_follows(process) ||
        (entry && entry->line == 0) || sf_settings_get(set, "jobs") ||
        sf_settings_get(set, "duration") || (double)process->jobs * factor > 1e8)
        return true;
    return sf_plan_put_key(
        &problem->lengths, owner, by_time ? "duration" : "jobs",
        by_time ? sf_duration_text(llround((double)process->duration_ns * factor)).text
                : sf_real_text((double)process->jobs * factor).text,
        error);
}

bool sf_plan_problem_lengthen(sf_plan_problem *problem, double factor, sf_error *error) {
    const sf_workload *workload = &problem->setup.workload;
    bool ok = lengthen(problem, NULL, &workload->arrivals, ceil(factor), error);
    for (int32_t i = 0; ok && i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        ok = !model->arrivals ||
             lengthen(problem, model->name, model->arrivals, ceil(factor), error);
    }
    return ok;
}

static bool is_open(const sf_process *process) {
    return process && process->jobs != 0 && process->kind != SF_CLOSED;
}

// With no shared process, the workload's `rate` scales all the models' own.
bool sf_plan_traffic_keys(const sf_plan_problem *problem, double factor, sf_settings *keys,
                          sf_error *error) {
    const sf_workload *workload = &problem->setup.workload;
    if (!isfinite(workload->rate)) return true;
    bool ok = sf_keys_put(keys, "rate", sf_real_text(workload->rate * factor).text, error);
    for (int32_t i = 0; ok && is_open(&workload->arrivals) && i < workload->model_count; i++) {
        const sf_process *own = workload->models[i].arrivals;
        if (!is_open(own)) continue;
        double rate = isnan(own->rate) ? sf_requests_rate(own) : own->rate;
        ok = sf_plan_put_key(keys, workload->models[i].name, "rate",
                             sf_real_text(rate * factor).text, error);
    }
    return ok;
}

void sf_plan_problem_free(sf_plan_problem *problem) {
    sf_setup_free(&problem->setup);
    sf_run_request_free(&problem->parsed);
    sf_settings_free(&problem->lengths);
    sf_grid_free(&problem->grid);
}

#include "cli/plan_findings.h"

#include "analysis/report/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static sf_short_text time_text(double ns) {
    return ns < (double)SF_NEVER ? sf_rough_duration(llround(ns)) : (sf_short_text){"unbounded"};
}

static sf_short_text gpus_text(int32_t gpus) {
    sf_short_text out;
    snprintf(out.text, sizeof out.text, "%d GPU%s", gpus, gpus == 1 ? "" : "s");
    return out;
}

static const char *limit_of(const sf_plan_findings *f) {
    return f->planner->problem->objectives->items[f->plan->limit].text;
}

static void print_baselines(FILE *out, const sf_plan_findings *f) {
    const sf_fleet_plan *plan = f->plan;
    if (plan->streams_gpus)
        fprintf(out, "Plain streams, with the models sharing every GPU, needs %s.\n",
                gpus_text(plan->streams_gpus).text);
    else
        fputs("Plain streams, with the models sharing every GPU, passes on no number of them.\n",
              out);
    if (f->planner->problem->model_count == 1) return;
    if (plan->raised_gpus && plan->raised_gpus != plan->streams_gpus)
        fprintf(out, "With stream priorities for the more urgent models, it needs %d.\n",
                plan->raised_gpus);
    if (plan->apart_gpus)
        fprintf(out, "Giving each model GPUs of its own needs %d.\n", plan->apart_gpus);
    else
        fputs("Giving each model GPUs of its own passes on no number of them.\n", out);
}

static void print_found(FILE *out, const sf_plan_findings *f) {
    const sf_fleet_plan *plan = f->plan;
    int32_t gpus = plan->best.candidate.gpus;
    fprintf(out, "%s meet%s the objectives, under %s with the settings below\n",
            gpus_text(gpus).text, gpus == 1 ? "s" : "", f->policy);
    fprintf(out, "The plan passes on the workload's seed, and on %" PRId64 " fresh one%s.\n",
            f->planner->check_seeds, f->planner->check_seeds == 1 ? "" : "s");
    const char *limit = plan->by_overload ? "overload" : limit_of(f);
    if (isnan(plan->most_traffic))
        fprintf(out, "The limit is %s. The traffic has no rate to raise.\n", limit);
    else if (plan->bears_more)
        fprintf(out, "It bears over %.0f times the traffic. The nearest limit is %s.\n",
                floor(plan->most_traffic), limit);
    else if (plan->most_traffic == 1)
        fprintf(out, "It bears no more traffic. The limit is %s.\n", limit);
    else
        fprintf(out, "It bears %.0f%% more traffic. The limit is then %s.\n",
                100 * (plan->most_traffic - 1), limit);
    print_baselines(out, f);
    if (f->planner->problem->lengths.count > 0)
        fputs("The runs were lengthened, so that the percentiles have enough jobs.\n", out);
}

static void print_obstacle(FILE *out, const sf_plan_findings *f, const sf_plan_trial *trial) {
    const sf_plan_problem *problem = f->planner->problem;
    const sf_objective *objective = &problem->objectives->items[f->plan->limit];
    const sf_objective_result *result = &trial->objectives[f->plan->limit];
    const sf_measurement *measured = &result->measured;
    fprintf(out, "At best, on %s under %s, ", gpus_text(f->plan->best.candidate.gpus).text,
            f->plan->best.candidate.policy);
    if (trial->overloaded)
        fprintf(out, "jobs of \"%s\" come faster than they are done.\n",
                problem->models[trial->slowed].model->name);
    else if (isinf(measured->value_ns))
        fputs("too many of its jobs are dropped or rejected.\n", out);
    else if (sf_objective_is_met(objective, measured->value_ns))
        fprintf(out,
                "it comes to %s, but chance and the simulator's error put the top of its "
                "range at %s.\n",
                time_text(measured->value_ns).text, time_text(measured->high_ns).text);
    else
        fprintf(out, "it comes to %s.\n", time_text(measured->value_ns).text);
    int32_t slowest = result->model;
    for (int32_t i = 0; result->model < 0 && i < problem->model_count; i++)
        if (slowest < 0 || trial->models[i].alone_ns > trial->models[slowest].alone_ns) slowest = i;
    if (objective->series == SF_SERIES_LATENCY && !trial->overloaded)
        fprintf(out, "A job of \"%s\" takes %s with a GPU to itself.\n",
                problem->models[slowest].model->name,
                time_text(trial->models[slowest].alone_ns).text);
    if (problem->models[trial->worst].pinned)
        fprintf(out, "The workload fixes which GPUs \"%s\" is on.\n",
                problem->models[trial->worst].model->name);
}

static void print_not_found(FILE *out, const sf_plan_findings *f) {
    const sf_tried *best = &f->plan->best;
    int32_t fixed = f->planner->problem->fixed_gpus;
    if (fixed)
        fprintf(out, "No plan was found on the %s that the workload fixes", gpus_text(fixed).text);
    else
        fputs("No number of GPUs will do", out);
    if (!best->refuter->run) {
        fprintf(out, "\n%s\n", best->refuter->problem);
        return;
    }
    fprintf(out, ": %s does not pass\n", limit_of(f));
    print_obstacle(out, f, best->refuter);
    if (best->refuter->problem) fprintf(out, "In doubt: %s.\n", best->refuter->problem);
    if (!fixed) return;
    print_baselines(out, f);
    fputs("With --set gpus= the plan chooses the number.\n", out);
}

void sf_plan_print_findings(FILE *out, const sf_plan_findings *f) {
    const sf_plan_trial *trial = f->plan->best.trial;
    switch (f->plan->outcome) {
    case SF_PLAN_FOUND: print_found(out, f); break;
    case SF_PLAN_NOT_FOUND: print_not_found(out, f); break;
    case SF_PLAN_IN_DOUBT:
        fprintf(out, "No plan can pass, since every run is in doubt\n%s.\n", trial->problem);
        break;
    case SF_PLAN_TOO_FEW_JOBS:
        fprintf(out,
                "No plan can pass, since the workload is too short\n%s needs %" PRId64
                " jobs, and has %" PRId64 "; give it more, or ask for a lower percentile.\n",
                limit_of(f), trial->objectives[f->plan->limit].least_jobs,
                trial->objectives[f->plan->limit].measured.jobs);
        break;
    }
}

static int64_t batch_of(const sf_model *model) {
    return model->tokens ? model->tokens->max_jobs : model->max_batch;
}

static int32_t sms_of(const sf_workload *workload, const sf_model *model) {
    return model->partition ? workload->partitions[model->partition - 1].sms : 0;
}

static bool print_models(FILE *out, const sf_workload *workload, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "model", SF_LEFT);
    sf_table_column(&table, "on", SF_LEFT);
    sf_table_columns(&table, true, SF_HEADINGS("max_batch", "replicas", "priority", "SMs"));
    for (const sf_model *m = workload->models; m < workload->models + workload->model_count; m++) {
        char *on = sf_gpu_set_text(&m->on);
        sf_table_cell(&table, "%s", m->name);
        sf_table_cell(&table, "%s", on ? on : "?");
        sf_table_cell(&table, "%" PRId64, batch_of(m));
        sf_table_cell(&table, "%" PRId64, m->replicas);
        sf_table_cell(&table, "%" PRId64, m->priority);
        sf_table_cell(&table, "%s", m->partition ? sf_real_text(sms_of(workload, m)).text : "all");
        free(on);
    }
    return sf_table_print(&table, out, error);
}

bool sf_plan_print_tables(FILE *out, const sf_plan_findings *f, sf_error *error) {
    fputc('\n', out);
    if (!print_models(out, f->workload, error)) return false;
    const sf_objectives *objectives = f->planner->problem->objectives;
    sf_table table = {0};
    sf_table_column(&table, "objective", SF_LEFT);
    sf_table_columns(&table, true, SF_HEADINGS("predicted", "at most"));
    for (size_t i = 0; i < objectives->count; i++) {
        const sf_measurement *measured = &f->plan->best.trial->objectives[i].measured;
        sf_table_cell(&table, "%s", objectives->items[i].text);
        sf_table_cell(&table, "%s", time_text(measured->value_ns).text);
        sf_table_cell(&table, "%s", time_text(measured->high_ns).text);
    }
    fputc('\n', out);
    return sf_table_print(&table, out, error);
}

static void put_count(sf_json *json, const char *key, int64_t count) {
    if (count > 0)
        sf_json_integer(json, key, count);
    else
        sf_json_text(json, key, NULL);
}

static void put_model(sf_json *json, const sf_workload *workload, const sf_model *model) {
    sf_json_object(json, model->name);
    sf_json_array(json, "on");
    for (int64_t gpu = 0; gpu < workload->gpus; gpu++)
        if (sf_gpu_set_has(&model->on, gpu)) sf_json_integer(json, NULL, gpu);
    sf_json_array_end(json);
    sf_json_integer(json, "max_batch", batch_of(model));
    put_count(json, "max_batch_tokens", model->tokens ? model->tokens->max_tokens : 0);
    sf_json_integer(json, "replicas", model->replicas);
    sf_json_integer(json, "priority", model->priority);
    put_count(json, "sms", sms_of(workload, model));
    sf_json_object_end(json);
}

void sf_plan_members(sf_json *json, const sf_plan_findings *f) {
    const sf_fleet_plan *plan = f->plan;
    const sf_objectives *objectives = f->planner->problem->objectives;
    put_count(json, "gpus", f->workload ? f->workload->gpus : 0);
    sf_json_text(json, "policy", f->policy);
    sf_json_text(json, "limited_by", plan->by_overload ? "overload" : limit_of(f));
    sf_json_real(json, "headroom", plan->most_traffic - 1);
    put_count(json, "streams_gpus", plan->streams_gpus);
    put_count(json, "priorities_gpus", plan->raised_gpus);
    put_count(json, "dedicated_gpus", plan->apart_gpus);
    sf_json_object(json, "models");
    for (int32_t i = 0; f->workload && i < f->workload->model_count; i++)
        put_model(json, f->workload, &f->workload->models[i]);
    sf_json_object_end(json);
    sf_json_array(json, "objectives");
    for (size_t i = 0; plan->best.trial->run && i < objectives->count; i++) {
        const sf_measurement *measured = &plan->best.trial->objectives[i].measured;
        sf_json_object(json, NULL);
        sf_json_text(json, "objective", objectives->items[i].text);
        sf_json_real(json, "value_us", measured->value_ns / 1e3);
        sf_json_real(json, "high_us", measured->high_ns / 1e3);
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

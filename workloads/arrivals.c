#include "workloads/arrivals.h"

#include "base/array.h"
#include "base/heap.h"
#include "workloads/schedule.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdlib.h>

typedef struct source {
    sf_schedule schedule;
    int32_t model; // or SF_BY_SHARE
    sf_heap_node node;
} source;

typedef struct model_state {
    source *source;        // NULL if it gets no jobs
    gsl_rng *steps;        // for a model with `steps` or tokens
    double *counted_steps; // by profile, over its counted jobs: those past the warm-up
    int64_t counted_jobs;
    sf_lone_jobs counted_tokens; // of those that fit in a token model's pool
} model_state;

struct sf_arrivals {
    const sf_workload *workload;
    source *sources;
    int32_t source_count;
    model_state *models;
    gsl_rng *picks;
    gsl_ran_discrete_t *shares;

    // Processes that follow the others end at `end_ns`, which is known once none is `unended`.
    int32_t unended;
    int64_t end_ns;

    sf_heap pending; // the sources with a job to come, by its time and then in order
    source *next;    // or NULL
    int64_t taken;
    sf_phase phases[SF_MOST_TERMS];
};

static bool has_ended(const sf_arrivals *arrivals, const sf_schedule *schedule) {
    return schedule->next_ns == SF_NEVER ||
           (arrivals->unended == 0 && schedule->next_ns > arrivals->end_ns &&
            sf_process_follows(schedule->process));
}

// Call it whenever a source's next time has changed.
static void find_next(sf_arrivals *arrivals, source *changed) {
    sf_heap_place(&arrivals->pending, &changed->node, changed->schedule.next_ns,
                  changed - arrivals->sources);
    for (const sf_heap_entry *top; (top = sf_heap_top(&arrivals->pending));) {
        arrivals->next = SF_OWNER(top->node, source, node);
        if (!has_ended(arrivals, &arrivals->next->schedule)) return;
        sf_heap_place(NULL, top->node, 0, 0);
    }
    arrivals->next = NULL;
}

static source *add_source(sf_arrivals *arrivals, const sf_process *process, int32_t model) {
    source *added = &arrivals->sources[arrivals->source_count++];
    added->model = model;
    arrivals->unended += process->jobs != SF_ALL;
    if (process->jobs == SF_ALL && process->duration_ns != SF_NEVER)
        arrivals->end_ns = sf_max(arrivals->end_ns, process->duration_ns - 1);
    const char *name = model == SF_BY_SHARE ? NULL : arrivals->workload->models[model].name;
    return sf_schedule_start(&added->schedule, process, name) ? added : NULL;
}

static bool start_picks(sf_arrivals *arrivals) {
    const sf_workload *workload = arrivals->workload;
    size_t count = (size_t)workload->model_count;
    double *weights = calloc(count, sizeof *weights), sum = 0;
    if (!weights) return false;
    for (size_t i = 0; i < count; i++) sum += weights[i] = workload->models[i].weight;
    if (sum > 0) arrivals->shares = gsl_ran_discrete_preproc(count, weights);
    free(weights);
    arrivals->picks = sf_random_stream(workload->seed, "models", NULL);
    return (sum == 0 || arrivals->shares) && arrivals->picks;
}

static bool start(sf_arrivals *arrivals) {
    const sf_workload *workload = arrivals->workload;
    arrivals->sources = calloc((size_t)workload->model_count + 1, sizeof *arrivals->sources);
    arrivals->models = calloc((size_t)workload->model_count, sizeof *arrivals->models);
    if (!arrivals->sources || !arrivals->models || !start_picks(arrivals)) return false;
    source *shared = NULL;
    if (workload->arrivals.jobs > 0 &&
        !(shared = add_source(arrivals, &workload->arrivals, SF_BY_SHARE)))
        return false;
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        model_state *state = &arrivals->models[i];
        state->source = model->arrivals ? add_source(arrivals, model->arrivals, i) : shared;
        int64_t seed = model->arrivals ? model->arrivals->seed : workload->seed;
        if (model->arrivals && !state->source) return false;
        if (model->tokens && !(state->steps = sf_random_stream(seed, "tokens", model->name)))
            return false;
        if (model->steps.term_count == 0) continue;
        state->steps = sf_random_stream(seed, "steps", model->name);
        state->counted_steps = calloc((size_t)model->profile_count, sizeof *state->counted_steps);
        if (!state->steps || !state->counted_steps) return false;
    }
    if (!sf_heap_reserve(&arrivals->pending, (size_t)arrivals->source_count)) return false;
    for (int32_t i = 0; i < arrivals->source_count; i++) find_next(arrivals, &arrivals->sources[i]);
    return true;
}

sf_arrivals *sf_arrivals_open(const sf_workload *workload, sf_error *error) {
    sf_arrivals *arrivals = calloc(1, sizeof *arrivals);
    if (arrivals) arrivals->workload = workload;
    if (arrivals && start(arrivals)) return arrivals;
    sf_arrivals_close(arrivals);
    sf_no_memory(error);
    return NULL;
}

int64_t sf_arrivals_peek(const sf_arrivals *arrivals) {
    return arrivals->next ? arrivals->next->schedule.next_ns : SF_NEVER;
}

static void count_steps(model_state *state, const sf_phase *phases, int32_t count) {
    state->counted_jobs++;
    for (int32_t i = 0; i < count; i++) state->counted_steps[phases[i].profile] += phases[i].steps;
}

bool sf_arrivals_next(sf_arrivals *arrivals, sf_arrival *next) {
    if (!arrivals->next) return false;
    sf_schedule *schedule = &arrivals->next->schedule;
    const sf_process *process = schedule->process;
    const sf_request *request = process->trace ? &process->requests[schedule->taken] : NULL;
    int32_t model = request ? request->model : arrivals->next->model;
    if (model == SF_BY_SHARE) model = (int32_t)gsl_ran_discrete(arrivals->picks, arrivals->shares);
    const sf_steps *steps = &arrivals->workload->models[model].steps;
    model_state *state = &arrivals->models[model];
    sf_steps_draw(steps, (sf_request_row){process->trace, request}, state->steps, arrivals->phases);
    bool counts = arrivals->taken++ >= arrivals->workload->warmup;
    if (counts) count_steps(state, arrivals->phases, steps->term_count);
    *next = (sf_arrival){.arrival_ns = schedule->next_ns,
                         .model = model,
                         .phase_count = steps->term_count,
                         .source_row = request ? request->source_row : -1,
                         .phases = arrivals->phases};
    const sf_token_model *tokens = arrivals->workload->models[model].tokens;
    if (tokens) {
        next->tokens =
            sf_tokens_draw(tokens, (sf_request_row){process->trace, request}, state->steps);
        if (counts && sf_tokens_fit(tokens, next->tokens.prompt, next->tokens.output))
            sf_lone_jobs_add(&state->counted_tokens, tokens, next->tokens);
    }
    sf_schedule_take(schedule);
    if (schedule->taken == process->jobs) {
        arrivals->unended--;
        arrivals->end_ns = sf_max(arrivals->end_ns, next->arrival_ns);
    }
    find_next(arrivals, arrivals->next);
    return true;
}

double sf_arrivals_mean_steps(const sf_arrivals *arrivals, int32_t model, int32_t profile) {
    const model_state *state = &arrivals->models[model];
    return state->counted_steps && state->counted_jobs
               ? state->counted_steps[profile] / (double)state->counted_jobs
               : sf_mean_steps(&arrivals->workload->models[model].steps, profile);
}

sf_lone_jobs sf_arrivals_lone_jobs(const sf_arrivals *arrivals, int32_t model) {
    sf_lone_jobs counted = arrivals->models[model].counted_tokens;
    return counted.jobs > 0 ? counted : arrivals->workload->models[model].tokens->expected;
}

void sf_arrivals_finished(sf_arrivals *arrivals, int32_t model, int64_t finish_ns) {
    source *own = arrivals->models[model].source;
    if (own->schedule.process->kind != SF_CLOSED) return;
    sf_schedule_finished(&own->schedule, finish_ns);
    find_next(arrivals, own);
}

// If no kernel had to wait for room, and a token model's clients shared its steps for nothing.
static double mean_job_ns(const sf_model *model, int64_t clients) {
    const sf_token_model *tokens = model->tokens;
    if (tokens)
        return tokens->expected.ns / fmax(tokens->expected.jobs, 1) /
               (double)sf_min(clients, tokens->max_jobs);
    double mean_ns = 0;
    for (int32_t i = 0; i < (model->batch_sizes ? 1 : model->profile_count); i++)
        for (int32_t j = 0; j < model->profiles[i].stage_count; j++) {
            const sf_stage *stage = &model->profiles[i].stages[j];
            mean_ns += sf_mean_steps(&model->steps, i) *
                       (double)sf_max(stage->duration_ns, stage->block_ns);
        }
    return mean_ns;
}

// As if the process had the GPU to itself.
static double jobs_per_ns(const sf_workload *workload, const source *own) {
    const sf_process *process = own->schedule.process;
    if (process->kind != SF_CLOSED) return process->rate / 1e9;
    if (own->model != SF_BY_SHARE)
        return 1 / fmax(mean_job_ns(&workload->models[own->model], process->clients), 1);
    double mean_ns = 0;
    for (int32_t i = 0; i < workload->model_count; i++)
        mean_ns += workload->models[i].share * mean_job_ns(&workload->models[i], process->clients);
    return 1 / fmax(mean_ns, 1);
}

int64_t sf_arrivals_total(const sf_arrivals *arrivals) {
    const source *sources = arrivals->sources, *end = sources + arrivals->source_count;
    double span_ns = (double)arrivals->end_ns, total = 0;
    for (const source *own = sources; own < end; own++) {
        int64_t jobs = own->schedule.process->jobs;
        if (jobs != SF_ALL)
            span_ns = fmax(span_ns, (double)jobs / jobs_per_ns(arrivals->workload, own));
    }
    for (const source *own = sources; own < end; own++) {
        const sf_process *process = own->schedule.process;
        double own_ns = sf_process_follows(process) ? span_ns : (double)process->duration_ns;
        total += process->jobs != SF_ALL
                     ? (double)process->jobs
                     : (double)process->clients + own_ns * jobs_per_ns(arrivals->workload, own);
    }
    return (int64_t)fmin(total, 0x1p62);
}

void sf_arrivals_close(sf_arrivals *arrivals) {
    if (!arrivals) return;
    for (int32_t i = 0; i < arrivals->source_count; i++)
        sf_schedule_free(&arrivals->sources[i].schedule);
    for (int32_t i = 0; arrivals->models && i < arrivals->workload->model_count; i++) {
        gsl_rng_free(arrivals->models[i].steps);
        free(arrivals->models[i].counted_steps);
    }
    sf_heap_free(&arrivals->pending);
    gsl_rng_free(arrivals->picks);
    gsl_ran_discrete_free(arrivals->shares);
    free(arrivals->sources);
    free(arrivals->models);
    free(arrivals);
}

#include "workloads/arrivals.h"

#include "base/array.h"
#include "workloads/schedule.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdlib.h>

typedef struct source {
    sf_schedule schedule;
    int32_t model; // or SF_BY_SHARE
} source;

typedef struct model_state {
    source *source; // NULL if it gets no jobs
    gsl_rng *steps;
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

    source *next; // or NULL
    sf_phase phases[SF_MOST_TERMS];
};

static void find_next(sf_arrivals *arrivals) {
    int64_t earliest_ns = SF_NEVER;
    arrivals->next = NULL;
    for (int32_t i = 0; i < arrivals->source_count; i++) {
        const sf_schedule *schedule = &arrivals->sources[i].schedule;
        if (schedule->next_ns >= earliest_ns ||
            (arrivals->unended == 0 && schedule->next_ns > arrivals->end_ns &&
             sf_process_follows(schedule->process)))
            continue;
        earliest_ns = schedule->next_ns;
        arrivals->next = &arrivals->sources[i];
    }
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
        state->steps = sf_random_stream(seed, "steps", model->name);
        if (!state->steps || (model->arrivals && !state->source)) return false;
    }
    find_next(arrivals);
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

bool sf_arrivals_next(sf_arrivals *arrivals, sf_arrival *next) {
    if (!arrivals->next) return false;
    sf_schedule *schedule = &arrivals->next->schedule;
    const sf_process *process = schedule->process;
    const sf_request *request = process->trace ? &process->requests[schedule->taken] : NULL;
    int32_t model = request ? request->model : arrivals->next->model;
    if (model == SF_BY_SHARE) model = (int32_t)gsl_ran_discrete(arrivals->picks, arrivals->shares);
    const sf_steps *steps = &arrivals->workload->models[model].steps;
    sf_steps_draw(steps, (sf_request_row){process->trace, request}, arrivals->models[model].steps,
                  arrivals->phases);
    *next = (sf_arrival){.arrival_ns = schedule->next_ns,
                         .model = model,
                         .phase_count = steps->term_count,
                         .source_row = request ? request->source_row : -1,
                         .phases = arrivals->phases};
    sf_schedule_take(schedule);
    if (schedule->taken == process->jobs) {
        arrivals->unended--;
        arrivals->end_ns = sf_max(arrivals->end_ns, next->arrival_ns);
    }
    find_next(arrivals);
    return true;
}

void sf_arrivals_finished(sf_arrivals *arrivals, int32_t model, int64_t finish_ns) {
    sf_schedule *schedule = &arrivals->models[model].source->schedule;
    if (schedule->process->kind != SF_CLOSED) return;
    sf_schedule_finished(schedule, finish_ns);
    find_next(arrivals);
}

// If no kernel had to wait for room.
static double mean_job_ns(const sf_model *model) {
    double mean_ns = 0;
    for (int32_t i = 0; i < model->profile_count; i++)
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
    double mean_ns = 0;
    for (int32_t i = 0; i < workload->model_count; i++) {
        const sf_model *model = &workload->models[i];
        mean_ns +=
            (own->model == SF_BY_SHARE ? model->share : own->model == i) * mean_job_ns(model);
    }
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
    for (int32_t i = 0; arrivals->models && i < arrivals->workload->model_count; i++)
        gsl_rng_free(arrivals->models[i].steps);
    gsl_rng_free(arrivals->picks);
    gsl_ran_discrete_free(arrivals->shares);
    free(arrivals->sources);
    free(arrivals->models);
    free(arrivals);
}

#include "testbed/import/correction.h"

#include "base/array.h"
#include "testbed/run/gpus.h"

#include <gsl/gsl_multimin.h>
#include <math.h>
#include <stdlib.h>

enum { LEAST_JOBS = 10, MOST_ROUNDS = 150 };

// The search is over the factors' logarithms.
static const double first_step = 0.1, last_step = 0.002, largest_log = 5;
// A factor that the log says little about follows the others: to part from them by 1% counts as
// much as an error of this many percent in every job.
static const double restraint = 0.05;

typedef struct fitting {
    const sf_measured_run *run;
    sf_token_model *tokens;
    int32_t model;
    sf_step_costs given;
    int64_t fitted_jobs;
    sf_job_row *simulated; // by number
    bool ok;
    sf_error *error;
} fitting;

static sf_step_costs scaled(sf_step_costs costs, const double factors[SF_STEP_PARTS]) {
    double fixed_ns = costs.knot_ns[0];
    for (int32_t i = 0; i < costs.knot_count; i++)
        costs.knot_ns[i] = factors[SF_PART_FIXED] * fixed_ns +
                           factors[SF_PART_TOKENS] * (costs.knot_ns[i] - fixed_ns);
    for (int term = 0; term < SF_ATTENTION_TERMS; term++)
        costs.term_ns[term] *= factors[term < SF_TERM_DECODES ? SF_PART_TOKENS : SF_PART_DECODING];
    return costs;
}

static bool keep_job(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    sf_job_row *jobs = context;
    if (event->kind == SF_EVENT_JOB) jobs[event->job.job] = event->job;
    return true;
}

static bool simulate(fitting *fit, const double factors[SF_STEP_PARTS]) {
    const sf_setup *setup = &fit->run->setup;
    const sf_workload *workload = &setup->workload;
    fit->tokens->costs = scaled(fit->given, factors);
    sf_error *error = fit->error;
    sf_runtime *runtime = sf_runtime_open(setup, NULL, error);
    sf_arrivals *arrivals = runtime ? sf_arrivals_open(workload, error) : NULL;
    sf_run_gpus gpus = {0};
    bool ok = arrivals && sf_run_gpus_open(&gpus, setup, runtime, error) &&
              sf_run_gpus_play(&gpus, arrivals, NULL, (sf_event_sink){keep_job, fit->simulated},
                               NULL, NULL, error);
    sf_run_gpus_close(&gpus);
    sf_arrivals_close(arrivals);
    if (runtime) sf_runtime_close(runtime);
    fit->tokens->costs = fit->given;
    return ok;
}

static bool counts(const fitting *fit, size_t job) {
    const sf_job_row *measured = &fit->run->jobs[job];
    return measured->model == fit->model && measured->outcome == SF_OUTCOME_DONE &&
           fit->simulated[job].outcome == SF_OUTCOME_DONE &&
           measured->job >= fit->run->setup.workload.warmup;
}

static double latency_ns(const sf_job_row *job) {
    return (double)(job->finish_ns - job->arrival_ns);
}

static double first_token_ns(const sf_job_row *job) {
    return job->first_step_ns == SF_ABSENT ? NAN : (double)(job->first_step_ns - job->arrival_ns);
}

// Each job's wait for its first token and its time after that, as parts of its measured latency.
static double misfit(const fitting *fit) {
    double squares = 0, jobs = 0;
    for (size_t i = 0; i < (size_t)fit->fitted_jobs; i++) {
        if (!counts(fit, i)) continue;
        const sf_job_row *measured = &fit->run->jobs[i], *simulated = &fit->simulated[i];
        double all = latency_ns(simulated) / latency_ns(measured) - 1;
        double first =
            (first_token_ns(simulated) - first_token_ns(measured)) / latency_ns(measured);
        squares += isnan(first) ? all * all : first * first + (all - first) * (all - first);
        jobs++;
    }
    return squares / fmax(jobs, 1);
}

static void take_factors(const gsl_vector *logs, double factors[SF_STEP_PARTS]) {
    for (size_t i = 0; i < SF_STEP_PARTS; i++)
        factors[i] = exp(fmin(fmax(gsl_vector_get(logs, i), -largest_log), largest_log));
}

// GSL has no way to pass a failure on, so after one every point looks alike.
static double try_factors(const gsl_vector *logs, void *context) {
    fitting *fit = context;
    double factors[SF_STEP_PARTS], mean = 0, spread = 0;
    take_factors(logs, factors);
    fit->ok = fit->ok && simulate(fit, factors);
    for (size_t i = 0; i < SF_STEP_PARTS; i++) mean += gsl_vector_get(logs, i) / SF_STEP_PARTS;
    for (size_t i = 0; i < SF_STEP_PARTS; i++)
        spread += pow(restraint * (gsl_vector_get(logs, i) - mean), 2);
    return fit->ok ? misfit(fit) + spread : 0;
}

// Which jobs share a step changes by jumps, so the search uses no derivatives.
static bool search(fitting *fit, double factors[SF_STEP_PARTS]) {
    gsl_multimin_fminimizer *simplex =
        gsl_multimin_fminimizer_alloc(gsl_multimin_fminimizer_nmsimplex2, SF_STEP_PARTS);
    if (!simplex) return sf_no_memory(fit->error);
    double logs[SF_STEP_PARTS] = {0}, steps[] = {first_step, first_step, first_step};
    gsl_vector_view start = gsl_vector_view_array(logs, SF_STEP_PARTS);
    gsl_vector_view size = gsl_vector_view_array(steps, SF_STEP_PARTS);
    gsl_multimin_function function = {try_factors, SF_STEP_PARTS, fit};
    gsl_multimin_fminimizer_set(simplex, &function, &start.vector, &size.vector);
    for (int i = 0; fit->ok && i < MOST_ROUNDS && simplex->size > last_step; i++)
        gsl_multimin_fminimizer_iterate(simplex);
    take_factors(simplex->x, factors);
    gsl_multimin_fminimizer_free(simplex);
    return fit->ok;
}

static sf_mean_errors errors_of(const fitting *fit, size_t first, size_t end) {
    sf_mean_errors sums[2] = {0};
    for (size_t i = first; i < end; i++)
        for (int side = 0; counts(fit, i) && side < 2; side++) {
            const sf_job_row *job = side ? &fit->run->jobs[i] : &fit->simulated[i];
            sums[side].jobs++;
            sums[side].latency += latency_ns(job);
            sums[side].first_token += first_token_ns(job);
            if (job->steps > 1)
                sums[side].per_token +=
                    (latency_ns(job) - first_token_ns(job)) / (double)(job->steps - 1);
        }
    return (sf_mean_errors){sums[0].jobs, sums[0].latency / sums[1].latency - 1,
                            sums[0].first_token / sums[1].first_token - 1,
                            sums[0].per_token / sums[1].per_token - 1};
}

static bool score(fitting *fit, sf_correction *correction, int after) {
    if (!simulate(fit, correction->factors)) return false;
    correction->fitted[after] = errors_of(fit, 0, (size_t)fit->fitted_jobs);
    correction->held_out[after] = errors_of(fit, (size_t)fit->fitted_jobs, fit->run->count);
    return correction->fitted[after].jobs >= LEAST_JOBS ||
           sf_bad_input(fit->error,
                        "%s: a fit needs %d requests that were done, both there and in the "
                        "simulation, and has %d",
                        fit->run->log, LEAST_JOBS, (int)correction->fitted[after].jobs);
}

static bool correct_samples(const fitting *fit, sf_correction *correction) {
    const sf_step_costs *given = &fit->given, corrected = scaled(*given, correction->factors);
    for (int64_t i = 0; i < given->sample_count; i++) {
        sf_step_sample sample = given->samples[i];
        sf_step_work work = sf_step_work_of(&sample);
        double factor =
            (double)sf_step_cost_ns(&corrected, &work) / (double)sf_step_cost_ns(given, &work);
        sample.duration_ns = (int64_t)ceil(factor * (double)sample.duration_ns);
        if (!sf_step_samples_add(&correction->samples, sample, fit->error)) return false;
    }
    return true;
}

bool sf_correct_costs(sf_measured_run *run, int64_t fitted_jobs, sf_correction *correction,
                      sf_error *error) {
    *correction = (sf_correction){{1, 1, 1}};
    const sf_workload *workload = &run->setup.workload;
    fitting fit = {run, .fitted_jobs = sf_min(fitted_jobs, (int64_t)run->count), .ok = true,
                   .error = error};
    int token_models = 0;
    for (int32_t i = 0; i < workload->model_count; i++) {
        if (!workload->models[i].tokens) continue;
        token_models++;
        fit.model = i;
    }
    if (token_models != 1)
        return sf_bad_input(error, "%s: a fit needs one model with `step_costs`, and there are %d",
                            workload->path, token_models);
    fit.tokens = workload->models[fit.model].tokens;
    fit.given = fit.tokens->costs;
    fit.simulated = calloc(run->count, sizeof *fit.simulated);
    bool ok = (fit.simulated || sf_no_memory(error)) && score(&fit, correction, 0) &&
              search(&fit, correction->factors) && score(&fit, correction, 1) &&
              correct_samples(&fit, correction);
    free(fit.simulated);
    return ok;
}

#include "analysis/summary.h"

#include "analysis/fleet.h"
#include "analysis/jobs.h"
#include "analysis/overload.h"
#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LATENCY, FIRST_STEP, STEP, SERIES };

// Until `conclude`, the stats' means and ratios hold totals: of waits, times alone, batches and SM
// time.
typedef struct tally {
    sf_summary *summary;
    sf_samples (*samples)[SERIES]; // by model
    sf_gpu_span gpus;
    sf_samples *gpu_latencies; // NULL unless it is a fleet's run
    sf_gap_counts *gaps;       // by model, and then of all
    sf_overload overload;
    sf_moments *outputs;    // by model: the tokens of its jobs so far
    int64_t last_finish_ns; // of the jobs that were done
} tally;

static void count_job(sf_job_stats *stats, const sf_job_row *job, int64_t alone_ns) {
    bool done = job->outcome == SF_OUTCOME_DONE, has_deadline = job->deadline_ns != SF_ABSENT;
    stats->jobs++;
    stats->done += done;
    stats->dropped += job->outcome == SF_OUTCOME_DROPPED;
    stats->rejected += job->outcome == SF_OUTCOME_REJECTED;
    stats->failed += job->outcome == SF_OUTCOME_FAILED;
    stats->deadlines += has_deadline;
    stats->missed += job->outcome == SF_OUTCOME_DROPPED ||
                     (has_deadline && (!done || job->finish_ns > job->deadline_ns));
    if (job->batch_jobs > 0) {
        stats->batched++;
        stats->mean_batch += 1.0 / job->batch_jobs;
        stats->gpu_busy += (double)job->sm_ns;
    }
    if (!done) return;
    stats->slowdown += (double)alone_ns;
    if (job->start_ns == SF_ABSENT) return;
    stats->started++;
    stats->mean_wait_ns += (double)(job->start_ns - job->arrival_ns);
    stats->mean_replica_wait_ns += (double)job->replica_wait_ns;
}

static bool add_steps(sf_samples *samples, const sf_job_row *job, bool of_tokens, sf_error *error) {
    if (of_tokens && job->first_step_ns == SF_ABSENT) return true;
    bool several = job->steps > 1 && job->first_step_ns != SF_ABSENT;
    if (!several && !of_tokens && samples[STEP].count == 0) return true;
    // The model's earlier jobs had one step, which ended when they did.
    sf_samples *first = &samples[FIRST_STEP];
    while (first->count < samples[LATENCY].count)
        if (!sf_samples_add(first, samples[LATENCY].values[first->count], error)) return false;
    if (!several) return true;
    first->values[first->count - 1] = (double)(job->first_step_ns - job->arrival_ns);
    double later_ns = (double)(job->finish_ns - job->first_step_ns);
    return sf_samples_add(&samples[STEP], later_ns / (double)(job->steps - 1), error);
}

static bool add_to_gpu(tally *sums, const sf_job_row *job, int64_t alone_ns, sf_error *error) {
    int32_t place = sf_gpu_place(sums->gpus, job->gpu_index);
    count_job(&sums->summary->gpus[place], job, alone_ns);
    return job->outcome != SF_OUTCOME_DONE ||
           sf_samples_add(&sums->gpu_latencies[place], (double)(job->finish_ns - job->arrival_ns),
                          error);
}

// One token job may be ten times as long as the mean, which is no sign of a backlog.
static int64_t own_alone_ns(tally *sums, const sf_job_row *job, int64_t alone_ns) {
    if (!sums->summary->models[job->model].tokens.applies || job->outcome != SF_OUTCOME_DONE)
        return alone_ns;
    sf_moments *outputs = &sums->outputs[job->model];
    sf_moments_add(outputs, fmax((double)job->steps, 1));
    return (int64_t)fmin((double)alone_ns * fmax((double)job->steps, 1) / outputs->mean, 0x1p60);
}

static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    tally *sums = context;
    sf_summary *summary = sums->summary;
    int64_t alone_ns = summary->run.models[job->model].alone_ns;
    count_job(&summary->all, job, alone_ns);
    count_job(&summary->models[job->model], job, alone_ns);
    if (summary->gpus && !add_to_gpu(sums, job, alone_ns, error)) return false;
    sf_overload_add(&sums->overload, job, own_alone_ns(sums, job, alone_ns));
    summary->last_outcome_ns = sf_max(summary->last_outcome_ns, job->finish_ns);
    if (job->outcome != SF_OUTCOME_DONE) return true;

    sums->last_finish_ns = sf_max(sums->last_finish_ns, job->finish_ns);
    const sf_job_row *slowest = &summary->slowest;
    if (job->finish_ns - job->arrival_ns >= slowest->finish_ns - slowest->arrival_ns)
        summary->slowest = *job;
    sf_samples *samples = sums->samples[job->model];
    return sf_samples_add(&samples[LATENCY], (double)(job->finish_ns - job->arrival_ns), error) &&
           add_steps(samples, job, summary->models[job->model].tokens.applies, error);
}

static void count_step(sf_job_stats *stats, const sf_step_row *step) {
    stats->batched += step->jobs;
    stats->mean_batch++;
    stats->gpu_busy += (double)step->sm_ns;
    stats->tokens.peak_kv_tokens = fmax(stats->tokens.peak_kv_tokens, (double)step->kv_tokens);
}

static bool add_token_step(void *context, const sf_step_row *step, sf_error *error) {
    tally *sums = context;
    sf_summary *summary = sums->summary;
    if (step->jobs > 0) {
        count_step(&summary->all, step);
        count_step(&summary->models[step->model], step);
        if (summary->gpus)
            count_step(&summary->gpus[sf_gpu_place(sums->gpus, step->gpu_index)], step);
    }
    return sf_gap_counts_add(&sums->gaps[step->model], step->gap_ns, step->gaps, error) &&
           sf_gap_counts_add(&sums->gaps[summary->run.model_count], step->gap_ns, step->gaps,
                             error);
}

static void begin_tokens(sf_summary *summary) {
    const sf_token_stats none = {false, {0}, NAN, NAN, sf_distribution_of(NULL, 0)};
    summary->all.tokens = none;
    for (int32_t i = 0; i < summary->run.model_count; i++) {
        summary->models[i].tokens = none;
        if (sf_is_token_model(&summary->run, i) && sf_run_holds(&summary->run, i))
            summary->all.tokens.applies = summary->models[i].tokens.applies = true;
    }
}

static bool measure_tokens(sf_database *database, tally *sums, sf_error *error) {
    sf_summary *summary = sums->summary;
    int32_t models = summary->run.model_count;
    if (!summary->all.tokens.applies || summary->all.jobs == 0) return true;
    if (!(sums->gaps = calloc((size_t)models + 1, sizeof *sums->gaps))) return sf_no_memory(error);
    bool ok = sf_token_steps_visit(database, &summary->run, add_token_step, sums, error);
    sf_token_totals *all = &summary->all.tokens.totals;
    for (int32_t i = 0; i <= models; i++) {
        sf_token_stats *stats = i < models ? &summary->models[i].tokens : &summary->all.tokens;
        stats->gap_ns = sf_gap_distribution(&sums->gaps[i]);
        free(sums->gaps[i].bins);
        if (!ok || i == models || !stats->applies) continue;
        ok = sf_token_totals_read(database, &summary->run, i, &stats->totals, error);
        all->prompt_tokens += stats->totals.prompt_tokens;
        all->cached_tokens += stats->totals.cached_tokens;
        all->output_tokens += stats->totals.output_tokens;
        all->preemptions += stats->totals.preemptions;
    }
    free(sums->gaps);
    return ok;
}

static sf_distribution *distribution(sf_job_stats *stats, int series) {
    return series == LATENCY      ? &stats->latency_ns
           : series == FIRST_STEP ? &stats->first_step_ns
                                  : &stats->step_ns;
}

// Each model's samples are freed as they join the whole, which keeps the peak of memory down.
static bool describe_series(tally *sums, int series, sf_error *error) {
    sf_summary *summary = sums->summary;
    size_t total = 0, count = 0;
    for (int32_t i = 0; i < summary->run.model_count; i++) total += sums->samples[i][series].count;
    double *all = malloc((total + 1) * sizeof *all);
    if (!all) return sf_no_memory(error);
    for (int32_t i = 0; i < summary->run.model_count; i++) {
        sf_samples *own = &sums->samples[i][series];
        *distribution(&summary->models[i], series) = sf_distribution_of(own->values, own->count);
        if (own->count) memcpy(all + count, own->values, own->count * sizeof *all);
        count += own->count;
        free(own->values);
        *own = (sf_samples){0};
    }
    *distribution(&summary->all, series) = sf_distribution_of(all, count);
    free(all);
    return true;
}

static double ratio(double amount, double base) {
    return base > 0 ? amount / base : NAN;
}

static void conclude(sf_job_stats *stats, int64_t span_ns, double sm_span_ns) {
    double done = (double)stats->done;
    stats->throughput = ratio(done * 1e9, (double)span_ns);
    if (stats->tokens.applies)
        stats->tokens.tokens_per_s =
            ratio((double)stats->tokens.totals.output_tokens * 1e9, (double)span_ns);
    stats->slowdown = ratio(stats->latency_ns.mean * done, stats->slowdown);
    stats->mean_batch = ratio((double)stats->batched, stats->mean_batch);
    stats->gpu_busy = ratio(stats->gpu_busy, sm_span_ns);
    stats->mean_wait_ns = ratio(stats->mean_wait_ns, (double)stats->started);
    stats->mean_replica_wait_ns = ratio(stats->mean_replica_wait_ns, (double)stats->started);
}

static bool begin_gpus(tally *sums, sf_error *error) {
    sf_summary *summary = sums->summary;
    sums->gpus = sf_gpus_of(&summary->run);
    if (!sf_is_of_fleet(&summary->run)) return true;
    summary->gpus = calloc((size_t)sums->gpus.count, sizeof *summary->gpus);
    sums->gpu_latencies = calloc((size_t)sums->gpus.count, sizeof *sums->gpu_latencies);
    return (summary->gpus && sums->gpu_latencies) || sf_no_memory(error);
}

static void conclude_gpus(const tally *sums, int64_t span_ns) {
    for (int32_t i = 0; sums->gpu_latencies && i < sums->gpus.count; i++) {
        sf_job_stats *stats = &sums->summary->gpus[i];
        const sf_samples *own = &sums->gpu_latencies[i];
        stats->latency_ns = sf_distribution_of(own->values, own->count);
        conclude(stats, span_ns, fmax((double)span_ns, stats->gpu_busy));
    }
}

static double jains_index(const sf_job_stats *models, int32_t count) {
    double known = 0, sum = 0, squares = 0;
    for (int32_t i = 0; i < count; i++) {
        double slowdown = models[i].slowdown;
        if (isnan(slowdown)) continue;
        known++;
        sum += slowdown;
        squares += slowdown * slowdown;
    }
    return ratio(sum * sum, known * squares);
}

static bool measure(sf_database *database, tally *sums, sf_error *error) {
    sf_summary *summary = sums->summary;
    const sf_stored_run *run = &summary->run;
    begin_tokens(summary);
    if (!begin_gpus(sums, error) ||
        !sf_job_span_read(database, run->id, run->warmup, &sums->overload.span, error) ||
        !sf_jobs_visit(database, run, run->warmup, add_job, sums, error) ||
        !measure_tokens(database, sums, error))
        return false;
    for (int series = 0; series < SERIES; series++)
        if (!describe_series(sums, series, error)) return false;
    int64_t span_ns = sums->last_finish_ns - sums->overload.span.first_arrival_ns;
    // Kernels of different shapes can share an SM, so their estimates may add up to more than all.
    double sm_span_ns = summary->all.batched
                            ? fmax((double)span_ns * sums->gpus.count, summary->all.gpu_busy)
                            : NAN;
    conclude_gpus(sums, span_ns);
    conclude(&summary->all, span_ns, sm_span_ns);
    if (summary->all.jobs > 0 && summary->all.done == 0) summary->all.throughput = 0;
    for (int32_t i = 0; i < run->model_count; i++)
        conclude(&summary->models[i], span_ns, sm_span_ns);
    summary->fairness = jains_index(summary->models, run->model_count);
    summary->overloaded = !run->closed && sf_is_overloaded(&sums->overload);
    return true;
}

bool sf_summarize(sf_database *database, int64_t run, sf_summary *summary, sf_error *error) {
    *summary = (sf_summary){0};
    if (!sf_stored_run_read(database, run, &summary->run, error)) return false;
    size_t models = (size_t)summary->run.model_count;
    summary->models = calloc(models + 1, sizeof *summary->models);
    tally sums = {.summary = summary, .samples = calloc(models + 1, sizeof *sums.samples)};
    sums.outputs = calloc(models + 1, sizeof *sums.outputs);
    bool ok = summary->models && sums.samples && sums.outputs ? measure(database, &sums, error)
                                                              : sf_no_memory(error);
    for (size_t i = 0; sums.samples && i < models; i++)
        for (int series = 0; series < SERIES; series++) free(sums.samples[i][series].values);
    free(sums.samples);
    free(sums.outputs);
    for (int32_t i = 0; sums.gpu_latencies && i < sums.gpus.count; i++)
        free(sums.gpu_latencies[i].values);
    free(sums.gpu_latencies);
    return ok;
}

const sf_job_stats *sf_summary_model(const sf_summary *summary, const char *name) {
    int32_t index = sf_model_index(&summary->run, name);
    return index == SF_ALL_MODELS ? NULL : &summary->models[index];
}

void sf_summary_free(sf_summary *summary) {
    sf_stored_run_free(&summary->run);
    free(summary->models);
    free(summary->gpus);
    *summary = (sf_summary){0};
}

// `best.c` and `./best.c` are one policy if their sources hash alike. It keeps its first spelling.
static bool unify_policy(const sf_summaries *summaries, sf_stored_run *run, sf_error *error) {
    const char *source = sf_settings_get(&run->inputs, "policy");
    const char *name = sf_skip_folder(run->policy);
    const sf_stored_run *first = run;
    for (size_t i = 0; source && first == run && i < summaries->count; i++) {
        const sf_stored_run *other = &summaries->items[i].run;
        const char *other_source = sf_settings_get(&other->inputs, "policy");
        if (other_source && strcmp(source, other_source) == 0 &&
            strcmp(name, sf_skip_folder(other->policy)) == 0)
            first = other;
    }
    if (strcmp(first->policy, run->policy) == 0) return true;
    char *spelling = strdup(first->policy);
    if (!spelling) return sf_no_memory(error);
    free(run->policy);
    run->policy = spelling;
    return true;
}

bool sf_summaries_add(sf_summaries *summaries, sf_database *database, const int64_t *runs,
                      size_t count, sf_error *error) {
    if (!SF_RESERVE(summaries->items, summaries->capacity, summaries->count + count))
        return sf_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        sf_summary *summary = &summaries->items[summaries->count];
        if (!sf_summarize(database, runs[i], summary, error)) {
            sf_summary_free(summary);
            return false;
        }
        summaries->count++;
        if (!unify_policy(summaries, &summary->run, error)) return false;
    }
    return true;
}

static size_t runs_with_warning(const sf_summary *summaries, size_t count, const char *warning) {
    size_t runs = 0;
    for (size_t i = 0; i < count; i++) {
        const sf_stored_run *run = &summaries[i].run;
        size_t k = 0;
        while (k < run->warning_count && strcmp(run->warnings[k], warning) != 0) k++;
        runs += k < run->warning_count;
    }
    return runs;
}

void sf_summaries_warn(const sf_summaries *summaries, const sf_warnings *warnings) {
    for (size_t i = 0; i < summaries->count; i++) {
        const sf_stored_run *run = &summaries->items[i].run;
        for (size_t k = 0; k < run->warning_count; k++) {
            const char *text = run->warnings[k];
            if (runs_with_warning(summaries->items, i, text) > 0) continue;
            size_t runs = runs_with_warning(summaries->items, summaries->count, text);
            if (runs == 1)
                sf_warn(warnings, "run %lld: %s", (long long)run->id, text);
            else if (runs == summaries->count)
                sf_warn(warnings, "all %zu runs: %s", runs, text);
            else
                sf_warn(warnings, "run %lld and %zu more: %s", (long long)run->id, runs - 1, text);
        }
    }
}

void sf_summaries_free(sf_summaries *summaries) {
    for (size_t i = 0; i < summaries->count; i++) sf_summary_free(&summaries->items[i]);
    free(summaries->items);
    *summaries = (sf_summaries){0};
}

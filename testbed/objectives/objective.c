#include "testbed/objectives/objective.h"

#include "analysis/jobs.h"
#include "base/array.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TAIL_JOBS = 10, LEAST_JOBS = 100, MOST_GAPS = 1000000 };

static bool parse_statistic(const char *text, double *fraction) {
    *fraction = strcasecmp(text, "max") == 0 ? 1 : NAN;
    if (*fraction == 1 || strcasecmp(text, "mean") == 0) return true;
    sf_error ignored;
    double percent;
    if (tolower((unsigned char)text[0]) != 'p' || !isdigit((unsigned char)text[1]) ||
        !sf_parse_real(text + 1, &percent, &ignored))
        return false;
    *fraction = percent / 100;
    return percent > 0 && percent <= 100;
}

static bool parse_measure(const char *text, sf_objective *objective) {
    static const struct {
        const char *prefix;
        sf_series series;
    } names[] = {{"", SF_SERIES_LATENCY},   {"first_step.", SF_SERIES_FIRST_STEP},
                 {"step.", SF_SERIES_STEP}, {"ttft.", SF_SERIES_FIRST_STEP},
                 {"tpot.", SF_SERIES_STEP}, {"itl.", SF_SERIES_GAP}};
    for (size_t i = 0; i < SF_COUNT(names); i++) {
        size_t length = strlen(names[i].prefix);
        objective->series = names[i].series;
        if (strncasecmp(text, names[i].prefix, length) == 0 &&
            parse_statistic(text + length, &objective->fraction))
            return true;
    }
    return false;
}

// A model's name and a percentile may both hold dots.
static bool parse_subject(sf_objective *objective, const char *subject, sf_error *error) {
    if (parse_measure(subject, objective)) return true;
    for (const char *dot = strchr(subject, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (dot == subject || !parse_measure(dot + 1, objective)) continue;
        objective->model = strndup(subject, (size_t)(dot - subject));
        return objective->model || sf_no_memory(error);
    }
    return sf_bad_input(error,
                        "the statistic is mean, max, or a percentile such as p99 or p99.9, "
                        "alone or after MODEL, first_step, step, ttft, tpot or itl and a dot");
}

// `text` is cut up.
static bool parse(sf_objective *objective, char *text, sf_error *error) {
    char *less = strrchr(text, '<');
    if (!less) return sf_bad_input(error, "write STATISTIC<DURATION, in quotes, as in 'p99<5ms'");
    *less = '\0';
    objective->inclusive = less[1] == '=';
    if (!sf_parse_duration(sf_trim(less + 1 + objective->inclusive), &objective->limit_ns, error))
        return false;
    if (objective->limit_ns <= 0) return sf_bad_input(error, "the limit must be above 0");
    return parse_subject(objective, sf_trim(text), error);
}

bool sf_objectives_add(sf_objectives *objectives, const char *text, sf_error *error) {
    if (!SF_RESERVE(objectives->items, objectives->capacity, objectives->count + 1))
        return sf_no_memory(error);
    char *copy = strdup(text);
    if (!copy) return sf_no_memory(error);
    sf_objective objective = {text};
    bool ok = parse(&objective, copy, error) || sf_fail_at(error, "%.200s", text);
    free(copy);
    if (ok) objectives->items[objectives->count++] = objective;
    return ok;
}

void sf_objectives_free(sf_objectives *objectives) {
    for (size_t i = 0; i < objectives->count; i++) free(objectives->items[i].model);
    free(objectives->items);
    *objectives = (sf_objectives){0};
}

static bool has_series(sf_series series, bool has_steps, bool has_tokens) {
    return series == SF_SERIES_LATENCY || has_tokens || (has_steps && series != SF_SERIES_GAP);
}

bool sf_has_series(const sf_stored_run *run, int32_t model, sf_series series) {
    return has_series(series, sf_model_option(run, model, "steps"), sf_is_token_model(run, model));
}

bool sf_refuse_series(const sf_objective *objective, sf_error *error) {
    return sf_bad_input(error, "%.200s: %s", objective->text,
                        objective->series == SF_SERIES_GAP
                            ? "itl applies only to a model with `step_costs`"
                            : "first_step and step apply only to a model with `steps` or "
                              "`step_costs`, as do ttft and tpot");
}

bool sf_objective_share(const sf_objective *objective, const sf_workload *workload, double *share,
                        sf_error *error) {
    sf_suggestion suggestion = {.typed = objective->model};
    bool named = false, found = false;
    *share = 0;
    for (const sf_model *model = workload->models; model < workload->models + workload->model_count;
         model++) {
        if (objective->model) sf_suggest(&suggestion, model->name);
        if (objective->model && strcmp(model->name, objective->model) != 0) continue;
        named = true;
        if (!has_series(objective->series, model->steps.term_count > 0, model->tokens)) continue;
        found = true;
        *share += model->share;
    }
    if (!named)
        return sf_bad_input(error, "%.200s: %s runs no model \"%.200s\"%s", objective->text,
                            workload->path, objective->model,
                            suggestion.text[0] ? suggestion.text : "; write " SF_OBJECTIVE_FORM);
    if (!objective->model && objective->series == SF_SERIES_LATENCY) *share = 1;
    return found || sf_refuse_series(objective, error);
}

bool sf_objectives_check(const sf_objectives *objectives, const sf_workload *workload,
                         sf_error *error) {
    double share;
    for (size_t i = 0; i < objectives->count; i++)
        if (!sf_objective_share(&objectives->items[i], workload, &share, error)) return false;
    return true;
}

double sf_objective_least_jobs(const sf_objective *objective) {
    if (!(objective->fraction < 1)) return LEAST_JOBS;
    return fmax(round(TAIL_JOBS / (1 - objective->fraction)), LEAST_JOBS);
}

bool sf_objective_is_met(const sf_objective *objective, double value_ns) {
    double limit_ns = (double)objective->limit_ns;
    return objective->inclusive ? value_ns <= limit_ns : value_ns < limit_ns;
}

typedef struct reading {
    sf_series series;
    bool *counts; // by model
    sf_samples *values_ns, *arrivals_ns;
    double stride, due; // in gaps: between those that are taken, and until the next
} reading;

// NAN if the job has no such time.
static double time_of(const sf_job_row *job, sf_series series) {
    if (series == SF_SERIES_FIRST_STEP && job->first_step_ns != SF_ABSENT)
        return (double)(job->first_step_ns - job->arrival_ns);
    if (job->outcome != SF_OUTCOME_DONE) return SF_LOST_NS;
    if (series != SF_SERIES_STEP) return (double)(job->finish_ns - job->arrival_ns);
    return job->steps > 1 ? (double)(job->finish_ns - job->first_step_ns) / (double)(job->steps - 1)
                          : NAN;
}

static bool add_time(const reading *r, double ns, int64_t at_ns, sf_error *error) {
    return sf_samples_add(r->values_ns, ns, error) &&
           (!r->arrivals_ns || sf_samples_add(r->arrivals_ns, (double)at_ns, error));
}

static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    const reading *r = context;
    double ns = r->counts[job->model] ? time_of(job, r->series) : NAN;
    return isnan(ns) || add_time(r, ns, job->arrival_ns, error);
}

// With no stride it takes one gap of every step, so as to miss no long one.
static bool add_gaps(void *context, const sf_step_row *step, sf_error *error) {
    reading *r = context;
    double ns = (double)step->gap_ns;
    if (!r->counts[step->model] || step->gaps < 1) return true;
    if (r->stride == 0) return add_time(r, ns, step->finish_ns, error);
    r->due -= (double)step->gaps;
    while (r->due < 0) {
        if (!add_time(r, ns, step->finish_ns, error)) return false;
        r->due += r->stride;
    }
    return true;
}

// A job that is not done counts for as many late gaps as one that is done has on average.
static bool read_gaps(reading *r, bool for_longest, sf_database *database, const sf_summary *run,
                      sf_error *error) {
    double gaps = 0, done = 0, lost = 0;
    for (int32_t i = 0; i < run->run.model_count; i++) {
        if (!r->counts[i]) continue;
        gaps += (double)run->models[i].tokens.gap_ns.count;
        done += (double)run->models[i].done;
        lost += (double)(run->models[i].jobs - run->models[i].done);
    }
    double lost_gaps = lost * fmax(gaps / fmax(done, 1), 1);
    double stride = fmax((gaps + lost_gaps) / MOST_GAPS, 1);
    r->stride = for_longest && stride > 1 ? 0 : stride;
    bool ok = gaps == 0 || sf_token_steps_visit(database, &run->run, add_gaps, r, error);
    for (int64_t i = 0; ok && (double)i < lost_gaps / stride; i++)
        ok = add_time(r, SF_LOST_NS, run->last_outcome_ns, error);
    return ok;
}

bool sf_objective_read(const sf_objective *objective, sf_database *database, const sf_summary *run,
                       sf_samples *values_ns, sf_samples *arrivals_ns, sf_error *error) {
    const sf_stored_run *stored = &run->run;
    reading r = {objective->series, calloc((size_t)stored->model_count + 1, sizeof *r.counts),
                 values_ns, arrivals_ns};
    if (!r.counts) return sf_no_memory(error);
    for (int32_t i = 0; i < stored->model_count; i++)
        r.counts[i] = objective->model ? strcmp(stored->models[i].name, objective->model) == 0
                                       : sf_has_series(stored, i, r.series);
    bool ok = r.series == SF_SERIES_GAP
                  ? read_gaps(&r, objective->fraction == 1, database, run, error)
                  : sf_jobs_visit(database, stored, stored->warmup, add_job, &r, error);
    free(r.counts);
    return ok;
}

// Appends the run's times to `all`.
static bool measure_one(const sf_objective *objective, sf_database *database, const sf_summary *run,
                        sf_samples *all, sf_measurement *measurement, sf_error *error) {
    size_t first = all->count;
    if (!sf_objective_read(objective, database, run, all, NULL, error)) return false;
    size_t count = all->count - first;
    if (count == 0) return true;
    double *scratch = calloc(count, sizeof *scratch);
    if (!scratch) return sf_no_memory(error);
    *measurement = sf_measure_run(objective->fraction, all->values + first, count, scratch);
    free(scratch);
    return true;
}

bool sf_objective_measure(const sf_objective *objective, sf_database *database,
                          const sf_summaries *runs, bool replay, sf_measurement *measurement,
                          sf_error *error) {
    sf_measurement *each = calloc(runs->count, sizeof *each);
    if (!each) return sf_no_memory(error);
    sf_samples all = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < runs->count; i++)
        ok = measure_one(objective, database, &runs->items[i], &all, &each[i], error);
    if (ok) *measurement = sf_measure_runs(objective->fraction, &all, each, runs->count, replay);
    free(all.values);
    free(each);
    return ok;
}

#include "testbed/objectives/measure.h"

#include "base/array.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

// Each side's share of the 5% that a range leaves out.
static const double tail_chance = 0.025;

// These were chosen on single-server queues; bench/verdict_coverage.py scores them.
enum { BATCHES = 10, STRETCHES = 50, LEAST_STRETCH_JOBS = 20 };
static const double tail_samples = 20; // independent ones, that a tail is extended from
static const double settled_samples = 50, backlog_ratio = 2.5, unsettled_factor = 5;

// A run's times, in order of arrival.
typedef struct series {
    double *ns;
    size_t count;
    double least_ns, most_ns; // of the jobs that were done
} series;

static double unbounded_if_lost(double ns) {
    return ns > (double)INT64_MAX ? INFINITY : ns;
}

double sf_statistic(double fraction, double *values_ns, size_t count) {
    return unbounded_if_lost(isnan(fraction) ? gsl_stats_mean(values_ns, 1, count)
                                             : sf_quantile(values_ns, count, fraction));
}

// Over one of `parts` stretches of consecutive jobs: the part of them above `threshold_ns` or, if
// that is NAN, their mean time. A lost job counts as the slowest, so that it does not hide the
// rest.
static double mean_of_part(const series *s, size_t part, size_t parts, double threshold_ns) {
    size_t first = part * s->count / parts, end = (part + 1) * s->count / parts;
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += isnan(threshold_ns) ? fmin(s->ns[i], s->most_ns) : s->ns[i] > threshold_ns;
    return sum / (double)(end - first);
}

// A queue ties each job's time to those before it, so spread is taken between long batches.
static sf_moments batch_means(const series *s, double threshold_ns) {
    size_t batches = (size_t)sf_min((int64_t)s->count, BATCHES);
    sf_moments means = {0};
    for (size_t i = 0; i < batches; i++)
        sf_moments_add(&means, mean_of_part(s, i, batches, threshold_ns));
    return means;
}

// How many independent jobs would fix the mean as well as these do.
static double independent_jobs(const series *s, const sf_moments *batches) {
    sf_moments jobs = {0};
    for (size_t i = 0; i < s->count; i++) sf_moments_add(&jobs, fmin(s->ns[i], s->most_ns));
    double count = (double)s->count, parts = (double)batches->count;
    if (batches->squares == 0) return count;
    return fmin(count, jobs.squares / count / (batches->squares / (parts - 1) / parts));
}

// Whether most of the run was much slower than its quietest stretch. One burst does not do that.
static bool is_mostly_backlog(const series *s) {
    double means_ns[STRETCHES];
    size_t count = (size_t)sf_clamp((int64_t)s->count / LEAST_STRETCH_JOBS, 1, STRETCHES);
    for (size_t i = 0; i < count; i++) means_ns[i] = mean_of_part(s, i, count, NAN);
    return sf_quantile(means_ns, count, 0.5) > backlog_ratio * gsl_stats_min(means_ns, 1, count);
}

// The true mean of an exponential, as waits about are, that gives so few samples a mean below this
// one with the given chance. The quantile is Wilson and Hilferty's, since GSL's exact one fails to
// converge for some numbers of samples, and then aborts.
static double true_mean(double mean, double samples, double chance) {
    double variance = 1 / (9 * fmax(samples, 2));
    return mean / pow(1 - variance + gsl_cdf_ugaussian_Pinv(chance) * sqrt(variance), 3);
}

// A mean of few long waits is more often too low than too high, so its range is skewed.
static void bound_mean(const series *s, const sf_moments *batches, sf_measurement *measured) {
    double margin_ns = sf_moments_estimate(batches).margin;
    double wait_ns = measured->value_ns - s->least_ns;
    measured->low_ns = fmax(measured->value_ns - margin_ns, s->least_ns);
    double samples = pow(gsl_cdf_ugaussian_Qinv(tail_chance) * wait_ns / margin_ns, 2);
    measured->high_ns = s->least_ns + true_mean(wait_ns, samples, tail_chance);
}

// A run with few long queues may have missed the usual longest or met a rare one, so its jobs do
// not bound the percentile. The tail is extended, as an exponential, from a level that enough
// reached.
static void extend_tail(series *s, double fraction, double independent, sf_measurement *measured) {
    double reached = fmin(tail_samples / independent, 0.5);
    if (reached <= 1 - fraction) return;
    double level_ns = sf_quantile(s->ns, s->count, 1 - reached), excess_ns = 0;
    if (level_ns > s->most_ns) return;
    for (size_t i = 0; i < s->count; i++)
        excess_ns += fmax(fmin(s->ns[i], s->most_ns) - level_ns, 0);
    double rise_ns = excess_ns / (reached * (double)s->count) * log(reached / (1 - fraction));
    double samples = reached * independent;
    measured->high_ns =
        fmax(measured->high_ns, level_ns + true_mean(rise_ns, samples, tail_chance));
    // A percentile that lost jobs reach stays unbounded.
    if (isfinite(measured->low_ns))
        measured->low_ns =
            fmin(measured->low_ns, level_ns + true_mean(rise_ns, samples, 1 - tail_chance));
}

// The percentile's rank is uncertain by the batches' spread, and by no less than it would be if
// the jobs were independent.
static void bound_percentile(series *s, double fraction, double independent,
                             sf_measurement *measured) {
    sf_moments above = batch_means(s, measured->value_ns);
    double least_margin =
        gsl_cdf_ugaussian_Qinv(tail_chance) * sqrt(fraction * (1 - fraction) / (double)s->count);
    double margin = fmax(sf_moments_estimate(&above).margin, least_margin);
    measured->low_ns = sf_statistic(fmax(fraction - margin, 0), s->ns, s->count);
    measured->high_ns = sf_statistic(fmin(fraction + margin, 1), s->ns, s->count);
    extend_tail(s, fraction, independent, measured);
}

static void bound(series *s, double fraction, sf_measurement *measured) {
    for (size_t i = 0; i < s->count; i++) {
        s->least_ns = fmin(s->least_ns, s->ns[i]);
        if (s->ns[i] < SF_LOST_NS) s->most_ns = fmax(s->most_ns, s->ns[i]);
    }
    sf_moments batches = batch_means(s, NAN);
    double independent = independent_jobs(s, &batches);
    measured->unsettled = independent < settled_samples && is_mostly_backlog(s);
    if (!isnan(fraction))
        bound_percentile(s, fraction, independent, measured);
    else if (isfinite(measured->value_ns))
        bound_mean(s, &batches, measured);
    // Near saturation, a short run ends before its queue has reached its usual length.
    if (measured->unsettled) measured->high_ns *= unsettled_factor;
}

sf_measurement sf_measure_run(double fraction, const double *values_ns, size_t count,
                              double *scratch) {
    if (count == 0) return (sf_measurement){0, NAN, NAN, NAN};
    memcpy(scratch, values_ns, count * sizeof *scratch);
    double value_ns = sf_statistic(fraction, scratch, count);
    sf_measurement measured = {(int64_t)count, value_ns, value_ns, value_ns};
    if (fraction == 1) return measured;
    if (count == 1) return (sf_measurement){1, value_ns, 0, INFINITY};
    memcpy(scratch, values_ns, count * sizeof *scratch);
    bound(&(series){scratch, count, INFINITY, 0}, fraction, &measured);
    return measured;
}

// Sectioning, on a log scale since latencies are skewed: a percentile of one short run is biased,
// so the runs give only the spread, and the centre comes from all their jobs.
sf_measurement sf_measure_runs(double fraction, sf_samples *values_ns, const sf_measurement *runs,
                               size_t run_count, bool replay) {
    if (values_ns->count == 0) return (sf_measurement){0, NAN, NAN, NAN};
    double value_ns = sf_statistic(fraction, values_ns->values, values_ns->count);
    double count = 0, unsettled = 0, squares = 0, log_lows = 0, log_highs = 0;
    for (const sf_measurement *run = runs; run < runs + run_count; run++) {
        if (run->jobs == 0) continue;
        count++;
        unsettled += run->unsettled;
        squares +=
            pow(log1p(fmin(run->value_ns, SF_LOST_NS)) - log1p(fmin(value_ns, SF_LOST_NS)), 2);
        log_lows += log(run->low_ns);
        log_highs += log(run->high_ns);
    }
    sf_measurement all = {(int64_t)values_ns->count, value_ns, 0, INFINITY, 2 * unsettled >= count};
    if (count < 2) return all;
    double factor =
        exp(gsl_cdf_tdist_Qinv(tail_chance, count - 1) * sqrt(squares / (count - 1) / count));
    all.low_ns = unbounded_if_lost(fmin(value_ns, SF_LOST_NS) / factor);
    all.high_ns = value_ns * factor;
    if (replay) all.low_ns = fmin(all.low_ns, exp(log_lows / count));
    if (replay || all.unsettled) all.high_ns = fmax(all.high_ns, exp(log_highs / count));
    return all;
}

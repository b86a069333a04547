#include "testbed/objectives/measure.h"
#include "tests/support/test.h"

#include <gsl/gsl_randist.h>
#include <math.h>

enum { JOBS = 3000, RUNS = 200 };

static double times_ns[JOBS], scratch[JOBS];

// Lindley's recursion for an M/M/1 queue that starts empty, with a mean service time of 1.
static void queue_up(gsl_rng *stream, double load) {
    double wait = 0;
    for (int i = 0; i < JOBS; i++) {
        times_ns[i] = wait + gsl_ran_exponential(stream, 1);
        wait = fmax(times_ns[i] - gsl_ran_exponential(stream, 1 / load), 0);
    }
}

// In the long run, its latency is exponential with a mean of 1 / (1 - load).
static double true_figure(double fraction, double load) {
    return (isnan(fraction) ? 1 : -log1p(-fraction)) / (1 - load);
}

// How many of the runs' ranges end below `factor` times the truth.
static int ranges_below(double fraction, double load, double factor) {
    gsl_rng *stream = gsl_rng_alloc(gsl_rng_mt19937);
    int count = 0;
    for (int run = 0; run < RUNS; run++) {
        queue_up(stream, load);
        count += sf_measure_run(fraction, times_ns, JOBS, scratch).high_ns <
                 factor * true_figure(fraction, load);
    }
    gsl_rng_free(stream);
    return count;
}

static void a_range_seldom_ends_below_the_truth_at_any_load(void **state) {
    (void)state;
    const double loads[] = {0.3, 0.7, 0.85, 0.95, 0.98}, fractions[] = {NAN, 0.5, 0.9, 0.99};
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 4; j++)
            assert_in_range(ranges_below(fractions[j], loads[i], 1), 0, RUNS / 10);
}

static void a_range_is_narrow_at_half_load(void **state) {
    (void)state;
    assert_in_range(ranges_below(NAN, 0.5, 1.3), RUNS * 9 / 10, RUNS);
    assert_in_range(ranges_below(0.99, 0.5, 2), RUNS * 9 / 10, RUNS);
}

static void one_burst_neither_unsettles_a_run_nor_widens_its_median(void **state) {
    (void)state;
    for (int i = 0; i < JOBS; i++) times_ns[i] = i >= 1000 && i < 1200 ? i - 999 : 1;
    sf_measurement median = sf_measure_run(0.5, times_ns, JOBS, scratch);
    assert_false(median.unsettled);
    assert_true(median.high_ns == 1);
}

static void a_lost_job_leaves_a_percentile_bounded(void **state) {
    (void)state;
    gsl_rng *stream = gsl_rng_alloc(gsl_rng_mt19937);
    queue_up(stream, 0.9);
    gsl_rng_free(stream);
    double before_ns = sf_measure_run(0.6, times_ns, JOBS, scratch).high_ns;
    times_ns[JOBS / 2] = SF_LOST_NS;
    assert_float_equal(sf_measure_run(0.6, times_ns, JOBS, scratch).high_ns, before_ns,
                       before_ns / 10);
    assert_true(isinf(sf_measure_run(NAN, times_ns, JOBS, scratch).low_ns));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_seldom_ends_below_the_truth_at_any_load),
        cmocka_unit_test(a_range_is_narrow_at_half_load),
        cmocka_unit_test(one_burst_neither_unsettles_a_run_nor_widens_its_median),
        cmocka_unit_test(a_lost_job_leaves_a_percentile_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

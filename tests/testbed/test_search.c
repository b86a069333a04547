#include "testbed/objectives/search.h"
#include "tests/support/test.h"

#include <math.h>

// An M/M/1 queue that serves `service` jobs a second, measured to within a factor of `blur`.
typedef struct queue {
    double service, limit_s, blur;
} queue;

static sf_probe probe_of(queue q, double rate, double noise) {
    double excess = rate < q.service ? noise / (q.service - rate) / q.limit_s : INFINITY;
    sf_standing standing = excess * q.blur < 1 ? SF_SURELY_MET
                           : excess < 1        ? SF_LIKELY_MET
                           : excess < q.blur   ? SF_LIKELY_MISSED
                                               : SF_SURELY_MISSED;
    return (sf_probe){rate, rate / q.service, fmin(rate, q.service), standing, excess, "mean"};
}

// With a seed, each measurement is off by up to a fifth.
static sf_capacity search(queue q, double first_rate, uint64_t *seed, size_t most_probes) {
    sf_search state = {first_rate};
    for (double rate; (rate = sf_search_next(&state)) > 0;) {
        for (size_t i = 0; i < state.count; i++) require(state.probes[i].rate != rate);
        require(state.count < most_probes);
        double noise = seed ? (double)random_between(seed, 80, 120) / 100 : 1;
        sf_error error;
        require_ok(sf_search_add(&state, probe_of(q, rate, noise), &error), error);
    }
    sf_capacity found = sf_search_result(&state);
    free(state.probes);
    return found;
}

static void it_finds_the_capacity_of_a_known_queue_from_any_start(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        double service = (double)random_between(&seed, 1, 100000);
        queue q = {service, (double)random_between(&seed, 2, 50) / service, 1.1};
        sf_capacity found = search(q, (double)random_between(&seed, 1, 100000), NULL, 35);
        double exact = service - 1 / q.limit_s;
        assert_true(found.rate <= exact && exact <= found.rate * 1.0201);
        assert_true(found.low <= service - q.blur / q.limit_s && found.low > 0.8 * exact);
        assert_true(found.high >= service - 1 / (q.blur * q.limit_s) && found.high < 1.2 * exact);
    }
}

static void noise_neither_prolongs_it_nor_turns_the_interval_over(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 1000; i++) {
        sf_capacity found = search((queue){1000, 0.003, 1.1}, 500, &seed, 25);
        assert_true(found.low <= found.rate && found.rate < found.high);
    }
}

static void it_gives_up_soon_on_a_limit_below_the_service_time(void **state) {
    (void)state;
    sf_capacity found = search((queue){1000, 0.0005, 1.1}, 800, NULL, 6);
    assert_true(found.rate == 0);
    assert_string_equal(found.limited_by, "mean");
}

static void it_persists_with_a_limit_just_above_the_service_time(void **state) {
    (void)state;
    sf_capacity found = search((queue){1000, 1 / 990.0, 1.001}, 800, NULL, 25);
    assert_true(found.rate > 9.7 && found.rate <= 10);
}

// Short runs meet a loose objective at up to 1,500 jobs/s, and end a little after their arrivals.
static void it_gives_no_rate_above_the_throughput_that_it_has_seen(void **state) {
    (void)state;
    for (int first_rate = 1; first_rate < 100000; first_rate *= 3) {
        sf_search search = {first_rate};
        for (double rate; (rate = sf_search_next(&search)) > 0;) {
            require(search.count < 30);
            sf_probe probe = {rate,
                              rate / 1000,
                              fmin(0.9 * rate, 1000),
                              rate < 1500 ? SF_SURELY_MET : SF_SURELY_MISSED,
                              rate / 1500,
                              "mean"};
            sf_error error;
            require_ok(sf_search_add(&search, probe, &error), error);
        }
        sf_capacity found = sf_search_result(&search);
        assert_true(found.rate >= 980 && found.rate <= 1000 && found.high < 1070);
        assert_string_equal(found.limited_by, "overload");
        free(search.probes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_capacity_of_a_known_queue_from_any_start),
        cmocka_unit_test(noise_neither_prolongs_it_nor_turns_the_interval_over),
        cmocka_unit_test(it_gives_up_soon_on_a_limit_below_the_service_time),
        cmocka_unit_test(it_gives_no_rate_above_the_throughput_that_it_has_seen),
        cmocka_unit_test(it_persists_with_a_limit_just_above_the_service_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

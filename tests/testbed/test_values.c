#include "testbed/sweep/values.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

static void assert_values(const char *text, bool whole, const char *expected) {
    sf_values values = {0};
    sf_error error;
    require_ok(sf_values_parse(&values, text, whole, &error), error);
    char joined[512] = "";
    for (size_t i = 0; i < values.count; i++) {
        size_t used = strlen(joined);
        snprintf(joined + used, sizeof joined - used, "%s%s", i ? "|" : "", values.items[i]);
    }
    assert_string_equal(joined, expected);
    sf_values_free(&values);
}

static void assert_refused(const char *text, const char *cause) {
    sf_values values = {0};
    sf_error error;
    assert_false(sf_values_parse(&values, text, false, &error));
    assert_int_equal(error.kind, SF_ERROR_INPUT);
    assert_contains(error.message, cause);
    sf_values_free(&values);
}

static void lists_keep_their_order_and_drop_repeats(void **state) {
    (void)state;
    assert_values("3, 1,inf,3", false, "3|1|inf");
    assert_values("../a.csv,b..csv", false, "../a.csv|b..csv");
    assert_values("prefill\\, decode*4,decode", false, "prefill, decode*4|decode");
}

static void ranges_include_both_ends(void **state) {
    (void)state;
    assert_values("1..4", false, "1|2|3|4");
    assert_values("2..-1", false, "2|1|0|-1");
    assert_values("500..1700:500", false, "500|1000|1500");
    assert_values("-0.3..0.3:0.1", false, "-0.3|-0.2|-0.1|0|0.1|0.2|0.3");
    assert_values("1..2:lin5", false, "1|1.25|1.5|1.75|2");
    assert_values("0,1..16:x4,all", false, "0|1|4|16|all");
}

static void log_ranges_have_a_constant_ratio(void **state) {
    (void)state;
    assert_values("0.01..1e5:log8", false, "0.01|0.1|1|10|100|1000|10000|100000");
    assert_values("1..100:log5", false, "1|3.162|10|31.62|100");
    assert_values("1..4:log7", true, "1|2|3|4");
}

static void ranges_keep_their_unit(void **state) {
    (void)state;
    assert_values("250us..2ms:x2", false, "250us|500us|1ms|2ms");
    assert_values("0..1ms:500us", false, "0|500us|1ms");
    assert_values("1KiB..4KiB:x2", false, "1024|2048|4096");
}

static void bad_ranges_name_their_fault(void **state) {
    (void)state;
    assert_refused("1,,2", "empty");
    assert_refused("1..inf", "finite");
    assert_refused("1..5:0", "does not lead");
    assert_refused("5..1:1", "does not lead");
    assert_refused("1..8:x1", "does not lead");
    assert_refused("0..8:log4", "above 0");
    assert_refused("1..8:log1", "2 or more");
    assert_refused("1..5ms:x2", "both ends a unit");
    assert_refused("1us..5us", "add a step");
    assert_refused("1us..5us:1", "unit of the ends");
    assert_refused("1..1e9", "the most is");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_keep_their_order_and_drop_repeats),
        cmocka_unit_test(ranges_include_both_ends),
        cmocka_unit_test(log_ranges_have_a_constant_ratio),
        cmocka_unit_test(ranges_keep_their_unit),
        cmocka_unit_test(bad_ranges_name_their_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

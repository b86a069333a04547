#include "tests/support/test.h"

#include "base/array.h"
#include "base/units.h"

#include <string.h>

static void decimals_keep_every_digit(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int scale;
        int64_t value;
    } cases[] = {
        {"1712195495505582.988", 3, 1712195495505582988},
        {"2.5", 3, 2500},
        {".5", 0, 1},
        {"5.", 1, 50},
        {"0.0004", 3, 0},
        {"0.0005", 3, 1},
        {"-1.5e3", 0, -1500},
        {"15E-1", 1, 15},
        {"9e-2", 0, 0},
        {"0e999999999999", 0, 0},
        {"9223372036854775807", 0, INT64_MAX},
        {"-9223372036854775808", 0, INT64_MIN},
        {"-2.5", 0, -3},
    };
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        int64_t value = 0;
        require(sf_parse_scaled(cases[i].text, strlen(cases[i].text), cases[i].scale, &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void malformed_and_overflowing_numbers_are_refused(void **state) {
    (void)state;
    static const char *const texts[] = {"",      ".",   "-",     "1e",
                                        "1,5",   "1 ",  "0x1",   "1e19",
                                        "1.2.3", "2.5", "3.000", "9223372036854775808"};
    for (size_t i = 0; i < SF_COUNT(texts); i++) {
        int64_t value;
        sf_error error;
        assert_false(sf_parse_integer(texts[i], &value, &error));
    }
}

static void an_unsigned_64_bit_number_is_told_the_range(void **state) {
    (void)state;
    sf_error error;
    assert_false(sf_parse_integer("18446744073709551615", &(int64_t){0}, &error));
    assert_contains(error.message, "to 2^63 - 1");
}

static void quantities_take_their_units(void **state) {
    (void)state;
    int64_t value;
    sf_error error;
    require_ok(sf_parse_duration("1.5 \u00b5s", &value, &error), error);
    assert_int_equal(value, 1500);
    require_ok(sf_parse_duration("7d", &value, &error), error);
    assert_int_equal(value, 604800 * SF_SECOND);
    require_ok(sf_parse_bytes("1.5KiB", &value, &error), error);
    assert_int_equal(value, 1536);
    assert_false(sf_parse_duration("150", &value, &error));
    assert_false(sf_parse_duration("999999d", &value, &error));
}

static void duration_text_reads_back_exactly(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        int64_t ns = random_between(&seed, 0, 5000), parsed;
        for (int64_t zeros = random_between(&seed, 0, 12); zeros > 0; zeros--) ns *= 10;
        sf_error error;
        require_ok(sf_parse_duration(sf_duration_text(ns).text, &parsed, &error), error);
        assert_int_equal(parsed, ns);
    }
    assert_string_equal(sf_rough_duration(1250000).text, "1.25 ms");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_keep_every_digit),
        cmocka_unit_test(malformed_and_overflowing_numbers_are_refused),
        cmocka_unit_test(an_unsigned_64_bit_number_is_told_the_range),
        cmocka_unit_test(quantities_take_their_units),
        cmocka_unit_test(duration_text_reads_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

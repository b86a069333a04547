#include "tests/support/test.h"

#include "base/settings.h"
#include "base/units.h"

static void a_long_list_keeps_its_order_through_puts_and_removals(void **state) {
    (void)state;
    enum { COUNT = 300, REMOVED = 100 };
    sf_settings settings = {0};
    sf_error error;
    for (int i = 0; i < 2 * COUNT; i++)
        require_ok(
            sf_settings_put(&settings, sf_real_text(i % COUNT).text, sf_real_text(i).text, &error),
            error);
    sf_settings_remove(&settings, REMOVED);
    assert_int_equal(settings.count, COUNT - 1);
    assert_null(sf_settings_get(&settings, sf_real_text(REMOVED).text));
    for (int i = 0; i < COUNT; i++) {
        if (i == REMOVED) continue;
        sf_short_text key = sf_real_text(i), latest = sf_real_text(i + COUNT);
        assert_int_equal(sf_settings_place(&settings, key.text), i - (i > REMOVED));
        assert_string_equal(sf_settings_get(&settings, key.text), latest.text);
    }
    sf_settings_free(&settings);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_list_keeps_its_order_through_puts_and_removals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

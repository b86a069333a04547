#include "tests/support/test.h"

#include "base/ini.h"
#include "base/text.h"

#include <string.h>

// Appends "LINE|SECTION|KEY|VALUE\n" to a string.
static bool list_entry(void *context, const sf_ini_entry *entry, sf_error *error) {
    if (entry->key && strcmp(entry->key, "bad") == 0) return sf_bad_input(error, "refused");
    char **list = context, *old = *list;
    *list = sf_format("%s%d|%s|%s|%s\n", old ? old : "", entry->line, entry->section,
                      entry->key ? entry->key : "-", entry->key ? entry->value : "-");
    free(old);
    return true;
}

static void expect_entries(const char *text, const char *expected) {
    char *list = NULL;
    sf_error error;
    require_ok(sf_ini_read(scratch_file("a.ini", text), list_entry, &list, &error), error);
    assert_string_equal(list, expected);
    free(list);
}

static void expect_error(const char *text, const char *part) {
    char *list = NULL;
    sf_error error;
    assert_false(sf_ini_read(scratch_file("a.ini", text), list_entry, &list, &error));
    assert_contains(error.message, part);
    free(list);
}

static void files_read_alike_however_they_are_typed_and_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        "[a]\nx = 1\ny = m:f\n\n[b]",
        "\xef\xbb\xbf[a]\r\nx=1\r\ny=m:f\r\n\r\n[b]\r\n",
        "[a]\rx = 1\ry = m:f\r\r[b]\r",
        "  [ a ] ; one\n\tx = 1 # two\n    y: m:f\t; three\n  # four\n[b]# five\n",
        "[a]\nx\xc2\xa0=\xc2\xa0'1'\ny = \"m:f\"\n;\n[b]\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        expect_entries(texts[i], "1|a|-|-\n2|a|x|1\n3|a|y|m:f\n5|b|-|-\n");
}

static void quotes_keep_a_comment_character_in_a_value(void **state) {
    (void)state;
    expect_entries("x = \"run #1 ; a\" ; b\n", "1||x|run #1 ; a\n");
}

static void a_comment_starts_only_after_a_space(void **state) {
    (void)state;
    expect_entries("a = x;y#z\nb =;c\nc = ;d\nd#e = 'f' g ; h\n",
                   "1||a|x;y#z\n2||b|;c\n3||c|\n4||d#e|'f' g\n");
    expect_error("[a]\nx ; y = 1\n", "a.ini:2: \"x ; y = 1\" is not KEY = VALUE");
}

static void files_with_byte_order_marks_can_be_joined(void **state) {
    (void)state;
    expect_entries("\xef\xbb\xbf[a]\n\xef\xbb\xbfx = 1\n\xef\xbb\xbf[b]\n",
                   "1|a|-|-\n2|a|x|1\n3|b|-|-\n");
}

static void long_names_and_lines_are_kept_whole(void **state) {
    (void)state;
    char *text = sf_format("[%0300d]\nx = %02000000d\n", 1, 2);
    char *expected = sf_format("1|%0300d|-|-\n2|%0300d|x|%02000000d\n", 1, 1, 2);
    expect_entries(text, expected);
    free(text);
    free(expected);
}

static void errors_give_the_file_and_line(void **state) {
    (void)state;
    expect_error("[a]\nx = 1\n  more\n", "a.ini:3: \"more\" is not KEY = VALUE");
    expect_error("\n[a\n", "a.ini:2: \"[a\" lacks its closing ]");
    expect_error("[a] x = 1\n", "a.ini:1: \"x = 1\" follows");
    expect_error("= 1\n", "a.ini:1: ");
    expect_error("[a]\r\n\r\nbad = 1\r\n", "a.ini:3: refused");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_read_alike_however_they_are_typed_and_saved),
        cmocka_unit_test(quotes_keep_a_comment_character_in_a_value),
        cmocka_unit_test(a_comment_starts_only_after_a_space),
        cmocka_unit_test(files_with_byte_order_marks_can_be_joined),
        cmocka_unit_test(long_names_and_lines_are_kept_whole),
        cmocka_unit_test(errors_give_the_file_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

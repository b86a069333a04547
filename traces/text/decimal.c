#include "traces/text/decimal.h"

#include "base/text.h"
#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum { LONGEST_NUMBER = 400 };

static char other_mark(char mark) {
    return mark == '.' ? ',' : '.';
}

// Like 1.234 or -12,345.
static bool reads_two_ways(const char *text) {
    text += *text == '-' || *text == '+';
    size_t lead = strspn(text, DIGITS);
    return lead >= 1 && lead <= 3 && *text != '0' && strlen(text) == lead + 4 &&
           strchr(".,", text[lead]) && strspn(text + lead + 1, DIGITS) == 3;
}

// The decimal mark that a number shows, by having it or by grouping with the other; else 0.
static char shown_mark(const char *text) {
    const char *point = strrchr(text, '.'), *comma = strrchr(text, ',');
    if (!point && !comma) return 0;
    const char *last = !comma || (point && point > comma) ? point : comma;
    if (strchr(text, *last) == last) return *last;
    return other_mark(*last);
}

static size_t separator_at(const char *at, char mark) {
    static const char *const spaces[] = {" ", "'", "\xa0", "\u00a0", "\u202f", "\u2009", "\u2019"};
    if (*at == other_mark(mark)) return 1;
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
        if (strncmp(at, spaces[i], strlen(spaces[i])) == 0) return strlen(spaces[i]);
    return 0;
}

// Rewrites the number with a decimal point and no groups.
static void make_plain(const char *text, char mark, char *plain) {
    if (*text == '-' || *text == '+') *plain++ = *text++;
    size_t digits = strspn(text, DIGITS);
    bool may_group = digits >= 1 && digits <= 3;
    for (;;) {
        plain = mempcpy(plain, text, digits);
        text += digits;
        size_t separator = may_group && *text && *text != mark ? separator_at(text, mark) : 0;
        if (separator == 0 || strspn(text + separator, DIGITS) != 3) break;
        text += separator;
        digits = 3;
    }
    memcpy(plain, text, strlen(text) + 1);
    if (*plain == mark) *plain = '.';
}

static bool ambiguous(sf_decimal_style *style, const char *text, sf_error *error) {
    style->is_ambiguous = true;
    return sf_bad_input(error,
                        "\"%s\" is ambiguous, since its mark may be a decimal one or separate "
                        "thousands; save the file with decimal points and no thousands separators",
                        text);
}

static bool note_mark(sf_decimal_style *style, const char *text, char mark, sf_error *error) {
    if ((style->is_ambiguous = style->mark && style->mark != mark))
        return sf_bad_input(error,
                            "\"%s\" mixes decimal points and commas with the rows above it; "
                            "use one kind throughout",
                            text);
    if (style->doubt_mark && style->doubt_mark != mark)
        return ambiguous(style, style->doubt, error);
    style->mark = mark;
    return true;
}

static bool choose_mark(sf_decimal_style *style, const char *text, char *mark, sf_error *error) {
    *mark = shown_mark(text);
    if (!*mark || !strpbrk(text, DIGITS)) {
        *mark = '.';
    } else if (!reads_two_ways(text)) {
        return note_mark(style, text, *mark, error);
    } else if (style->mark) {
        *mark = style->mark;
    } else if (!style->doubt_mark) {
        style->doubt_mark = *mark;
        style->doubt_line = style->line;
        snprintf(style->doubt, sizeof style->doubt, "%s", text);
    } else if (style->doubt_mark != *mark) {
        return ambiguous(style, text, error);
    }
    return true;
}

static bool parse(const char *text, char mark, int scale, int64_t *value, double *real,
                  sf_error *error) {
    if (!*text) return sf_bad_input(error, "the field is empty, and needs a number");
    char plain[LONGEST_NUMBER + 1] = "";
    if (strlen(text) <= LONGEST_NUMBER) make_plain(text, mark, plain);
    if (real) *real = strtod(plain, NULL);
    if (sf_parse_scaled(plain, strlen(plain), scale, value)) return true;
    return sf_bad_input(error, "\"%.200s\" is not a number, or is too large", text);
}

// Most numbers of a long file are digits alone, or with a point where that is known to be the mark.
static bool parse_simple(const char *text, bool may_have_point, int scale, int64_t *value) {
    const char *end = text;
    while ((*end >= '0' && *end <= '9') || (*end == '.' && may_have_point)) end++;
    return !*end && sf_parse_scaled(text, (size_t)(end - text), scale, value);
}

bool sf_decimal_read(sf_decimal_style *style, const char *text, int scale, int64_t *value,
                     sf_error *error) {
    if (parse_simple(text, style->mark == '.' && scale > 0, scale, value)) return true;
    char mark;
    if (!choose_mark(style, text, &mark, error)) return false;
    // Nobody means thousandths of a nanosecond or byte.
    if (scale == 0 && reads_two_ways(text) && strchr(text, mark) && !sf_ends_with(text, "000"))
        return ambiguous(style, text, error);
    return parse(text, mark, scale, value, NULL, error);
}

bool sf_decimal_read_whole(sf_decimal_style *style, const char *text, int64_t *value,
                           sf_error *error) {
    if (parse_simple(text, false, 0, value)) return true;
    char mark = shown_mark(text);
    // A count with an unusual mark before its last three digits is grouped, unless they are zeros.
    bool is_grouped = reads_two_ways(text) && mark != style->usual_mark && !style->mark &&
                      !sf_ends_with(text, "000");
    if ((is_grouped && !note_mark(style, text, other_mark(mark), error)) ||
        !choose_mark(style, text, &mark, error))
        return false;
    double real;
    if (!parse(text, mark, 0, value, &real, error)) return false;
    return real == (double)*value || sf_bad_input(error, "\"%s\" is not a whole number", text);
}

bool sf_decimal_settle(sf_decimal_style *style, sf_error *error) {
    return style->mark || !style->doubt_mark || style->doubt_mark == style->usual_mark ||
           ambiguous(style, style->doubt, error);
}

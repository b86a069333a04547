#include "base/units.h"

#include "base/array.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

// One unit is `factor` times ten to the `scale` of the base unit.
typedef struct unit {
    const char *name;
    int scale;
    int64_t factor;
} unit;

static const unit time_units[] = {
    {"ns", 0, 1},    {"us", 3, 1},   {"\u00b5s", 3, 1}, {"\u03bcs", 3, 1},
    {"\xb5s", 3, 1}, {"ms", 6, 1},   {"s", 9, 1},       {"sec", 9, 1},
    {"min", 9, 60},  {"h", 9, 3600}, {"d", 9, 86400},   {0},
};

static const unit byte_units[] = {
    {"", 0, 1},          {"B", 0, 1},         {"kB", 3, 1},        {"MB", 6, 1}, {"GB", 9, 1},
    {"KiB", 0, 1 << 10}, {"MiB", 0, 1 << 20}, {"GiB", 0, 1 << 30}, {0},
};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && is_digit(*at)) at++;
    return at;
}

static const char *skip_sign(const char *at, const char *end, bool *negative) {
    *negative = at < end && *at == '-';
    return at + (at < end && (*at == '-' || *at == '+'));
}

// Reads what follows a number's digits: nothing, or an exponent.
static bool parse_exponent(const char *at, const char *end, int64_t *exponent) {
    *exponent = 0;
    if (at == end) return true;
    if (*at != 'e' && *at != 'E') return false;
    bool negative;
    at = skip_sign(at + 1, end, &negative);
    if (at == end || skip_digits(at, end) != end) return false;
    for (; at < end; at++) *exponent = sf_min(*exponent * 10 + (*at - '0'), INT32_MAX);
    if (negative) *exponent = -*exponent;
    return true;
}

bool sf_parse_scaled(const char *text, size_t length, int scale, int64_t *value) {
    const char *end = text + length;
    bool negative;
    const char *first = skip_sign(text, end, &negative);
    const char *point = skip_digits(first, end);
    bool has_point = point < end && *point == '.';
    const char *last = has_point ? skip_digits(point + 1, end) : point;
    int64_t exponent;
    if (last - first == has_point || !parse_exponent(last, end, &exponent)) return false;

    // The digits are summed with their sign, since the least value has no opposite.
    int64_t whole_digits = (point - first) + exponent + scale, sum = 0, sign = negative ? -1 : 1;
    const char *at = first;
    for (; whole_digits > 0 && (at < last || sum != 0); whole_digits--) {
        if (at == point && has_point) at++;
        int digit = at < last ? *at++ - '0' : 0;
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, sign * digit, &sum))
            return false;
    }
    if (at == point && has_point) at++;
    bool round_up = whole_digits == 0 && at < last && *at >= '5';
    if (__builtin_add_overflow(sum, sign * round_up, &sum)) return false;
    *value = sum;
    return true;
}

static bool not_a(const char *what, const char *text, sf_error *error) {
    return sf_bad_input(error, "\"%.200s\" is not %s%s", text, what,
                        strchr(text, ',') ? "; write a decimal point, and no thousands separators"
                                          : "");
}

bool sf_parse_integer(const char *text, int64_t *value, sf_error *error) {
    if (!sf_parse_scaled(text, strlen(text), 0, value))
        return not_a("a whole number from -2^63 to 2^63 - 1", text, error);
    // 3.000 is three thousand in much of the world.
    const char *point = strchr(text, '.');
    if (point && strlen(point) == 4 && strspn(point + 1, "0123456789") == 3)
        return sf_bad_input(error, "\"%s\" is ambiguous; write a whole number with no separators",
                            text);
    if (strpbrk(text, ".eE") && strtod(text, NULL) != (double)*value)
        return not_a("a whole number", text, error);
    return true;
}

bool sf_parse_real(const char *text, double *value, sf_error *error) {
    char *end;
    *value = strtod(text, &end);
    if (end == text || *end || isnan(*value) || strpbrk(text, "xX"))
        return not_a("a number", text, error);
    return true;
}

static bool parse_quantity(const char *text, const unit *units, int64_t *value) {
    size_t length = strspn(text, "+-0123456789.eE");
    const char *name = text + length;
    while (isspace((unsigned char)*name)) name++;
    for (; units->name; units++) {
        if (strcasecmp(name, units->name) != 0) continue;
        if (!sf_parse_scaled(text, length, units->scale, value)) return false;
        if (units->factor == 1) return true;
        long double exact = strtold(text, NULL) * powl(10, units->scale) * units->factor;
        if (fabsl(exact) >= 0x1p63L) return false;
        *value = llroundl(exact);
        return true;
    }
    return false;
}

bool sf_parse_duration(const char *text, int64_t *ns, sf_error *error) {
    *ns = 0;
    return strcmp(text, "0") == 0 || parse_quantity(text, time_units, ns) ||
           not_a("a duration such as 150us (units: ns, us, ms, s, min, h, d)", text, error);
}

static bool parse_bound(const char *text, size_t length, int64_t *ns, sf_error *error) {
    while (length > 0 && isspace((unsigned char)text[length - 1])) length--;
    char *copy = strndup(text, length);
    if (!copy) return sf_no_memory(error);
    const char *bound = copy + strspn(copy, " \t");
    bool ok = !*bound || sf_parse_duration(bound, ns, error);
    free(copy);
    return ok;
}

bool sf_parse_window(const char *text, int64_t *from_ns, int64_t *until_ns, sf_error *error) {
    const char *dots = strstr(text, "..");
    if (!dots)
        return sf_bad_input(error, "\"%.200s\" is not FROM..UNTIL, such as 10s..20s or ..20s",
                            text);
    if (!parse_bound(text, (size_t)(dots - text), from_ns, error) ||
        !parse_bound(dots + 2, strlen(dots + 2), until_ns, error))
        return false;
    return (*from_ns >= 0 && *from_ns < *until_ns) ||
           sf_bad_input(error, "%.200s must start at 0 or later, and before it ends", text);
}

bool sf_parse_bytes(const char *text, int64_t *bytes, sf_error *error) {
    if (!text[strspn(text, "+-0123456789.")]) return sf_parse_integer(text, bytes, error);
    return parse_quantity(text, byte_units, bytes) ||
           not_a("a size such as 4096 or 48KiB", text, error);
}

sf_short_text sf_duration_text(int64_t ns) {
    static const char *const names[] = {"ns", "us", "ms", "s"};
    size_t name = 0;
    for (; ns != 0 && ns % 1000 == 0 && name + 1 < SF_COUNT(names); name++) ns /= 1000;
    sf_short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", ns, ns ? names[name] : "");
    return out;
}

sf_short_text sf_real_text(double value) {
    sf_short_text out;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (strtod(out.text, NULL) == value) break;
    }
    return out;
}

static sf_short_text rough(double value, const char *const *names, const double *steps) {
    for (; *steps != 0 && fabs(value) >= *steps * 0.9995; steps++, names++) value /= *steps;
    sf_short_text out;
    snprintf(out.text, sizeof out.text, fabs(value) < 999.5 ? "%.3g %s" : "%.0f %s", value, *names);
    return out;
}

sf_short_text sf_rough_duration(int64_t ns) {
    return rough((double)ns, (const char *const[]){"ns", "us", "ms", "s", "min", "h", "d"},
                 (const double[]){1000, 1000, 1000, 60, 60, 24, 0});
}

sf_short_text sf_rough_bytes(double bytes) {
    return rough(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB"},
                 (const double[]){1000, 1000, 1000, 1000, 0});
}

int64_t sf_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SF_SECOND + now.tv_nsec;
}

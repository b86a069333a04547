#include "testbed/sweep/values.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 10000 };

// From here on, the 15 digits that a range keeps are too few for whole numbers.
#define LEAST_INEXACT 1e14

typedef enum unit { NUMBER, DURATION, SIZE } unit;

typedef struct quantity {
    double amount;
    unit unit;
} quantity;

// Value i is from + i * step, or from * step^i.
typedef struct range {
    quantity from, to;
    bool geometric;
    double step, count;
    int digits; // significant ones, to which the values are rounded
} range;

static bool add(sf_values *values, const char *value, sf_error *error) {
    uint32_t id;
    if (!sf_id_pool_add(&values->seen, value, strlen(value), &id, error)) return false;
    if (id < values->count) return true;
    char *copy = strdup(value);
    if (!copy || !SF_RESERVE(values->items, values->capacity, values->count + 1)) {
        free(copy);
        return sf_no_memory(error);
    }
    values->items[values->count++] = copy;
    return true;
}

static bool parse_quantity(const char *text, quantity *out) {
    sf_error ignored;
    int64_t whole;
    out->unit = NUMBER;
    if (sf_parse_real(text, &out->amount, &ignored)) return true;
    if (sf_parse_duration(text, &whole, &ignored))
        *out = (quantity){(double)whole, DURATION};
    else if (sf_parse_bytes(text, &whole, &ignored))
        *out = (quantity){(double)whole, SIZE};
    return out->unit != NUMBER;
}

static bool parse_count(range *span, const char *text, sf_error *error) {
    int64_t count;
    if (!sf_parse_integer(text, &count, error) || count < 2)
        return sf_bad_input(error, "lin and log take a count of 2 or more, as in log24");
    double from = span->from.amount, to = span->to.amount, gaps = (double)(count - 1);
    span->count = (double)count;
    span->step = span->geometric ? pow(to / from, 1 / gaps) : (to - from) / gaps;
    // Few digits make short labels, but neighbours must still differ.
    double least_change =
        span->geometric ? span->step - 1 : span->step / fmax(fabs(from), fabs(to));
    span->digits = (int)fmin(fmax(ceil(-log10(fabs(least_change))) + 2, 4), span->digits);
    return true;
}

static bool parse_step(range *span, const char *text, sf_error *error) {
    quantity step;
    if (!parse_quantity(text, &step) || step.unit != (span->geometric ? NUMBER : span->from.unit))
        return sf_bad_input(error, "after the colon comes a step in the unit of the ends, a factor "
                                   "such as x2, or a count such as lin10 or log10");
    double from = span->from.amount, to = span->to.amount;
    double steps = span->geometric ? log(to / from) / log(step.amount) : (to - from) / step.amount;
    if (!isfinite(steps) || !isfinite(step.amount) || steps < 0)
        return sf_bad_input(error, "its step does not lead from the first end to the second");
    span->step = step.amount;
    span->count = floor(steps + 1e-9) + 1;
    return true;
}

// `spacing` is what follows the colon, or NULL.
static bool parse_spacing(range *span, const char *spacing, sf_error *error) {
    if (!spacing) {
        if (span->from.unit != NUMBER || fmod(span->to.amount - span->from.amount, 1) != 0)
            return sf_bad_input(error,
                                "add a step, a factor or a count: :STEP, :x2, :lin10, :log10");
        spacing = span->to.amount < span->from.amount ? "-1" : "1";
    }
    bool is_log = strncmp(spacing, "log", 3) == 0, is_factor = spacing[0] == 'x';
    span->geometric = is_log || is_factor;
    if (span->geometric && (span->from.amount <= 0 || span->to.amount <= 0))
        return sf_bad_input(error, "on a log scale both ends must be above 0; list 0 beside it");
    if (is_log || strncmp(spacing, "lin", 3) == 0) return parse_count(span, spacing + 3, error);
    return parse_step(span, spacing + is_factor, error);
}

static double amount_at(const range *span, int index) {
    double from = span->from.amount, to = span->to.amount;
    double amount = span->geometric ? from * pow(span->step, index) : from + index * span->step;
    double noise = 1e-9 * fabs(span->geometric ? to : span->step);
    if (index == 0) return from;
    if (fabs(amount - to) < noise) return to;
    if (!span->geometric && fabs(amount) < noise) return 0;
    char text[40];
    snprintf(text, sizeof text, "%.*g", span->digits, amount);
    return strtod(text, NULL);
}

static sf_short_text amount_text(double amount, unit kind, bool whole) {
    if (kind == DURATION) return sf_duration_text(llround(amount));
    return sf_real_text(whole || kind == SIZE ? round(amount) : amount);
}

static bool parse_digits(const char *text, int64_t *value) {
    return !strpbrk(text, ".eE") && sf_parse_integer(text, value, &(sf_error){0});
}

// A double cannot tell large neighbours apart, such as seeds, so these are counted as integers.
static bool add_integers(sf_values *values, int64_t from, int64_t to, int64_t step,
                         sf_error *error) {
    for (int64_t value = from;;) {
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, value);
        if (values->count == MOST_VALUES)
            return sf_bad_input(error, "it has too many values; the most is %d", MOST_VALUES);
        if (!add(values, text, error)) return false;
        if (__builtin_add_overflow(value, step, &value) || (step > 0 ? value > to : value < to))
            return true;
    }
}

// `first` is the text of `from`. `rest` follows the two dots, and is cut up.
static bool add_range(sf_values *values, const char *first, quantity from, char *rest, bool whole,
                      sf_error *error) {
    range span = {.from = from, .digits = 15};
    char *colon = strchr(rest, ':');
    if (colon) *colon = '\0';
    int64_t start, end, step;
    if (parse_digits(first, &start) && parse_digits(sf_trim(rest), &end) &&
        fmax(fabs((double)start), fabs((double)end)) >= LEAST_INEXACT &&
        parse_digits(colon         ? sf_trim(colon + 1)
                     : end < start ? "-1"
                                   : "1",
                     &step) &&
        (end < start ? step < 0 : step > 0))
        return add_integers(values, start, end, step, error);
    if (!parse_quantity(sf_trim(rest), &span.to) || !isfinite(from.amount + span.to.amount))
        return sf_bad_input(error, "a range's ends are finite numbers, durations or sizes");
    if (span.from.amount == 0) span.from.unit = span.to.unit;
    if (span.to.amount != 0 && span.to.unit != span.from.unit)
        return sf_bad_input(error, "give both ends a unit, or neither");
    if (!parse_spacing(&span, colon ? sf_trim(colon + 1) : NULL, error)) return false;
    if (span.count > MOST_VALUES)
        return sf_bad_input(error, "it has %.0f values; the most is %d", span.count, MOST_VALUES);
    for (int i = 0; i < (int)span.count; i++)
        if (!add(values, amount_text(amount_at(&span, i), span.from.unit, whole).text, error))
            return false;
    return true;
}

static bool add_item(sf_values *values, const char *item, bool whole, sf_error *error) {
    if (!*item) return sf_bad_input(error, "a value is empty");
    char *copy = strdup(item);
    if (!copy) return sf_no_memory(error);
    char *dots = strstr(copy, "..");
    if (dots) *dots = '\0';
    // A path may have two dots too, but not after a number.
    quantity from;
    bool ok = dots && parse_quantity(sf_trim(copy), &from)
                  ? add_range(values, sf_trim(copy), from, dots + 2, whole, error) ||
                        sf_fail_at(error, "%s", item)
                  : add(values, item, error);
    free(copy);
    return ok;
}

bool sf_values_parse(sf_values *values, const char *text, bool whole, sf_error *error) {
    char *item = malloc(strlen(text) + 1);
    if (!item) return sf_no_memory(error);
    bool ok;
    do {
        size_t length = 0;
        for (; *text && *text != ','; text++) {
            if (text[0] == '\\' && text[1] == ',') text++;
            item[length++] = *text;
        }
        item[length] = '\0';
        ok = add_item(values, sf_trim(item), whole, error);
    } while (ok && *text++);
    free(item);
    return ok;
}

void sf_values_free(sf_values *values) {
    for (size_t i = 0; i < values->count; i++) free(values->items[i]);
    free(values->items);
    sf_id_pool_free(&values->seen);
    *values = (sf_values){0};
}

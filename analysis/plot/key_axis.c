#include "analysis/plot/key_axis.h"

#include "analysis/plot/kinds.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Numbers that span this factor get a logarithmic axis.
static const double WIDE_SPAN = 16;

typedef struct values {
    const sf_groups *groups;
    const char *key;
    double *places;
} values;

static const char *value_of(const values *all, size_t group) {
    const sf_stored_run *run = sf_group_run(&all->groups->items[group]);
    return strcmp(all->key, "policy") == 0 ? sf_short_spec(all->groups, run)
                                           : sf_run_setting(run, all->key);
}

bool sf_key_has_spread(const sf_groups *groups, const char *key) {
    const char *first = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        const char *value = value_of(&(values){groups, key}, i);
        if (value && first && strcmp(value, first) != 0) return true;
        if (value) first = value;
    }
    return false;
}

static bool check_values(const values *all, bool needs_spread, sf_error *error) {
    const char *first = NULL;
    for (size_t i = 0; !first && i < all->groups->count; i++) first = value_of(all, i);
    if (first && (!needs_spread || sf_key_has_spread(all->groups, all->key))) return true;
    char swept[400] = "";
    for (size_t i = 0; i < all->groups->key_count; i++) {
        size_t used = strlen(swept);
        if (sf_groups_differ_in(all->groups, all->groups->keys[i]))
            snprintf(swept + used, sizeof swept - used, "%s%s",
                     used ? ", " : "; the runs differ in ", all->groups->keys[i]);
    }
    if (!first)
        return sf_bad_input(error, "no selected run has the key \"%.200s\"%s", all->key, swept);
    return sf_bad_input(
        error,
        "an axis of %.200s needs a sweep with --vary %.200s=..., and every selected "
        "run has %.200s%s",
        all->key, all->key, first, swept);
}

// False if a value is neither a number nor a duration, or if there are some of each.
static bool read_numbers(const values *all, bool *durations) {
    bool plain = false;
    for (size_t i = 0; i < all->groups->count; i++) {
        const char *value = value_of(all, i);
        sf_error ignored;
        int64_t ns;
        all->places[i] = NAN;
        if (!value) continue;
        if (sf_parse_real(value, &all->places[i], &ignored)) {
            plain |= all->places[i] != 0 && isfinite(all->places[i]);
        } else if (sf_parse_duration(value, &ns, &ignored)) {
            all->places[i] = (double)ns / 1e6;
            *durations = true;
        } else {
            return false;
        }
    }
    return !(plain && *durations);
}

static void place_in_turn(const values *all, sf_figure *figure) {
    size_t count = 0;
    for (size_t i = 0; i < all->groups->count; i++) {
        const char *value = value_of(all, i);
        size_t first = 0;
        all->places[i] = NAN;
        if (!value) continue;
        while (!value_of(all, first) || strcmp(value_of(all, first), value) != 0) first++;
        all->places[i] = first < i ? all->places[first] : (double)++count;
        if (first == i) sf_figure_tic(figure, &figure->x, all->places[i], value);
    }
    figure->x.low = 0.5;
    figure->x.high = (double)count + 0.5;
}

static void add_power_tics(int first, int last, int stride, sf_figure *figure) {
    for (int power = first; power <= last; power += stride) {
        char label[32];
        int thousands = power >= 3 && power < 12 ? power / 3 : 0;
        snprintf(label, sizeof label, "%g%s", pow(10, power - 3 * thousands),
                 (const char *[]){"", "k", "M", "G"}[thousands]);
        sf_figure_tic(figure, &figure->x, pow(10, power), label);
    }
}

// A logarithmic axis has no 0 or infinity, so they stand one tic beyond its ends.
static void place_ends(const values *all, double low, double high, bool has_zero, bool has_infinity,
                       sf_figure *figure) {
    int first = high ? (int)floor(log10(low)) : 0, last = high ? (int)ceil(log10(high)) : 0;
    int stride = 1 + (last - first) / 5;
    double zero = pow(10, first - stride), infinity = pow(10, last + stride);
    add_power_tics(first, last, stride, figure);
    if (has_zero) sf_figure_tic(figure, &figure->x, zero, "0");
    if (has_infinity) sf_figure_tic(figure, &figure->x, infinity, "∞");
    figure->x.low = (has_zero ? zero : pow(10, first)) / 1.5;
    figure->x.high = (has_infinity ? infinity : pow(10, last)) * 1.5;
    for (size_t i = 0; i < all->groups->count; i++) {
        if (all->places[i] == 0) all->places[i] = zero;
        if (isinf(all->places[i])) all->places[i] = infinity;
    }
}

static void place_numbers(const values *all, sf_figure *figure) {
    double least = INFINITY, most = -INFINITY, low = INFINITY, high = 0;
    for (size_t i = 0; i < all->groups->count; i++) {
        double value = all->places[i];
        least = fmin(least, value);
        most = fmax(most, value);
        if (!(value > 0) || isinf(value)) continue;
        low = fmin(low, value);
        high = fmax(high, value);
    }
    figure->x.log = least >= 0 && (isinf(most) || high >= WIDE_SPAN * low);
    if (least < 0)
        place_in_turn(all, figure);
    else if (figure->x.log && (least == 0 || isinf(most)))
        place_ends(all, low, high, least == 0, isinf(most), figure);
}

double *sf_key_axis(const sf_groups *groups, const char *key, bool needs_spread, sf_figure *figure,
                    sf_error *error) {
    values all = {groups, key};
    if (!check_values(&all, needs_spread, error)) return NULL;
    all.places = calloc(groups->count + 1, sizeof *all.places);
    if (!all.places) {
        sf_no_memory(error);
        return NULL;
    }
    bool durations = false, numbers = read_numbers(&all, &durations);
    if (numbers)
        place_numbers(&all, figure);
    else
        place_in_turn(&all, figure);
    bool is_rate = strcmp(key, "rate") == 0 || sf_ends_with(key, ".rate");
    snprintf(figure->x.label, sizeof figure->x.label, "%s%s",
             sf_is_same_key(key, "threshold") ? "fairness threshold (kernels)" : key,
             is_rate                ? " (jobs/s offered)"
             : numbers && durations ? " (ms)"
                                    : "");
    return all.places;
}

#include "analysis/plot/axes.h"

#include <math.h>
#include <stdio.h>

static void add_number(sf_figure *figure, sf_axis *axis, double value) {
    char label[32];
    snprintf(label, sizeof label, "%.10g", value);
    sf_figure_tic(figure, axis, value, label);
}

static void add_linear_tics(sf_figure *figure, sf_axis *axis, int most) {
    double least_step = (axis->high - axis->low) / most;
    double step = pow(10, floor(log10(least_step)));
    step *= least_step <= step ? 1 : least_step <= 2 * step ? 2 : least_step <= 5 * step ? 5 : 10;
    double first = ceil(axis->low / step);
    for (int i = 0; i <= most && (first + i) * step <= axis->high; i++)
        add_number(figure, axis, (first + i) * step + 0.0);
}

static void add_log_tics(sf_figure *figure, sf_axis *axis, int most) {
    static const double multiples[] = {1, 2, 5};
    double decades = log10(axis->high / axis->low);
    if (decades < 0.8) {
        add_linear_tics(figure, axis, most - 1);
        return;
    }
    int per_decade = decades * 3 <= most + 1 ? 3 : 1, stride = (int)ceil(decades / (most + 1));
    for (int power = (int)floor(log10(axis->low)); power <= (int)log10(axis->high); power++) {
        for (int i = 0; i < per_decade && power % stride == 0; i++) {
            double value = multiples[i] * pow(10, power);
            if (value >= axis->low && value <= axis->high) add_number(figure, axis, value);
        }
    }
}

// An interval may reach below zero, which a logarithmic axis cannot.
static void widen(sf_axis *range, double value, double margin) {
    range->low = fmin(range->low, fmax(value - margin, value / 2));
    range->high = fmax(range->high, value + margin);
}

static void follow_data(sf_axis *axis, const sf_axis *range) {
    axis->follows = axis->low == axis->high;
    if (axis->low == axis->high && axis->log) {
        double room = fmax(pow(range->high / range->low, 0.05), 1.1);
        axis->low = range->low / room;
        axis->high = range->high * room;
    } else if (axis->low == axis->high) {
        axis->low = 0;
        axis->high = range->high > 0 ? range->high * 1.05 : 1;
    }
}

static bool settle(sf_figure *figure, sf_axis *axis, const sf_axis_range *asked, int most_tics,
                   sf_error *error) {
    if (asked->has_low) axis->low = asked->low;
    if (asked->has_high) axis->high = asked->high;
    if (axis->log && axis->low <= 0)
        return sf_bad_input(error, "the axis of %s is logarithmic, so its range must start above 0",
                            axis->label);
    if (axis->low >= axis->high)
        return sf_bad_input(error, "the axis of %s would run from %g to %g; give both its ends",
                            axis->label, axis->low, axis->high);
    if (axis->tic_count == 0) (axis->log ? add_log_tics : add_linear_tics)(figure, axis, most_tics);
    return true;
}

bool sf_has_points(const sf_figure *figure) {
    for (size_t i = 0; i < figure->series_count; i++)
        if (figure->series[i].count) return true;
    return false;
}

bool sf_settle_axes(sf_figure *figure, const sf_axis_range *asked_x, const sf_axis_range *asked_y,
                    sf_error *error) {
    sf_axis x = {.low = INFINITY, .high = -INFINITY}, y = x;
    for (size_t i = 0; i < figure->series_count; i++) {
        for (size_t k = 0; k < figure->series[i].count; k++) {
            const sf_plot_point *point = &figure->series[i].points[k];
            widen(&x, point->x, point->x_margin);
            widen(&y, point->y, point->y_margin);
        }
    }
    follow_data(&figure->x, &x);
    follow_data(&figure->y, &y);
    return settle(figure, &figure->x, asked_x, figure->panel_count > 1 ? 5 : 7, error) &&
           settle(figure, &figure->y, asked_y, 7, error);
}

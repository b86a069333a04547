#include "analysis/plot/figure.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// `room` says whether the array that will own the copy could grow.
static char *copy_text(sf_figure *figure, const char *text, bool room) {
    char *copy = text && room && !figure->failed ? strdup(text) : NULL;
    if (!copy) figure->failed = true;
    return copy;
}

size_t sf_figure_panel(sf_figure *figure, const char *title) {
    for (size_t i = 0; title && i < figure->panel_count; i++)
        if (strcmp(figure->panels[i], title) == 0) return i;
    char *copy = copy_text(
        figure, title, SF_RESERVE(figure->panels, figure->panel_capacity, figure->panel_count + 1));
    if (!copy) return 0;
    figure->panels[figure->panel_count] = copy;
    return figure->panel_count++;
}

void sf_figure_series(sf_figure *figure, size_t panel, const char *label, sf_style style) {
    char *copy =
        copy_text(figure, label,
                  SF_RESERVE(figure->series, figure->series_capacity, figure->series_count + 1));
    if (copy) figure->series[figure->series_count++] = (sf_plot_series){copy, style, panel};
}

static bool can_show(const sf_axis *axis, double value) {
    return isfinite(value) && (!axis->log || value > 0);
}

void sf_figure_point(sf_figure *figure, sf_plot_point point) {
    if (figure->failed || !can_show(&figure->x, point.x) || !can_show(&figure->y, point.y)) return;
    if (isnan(point.x_margin)) point.x_margin = 0;
    if (isnan(point.y_margin)) point.y_margin = 0;
    sf_plot_series *series = &figure->series[figure->series_count - 1];
    if (SF_RESERVE(series->points, series->capacity, series->count + 1))
        series->points[series->count++] = point;
    else
        figure->failed = true;
}

void sf_figure_noted_point(sf_figure *figure, sf_plot_point point, const char *note) {
    if (figure->failed) return;
    sf_plot_series *series = &figure->series[figure->series_count - 1];
    size_t index = series->count;
    sf_figure_point(figure, point);
    if (series->count > index) series->points[index].note = copy_text(figure, note, true);
}

void sf_figure_tic(sf_figure *figure, sf_axis *axis, double value, const char *label) {
    char *copy =
        copy_text(figure, label, SF_RESERVE(axis->tics, axis->tic_capacity, axis->tic_count + 1));
    if (copy) axis->tics[axis->tic_count++] = (sf_tic){value, copy};
}

bool sf_has_overloaded(const sf_plot_series *series) {
    for (size_t i = 0; i < series->count; i++)
        if (series->points[i].overloaded) return true;
    return false;
}

static void free_axis(sf_axis *axis) {
    for (size_t i = 0; i < axis->tic_count; i++) free(axis->tics[i].label);
    free(axis->tics);
}

void sf_figure_free(sf_figure *figure) {
    free(figure->title);
    free(figure->caption);
    free_axis(&figure->x);
    free_axis(&figure->y);
    for (size_t i = 0; i < figure->panel_count; i++) free(figure->panels[i]);
    free(figure->panels);
    for (size_t i = 0; i < figure->series_count; i++) {
        free(figure->series[i].label);
        for (size_t k = 0; k < figure->series[i].count; k++) free(figure->series[i].points[k].note);
        free(figure->series[i].points);
    }
    free(figure->series);
    *figure = (sf_figure){0};
}

#include "analysis/plot/figure_json.h"

#include <stdlib.h>

// Far more than a screen shows, and few enough to keep the page small.
static void put_rounded(sf_json *json, const char *key, double value, int digits) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    sf_json_real(json, key, strtod(text, NULL));
}

static void put_axis(sf_json *json, const char *key, const sf_axis *axis) {
    sf_json_object(json, key);
    sf_json_text(json, "label", axis->label);
    sf_json_bool(json, "log", axis->log);
    sf_json_bool(json, "follows", axis->follows);
    sf_json_real(json, "low", axis->low);
    sf_json_real(json, "high", axis->high);
    sf_json_array(json, "tics");
    for (size_t i = 0; i < axis->tic_count; i++) {
        sf_json_array(json, NULL);
        sf_json_real(json, NULL, axis->tics[i].value);
        sf_json_text(json, NULL, axis->tics[i].label);
        sf_json_array_end(json);
    }
    sf_json_array_end(json);
    sf_json_object_end(json);
}

// A time late in a long run needs the digits, unless its axis is logarithmic.
static void put_point(sf_json *json, const sf_figure *figure, const sf_plot_point *point) {
    sf_json_object(json, NULL);
    put_rounded(json, "x", point->x, figure->x.log ? 5 : 11);
    put_rounded(json, "y", point->y, 5);
    if (point->x_margin > 0) put_rounded(json, "dx", point->x_margin, 5);
    if (point->y_margin > 0) put_rounded(json, "dy", point->y_margin, 5);
    if (point->overloaded) sf_json_bool(json, "overloaded", true);
    if (point->note) sf_json_text(json, "note", point->note);
    sf_json_object_end(json);
}

static void put_series(sf_json *json, const sf_figure *figure, const sf_plot_series *series) {
    static const char *const marks[] = {
        [SF_MARK_CURVE] = "curve", [SF_MARK_POINTS] = "points", [SF_MARK_LINE] = "line",
        [SF_MARK_TICKS] = "ticks", [SF_MARK_BOXES] = "boxes",   [SF_MARK_GUIDE] = "guide"};
    char colour[16];
    snprintf(colour, sizeof colour, "#%06x", series->style.colour);
    sf_json_object(json, NULL);
    sf_json_text(json, "label", series->label);
    sf_json_integer(json, "panel", (int64_t)series->panel);
    sf_json_text(json, "mark", marks[series->style.mark]);
    sf_json_text(json, "colour", colour);
    sf_json_bool(json, "dashed", series->style.dashed);
    sf_json_array(json, "points");
    for (size_t i = 0; i < series->count; i++) put_point(json, figure, &series->points[i]);
    sf_json_array_end(json);
    sf_json_object_end(json);
}

void sf_figure_members(sf_json *json, const sf_figure *figure) {
    put_axis(json, "x", &figure->x);
    put_axis(json, "y", &figure->y);
    sf_json_array(json, "panels");
    for (size_t i = 0; i < figure->panel_count; i++) sf_json_text(json, NULL, figure->panels[i]);
    sf_json_array_end(json);
    sf_json_array(json, "series");
    for (size_t i = 0; i < figure->series_count; i++)
        if (figure->series[i].count) put_series(json, figure, &figure->series[i]);
    sf_json_array_end(json);
}

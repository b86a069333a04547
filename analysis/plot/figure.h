// What a plot shows, apart from how gnuplot draws it. A figure owns its text. Adding to one never
// fails: running out of memory is reported once, when it is drawn.
#ifndef SF_ANALYSIS_PLOT_FIGURE_H
#define SF_ANALYSIS_PLOT_FIGURE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef enum sf_mark {
    SF_MARK_CURVE,  // points joined by a line, with their intervals
    SF_MARK_POINTS, // the same, not joined
    SF_MARK_LINE,   // many points, of which a few are marked
    SF_MARK_TICKS,  // a short upright stroke at each point
    SF_MARK_BOXES,  // each point's intervals make a filled box
    SF_MARK_GUIDE,  // a thin line
} sf_mark;

typedef struct sf_style {
    sf_mark mark;
    uint32_t colour; // 0xRRGGBB
    int shape;       // of its points; any number from 0
    bool dashed;
} sf_style;

typedef struct sf_plot_point {
    double x, y;
    double x_margin, y_margin; // half of each interval; 0 or NAN for none
    bool overloaded;
    char *note; // what a reader who points at it is told, or NULL
} sf_plot_point;

typedef struct sf_plot_series {
    char *label;
    sf_style style;
    size_t panel;
    sf_plot_point *points;
    size_t count, capacity;
} sf_plot_series;

typedef struct sf_tic {
    double value;
    char *label;
} sf_tic;

typedef struct sf_axis {
    char label[128];
    bool log;
    double low, high; // equal, to follow the data
    bool follows;     // they were, until the axis was settled
    sf_tic *tics;     // none, for round numbers
    size_t tic_count, tic_capacity;
} sf_axis;

// Start from {0}. Every panel has the same axes, and they share one legend.
typedef struct sf_figure {
    sf_axis x, y;
    double width_in, height_in;           // of one panel; 0 for the usual
    double page_width_in, page_height_in; // 0 to suit the panels
    char *title, *caption;                // the lines above the panels; either may be NULL
    char **panels;                        // their titles
    size_t panel_count, panel_capacity;
    sf_plot_series *series;
    size_t series_count, series_capacity;
    bool failed;
} sf_figure;

// In these a NULL text means that memory ran out.

// The index of the panel with this title, which it adds if need be.
size_t sf_figure_panel(sf_figure *figure, const char *title);

// Starts a series. Those of one label share an entry in the legend.
void sf_figure_series(sf_figure *figure, size_t panel, const char *label, sf_style style);

// Adds to the last series, unless the axes cannot show the point.
void sf_figure_point(sf_figure *figure, sf_plot_point point);

void sf_figure_noted_point(sf_figure *figure, sf_plot_point point, const char *note);

void sf_figure_tic(sf_figure *figure, sf_axis *axis, double value, const char *label);

bool sf_has_overloaded(const sf_plot_series *series);

void sf_figure_free(sf_figure *figure);

#endif

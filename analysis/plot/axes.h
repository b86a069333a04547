// Chooses the ranges and tics that a figure leaves open. gnuplot's own choice differs between
// panels, and can leave a short logarithmic axis with no number on it.
#ifndef SF_ANALYSIS_PLOT_AXES_H
#define SF_ANALYSIS_PLOT_AXES_H

#include "analysis/plot/figure.h"

// The ends that a user gave an axis. {0} leaves both open.
typedef struct sf_axis_range {
    bool has_low, has_high;
    double low, high;
} sf_axis_range;

bool sf_has_points(const sf_figure *figure);

// The figure has points. Fails if an axis cannot take its range.
bool sf_settle_axes(sf_figure *figure, const sf_axis_range *asked_x, const sf_axis_range *asked_y,
                    sf_error *error);

#endif

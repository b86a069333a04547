// A figure as JSON, for a page to draw.
#ifndef SF_ANALYSIS_PLOT_FIGURE_JSON_H
#define SF_ANALYSIS_PLOT_FIGURE_JSON_H

#include "analysis/json.h"
#include "analysis/plot/figure.h"

// Writes `x`, `y`, `panels` and `series` into an open object. The figure's axes are settled.
void sf_figure_members(sf_json *json, const sf_figure *figure);

#endif

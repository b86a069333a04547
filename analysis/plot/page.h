// Where a figure's parts go: the panels in a grid, above the legend. Lengths are in inches, from
// the page's bottom left corner, for text of 10 points.
#ifndef SF_ANALYSIS_PLOT_PAGE_H
#define SF_ANALYSIS_PLOT_PAGE_H

#include "analysis/plot/figure.h"

// A longer text loses its middle.
enum { SF_LONGEST_LABEL = 96 };

typedef struct sf_page {
    double width_in, height_in;
    int columns, rows;
    double left_in, top_in;                 // from the page's edges to the first panel's axes
    double panel_width_in, panel_height_in; // within the axes
    double row_gap_in;
    double title_in, caption_in; // the middle of each line
    int legend_rows;
    double legend_left_in;
} sf_page;

// The figure's axes are settled.
sf_page sf_page_of(const sf_figure *figure);

typedef struct sf_box {
    double left_in, right_in, bottom_in, top_in;
} sf_box;

sf_box sf_panel_box(const sf_page *page, size_t panel);

// Walks the legend's entries, down each column. Start from {0}.
typedef struct sf_legend_entry {
    const char *label;
    const sf_style *style; // NULL for the hollow point that stands for overload
    double left_in, middle_in;

    size_t next_series;
    int count;       // of the entries so far
    double right_in; // of the widest so far
} sf_legend_entry;

bool sf_legend_next(const sf_figure *figure, const sf_page *page, sf_legend_entry *entry);

#endif

// A distribution of times in constant memory, to within 1% of each time.
#ifndef SF_ANALYSIS_PLOT_HISTOGRAM_H
#define SF_ANALYSIS_PLOT_HISTOGRAM_H

#include "analysis/plot/figure.h"

enum { SF_BINS_PER_DOUBLING = 64, SF_HISTOGRAM_BINS = 64 * SF_BINS_PER_DOUBLING };

// Start from zeroes.
typedef struct sf_histogram {
    int64_t total, counts[SF_HISTOGRAM_BINS];
    int64_t endless; // times beside those, which keep the curve from reaching 100%
} sf_histogram;

void sf_histogram_add(sf_histogram *histogram, int64_t ns);

// Adds to the last series the per cent of the times up to each time, or with `beyond` past it.
// Times are in units of `unit_ns`.
void sf_histogram_plot(const sf_histogram *histogram, double unit_ns, bool beyond,
                       sf_figure *figure);

#endif

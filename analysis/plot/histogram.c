#include "analysis/plot/histogram.h"

#include <math.h>

void sf_histogram_add(sf_histogram *histogram, int64_t ns) {
    histogram->counts[ns > 1 ? (int)(log2((double)ns) * SF_BINS_PER_DOUBLING) : 0]++;
    histogram->total++;
}

void sf_histogram_plot(const sf_histogram *histogram, double unit_ns, bool beyond,
                       sf_figure *figure) {
    int64_t below = 0, all = histogram->total + histogram->endless;
    for (int bin = 0; below < histogram->total; bin++) {
        if (histogram->counts[bin] == 0) continue;
        double x = exp2((bin + 0.5) / SF_BINS_PER_DOUBLING) / unit_ns;
        // Between neighbouring bins a slope is as true as a step, and takes dashes better.
        bool is_step = bin == 0 || histogram->counts[bin - 1] == 0;
        for (int end = !is_step; end < 2; end++) {
            below += end * histogram->counts[bin];
            double part = (double)(beyond ? all - below : below) / (double)all;
            sf_figure_point(figure, (sf_plot_point){x, 100 * part});
        }
    }
}

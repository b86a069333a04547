// Colours that stay apart for colour-blind readers: Okabe and Ito's, then some of Paul Tol's.
#ifndef SF_ANALYSIS_PLOT_COLOURS_H
#define SF_ANALYSIS_PLOT_COLOURS_H

#include "analysis/plot/figure.h"

enum { SF_COLOURS = 12 };

// For things in a list, such as models.
sf_style sf_nth_style(sf_mark mark, size_t index);

// The colour depends only on the policy's name in the SPEC, so it is the same in every plot.
sf_style sf_policy_style(sf_mark mark, const char *spec);

// Its colour mixed with white: a `strength` of 1 leaves it as it is.
sf_style sf_pale(sf_style style, double strength);

// The `index`th of `count` shades of a style, each with its own shape. The first is the style
// itself.
sf_style sf_shade(sf_style style, size_t index, size_t count);

#endif

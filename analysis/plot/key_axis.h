// An x axis of the values that a key took in a sweep.
#ifndef SF_ANALYSIS_PLOT_KEY_AXIS_H
#define SF_ANALYSIS_PLOT_KEY_AXIS_H

#include "analysis/groups.h"
#include "analysis/plot/figure.h"

// Sets the figure's x axis, and gives each group's place on it, which is NAN if the group lacks the
// key. The caller frees the places. The key may be "policy". Fails if no run has it, or with
// `needs_spread`, unless it takes several values.
double *sf_key_axis(const sf_groups *groups, const char *key, bool needs_spread, sf_figure *figure,
                    sf_error *error);

// Whether it takes several values.
bool sf_key_has_spread(const sf_groups *groups, const char *key);

#endif

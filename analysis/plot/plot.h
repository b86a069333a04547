// The kinds of plot.
#ifndef SF_ANALYSIS_PLOT_PLOT_H
#define SF_ANALYSIS_PLOT_PLOT_H

#include "analysis/compare.h"
#include "analysis/plot/axes.h"
#include "database/detail.h"

typedef struct sf_plot_options {
    const char *metric; // a latency's name, or NULL for the kind's own choice; see SF_CHOSEN
    bool by_model;      // a panel for each model
    const char *model;  // only this model's jobs, or NULL
    const char *x;      // a key to put on the x axis, or NULL
    bool has_gpu;
    int32_t gpu_index; // of the timeline, if `has_gpu`
    sf_time_range window;
    const char *title;
    double width_in, height_in; // of the whole image, or 0
    sf_axis_range x_range, y_range;
} sf_plot_options;

typedef struct sf_plot {
    sf_database *database;
    const sf_groups *groups;
    const sf_comparison *comparison; // for a kind that compares; `groups` is then its own
    sf_plot_options options;
    const sf_warnings *notes;
} sf_plot;

typedef struct sf_plot_kind {
    const char *name, *summary;
    bool (*make)(const sf_plot *plot, sf_figure *figure, sf_error *error);
    sf_log_level needs;
    bool takes_metric, takes_models, takes_window, takes_x, compares;
} sf_plot_kind;

// NULL ends the list.
extern const sf_plot_kind *const sf_plot_kinds[];

// Fails if there is no such kind, or if it has no use for one of the options.
const sf_plot_kind *sf_plot_kind_find(const char *name, const sf_plot_options *options,
                                      sf_error *error);

// Gives a figure that is ready to draw. Free it after a failure too.
bool sf_plot_make(const sf_plot_kind *kind, const sf_plot *plot, sf_figure *figure,
                  sf_error *error);

#endif

// What the kinds of plot share.
#ifndef SF_ANALYSIS_PLOT_KINDS_H
#define SF_ANALYSIS_PLOT_KINDS_H

#include "analysis/plot/colours.h"
#include "analysis/plot/plot.h"

extern const sf_plot_kind sf_plot_latency_throughput, sf_plot_fairness, sf_plot_cdf,
    sf_plot_timeline, sf_plot_queue, sf_plot_overhead, sf_plot_block_times, sf_plot_sim_vs_gpu,
    sf_plot_mean_vs_p99, sf_plot_tail, sf_plot_slowest, sf_plot_gpus;

enum { SF_MOST_CURVES = 32 };

// A view is the jobs of one panel: a model's, or all of them if its model is NULL.
size_t sf_view_count(const sf_plot *plot);
const char *sf_view_model(const sf_plot *plot, size_t view);
size_t sf_view_panel(const sf_plot *plot, size_t view, sf_figure *figure);

// For each of the run's models, the view that it counts in, or -1. The caller frees it.
int32_t *sf_views_of_models(const sf_plot *plot, const sf_stored_run *run, sf_error *error);

// The metric that was asked for, else `usual`.
sf_metric sf_plot_metric(const sf_plot *plot, sf_metric usual);

const char *sf_plot_metric_name(const sf_plot *plot, sf_metric metric);

// Makes `axis` one of that metric, and gives the metric.
sf_metric sf_latency_axis(const sf_plot *plot, sf_metric usual, sf_axis *axis);

sf_estimate sf_estimate_ms(const sf_group *group, const char *model, sf_metric metric);

// Fails if there are too many groups to give each a curve.
bool sf_check_curves(const sf_plot *plot, sf_error *error);

bool sf_is_load_key(const char *key);
bool sf_is_not_execution(const sf_stored_run *run, const char *key);

// The run's SPEC, less a file's folder unless only that tells it from another group's.
const char *sf_short_spec(const sf_groups *groups, const sf_stored_run *run);

// The run's SPEC and keys, as in sf_run_label, without `key`. The caller frees it.
char *sf_label_without(const sf_groups *groups, const sf_stored_run *run, const char *key,
                       sf_key_filter *wanted);

// What to call each group's series, and how to draw it: in its policy's colour, in a shade of its
// own among that policy's, and dashed if it is simulated and others are live.
typedef struct sf_legend {
    char **labels;
    sf_style *styles;
    size_t count;
} sf_legend;

// The labels have the keys that `wanted` accepts, as in sf_run_label. Free it after a failure too.
bool sf_legend_make(const sf_groups *groups, sf_mark mark, sf_key_filter *wanted, sf_legend *legend,
                    sf_error *error);

// Labels without `key`, so that the groups of one label make a curve along it.
bool sf_legend_along(const sf_groups *groups, sf_mark mark, const char *key, sf_legend *legend,
                     sf_error *error);

// For the plots that have no points to mark.
bool sf_legend_note_overloads(const sf_groups *groups, sf_legend *legend, sf_error *error);

// Says what part of each label's jobs were not done, since latencies leave those out.
bool sf_legend_note_losses(const sf_plot *plot, sf_legend *legend, sf_error *error);

void sf_legend_free(sf_legend *legend);

#endif

#include "analysis/plot/kinds.h"

#include <stdlib.h>
#include <string.h>

size_t sf_view_count(const sf_plot *plot) {
    return plot->options.by_model && !plot->options.model ? plot->groups->model_count : 1;
}

const char *sf_view_model(const sf_plot *plot, size_t view) {
    if (plot->options.model) return plot->options.model;
    return plot->options.by_model ? plot->groups->models[view] : NULL;
}

size_t sf_view_panel(const sf_plot *plot, size_t view, sf_figure *figure) {
    const char *model = sf_view_model(plot, view);
    return sf_figure_panel(figure, model ? model : "");
}

int32_t *sf_views_of_models(const sf_plot *plot, const sf_stored_run *run, sf_error *error) {
    int32_t *views = calloc((size_t)run->model_count + 1, sizeof *views);
    if (!views) sf_no_memory(error);
    for (int32_t i = 0; views && i < run->model_count; i++) {
        views[i] = -1;
        for (size_t view = 0; view < sf_view_count(plot); view++) {
            const char *model = sf_view_model(plot, view);
            if (!model || strcmp(model, run->models[i].name) == 0) views[i] = (int32_t)view;
        }
    }
    return views;
}

sf_metric sf_plot_metric(const sf_plot *plot, sf_metric usual) {
    return plot->options.metric ? sf_latency_metric(plot->options.metric) : usual;
}

const char *sf_plot_metric_name(const sf_plot *plot, sf_metric metric) {
    return metric == SF_CHOSEN ? plot->options.metric : sf_metric_name(metric);
}

sf_metric sf_latency_axis(const sf_plot *plot, sf_metric usual, sf_axis *axis) {
    sf_metric metric = sf_plot_metric(plot, usual);
    axis->log = true;
    snprintf(axis->label, sizeof axis->label, "%s latency (ms)", sf_plot_metric_name(plot, metric));
    return metric;
}

sf_estimate sf_estimate_ms(const sf_group *group, const char *model, sf_metric metric) {
    sf_estimate us = sf_group_estimate(group, model, metric);
    return (sf_estimate){us.mean / 1e3, us.margin / 1e3};
}

bool sf_check_curves(const sf_plot *plot, sf_error *error) {
    return plot->groups->count <= SF_MOST_CURVES ||
           sf_bad_input(
               error, "%zu runs are too many to tell apart; choose up to %d with --where or --run",
               plot->groups->count, SF_MOST_CURVES);
}

#include "analysis/plot/kinds.h"

#include <math.h>
#include <string.h>

static bool is_legend_key(const sf_stored_run *run, const char *key) {
    return sf_is_policy_key(run, key) || !sf_is_not_execution(run, key);
}

static void add_point(const sf_plot *plot, const sf_group *group, const char *model,
                      sf_metric metric, sf_figure *figure) {
    sf_estimate x = sf_group_estimate(group, model, metric);
    sf_estimate y = sf_partner_estimate(plot->comparison, group, model, metric);
    if (!(x.mean > 0 && y.mean > 0)) return;
    // Seeds move both sides together, so their intervals would say nothing of the error.
    sf_figure_point(figure,
                    (sf_plot_point){x.mean / 1e3, y.mean / 1e3,
                                    .overloaded = sf_pair_is_overloaded(plot->comparison, group)});
    figure->x.low = figure->y.low = fmin(figure->x.low, fmin(x.mean, y.mean) / 1e3 / 1.3);
    figure->x.high = figure->y.high = fmax(figure->x.high, fmax(x.mean, y.mean) / 1e3 * 1.3);
}

// Without a model, each of the run's gets a point.
static void add_panel(const sf_plot *plot, const sf_legend *legend, const char *model,
                      sf_metric metric, sf_figure *figure) {
    size_t panel = sf_figure_panel(figure, model ? model : sf_plot_metric_name(plot, metric));
    for (size_t i = 0; i < plot->groups->count; i++) {
        const sf_group *group = &plot->groups->items[i];
        const sf_stored_run *run = sf_group_run(group);
        sf_figure_series(figure, panel, legend->labels[i], legend->styles[i]);
        if (model) add_point(plot, group, model, metric, figure);
        for (int32_t k = 0; !model && k < run->model_count; k++)
            add_point(plot, group, run->models[k].name, metric, figure);
    }
}

static void add_diagonals(sf_figure *figure) {
    for (size_t panel = 0; panel < figure->panel_count; panel++) {
        sf_figure_series(figure, panel, "no error", (sf_style){SF_MARK_GUIDE, 0x888888});
        sf_figure_point(figure, (sf_plot_point){figure->x.low, figure->x.low});
        sf_figure_point(figure, (sf_plot_point){figure->x.high, figure->x.high});
    }
}

static const char *live_side(const sf_groups *groups) {
    const char *execution = sf_group_run(groups->items)->execution;
    if (sf_groups_differ_in(groups, "execution")) return "GPU";
    return strcmp(execution, "real") == 0       ? "GPU, real models"
           : strcmp(execution, "stand-in") == 0 ? "GPU, stand-ins"
                                                : "GPU, some stand-ins";
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    sf_metric metric = sf_plot_metric(plot, SF_MEAN);
    bool both = !plot->options.metric && !sf_view_model(plot, 0);
    figure->x = figure->y = (sf_axis){.log = true, .low = INFINITY};
    snprintf(figure->x.label, sizeof figure->x.label, "%s (ms)", live_side(plot->groups));
    snprintf(figure->y.label, sizeof figure->y.label, "simulated %s%slatency (ms)",
             both ? "" : sf_plot_metric_name(plot, metric), both ? "" : " ");
    figure->width_in = figure->height_in = sf_view_count(plot) > 1 ? 2 : 2.7;
    sf_legend legend;
    bool ok = sf_legend_make(plot->groups, SF_MARK_POINTS, is_legend_key, &legend, error);
    for (size_t view = 0; ok && view < sf_view_count(plot); view++)
        add_panel(plot, &legend, sf_view_model(plot, view), metric, figure);
    if (ok && both) add_panel(plot, &legend, NULL, SF_P99, figure);
    add_diagonals(figure);
    sf_legend_free(&legend);
    return ok;
}

const sf_plot_kind sf_plot_sim_vs_gpu = {"sim-vs-gpu",
                                         "each model's simulated latency against its live one",
                                         make,
                                         .takes_metric = true,
                                         .takes_models = true,
                                         .compares = true};

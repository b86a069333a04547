#include "analysis/plot/axes.h"
#include "analysis/plot/kinds.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PANELS = 36 };

const sf_plot_kind *const sf_plot_kinds[] = {
    &sf_plot_latency_throughput, &sf_plot_fairness,   &sf_plot_cdf,
    &sf_plot_timeline,           &sf_plot_queue,      &sf_plot_overhead,
    &sf_plot_block_times,        &sf_plot_sim_vs_gpu, NULL};

static bool check_options(const sf_plot_kind *kind, const sf_plot_options *options,
                          sf_error *error) {
    sf_metric metric;
    if (options->metric && !kind->takes_metric)
        return sf_bad_input(error, "plot %s takes no --metric", kind->name);
    if ((options->by_model || options->model) && !kind->takes_models)
        return sf_bad_input(error, "plot %s takes no --by-model or --model: it shows every model",
                            kind->name);
    if (!sf_window_is_whole(&options->window) && !kind->takes_window)
        return sf_bad_input(error, "plot %s takes no --from or --until", kind->name);
    return !options->metric || sf_latency_metric_parse(options->metric, &metric, error);
}

const sf_plot_kind *sf_plot_kind_find(const char *name, const sf_plot_options *options,
                                      sf_error *error) {
    sf_suggestion suggestion = {.typed = name};
    for (const sf_plot_kind *const *kind = sf_plot_kinds; *kind; kind++) {
        if (strcmp((*kind)->name, name) == 0)
            return check_options(*kind, options, error) ? *kind : NULL;
        sf_suggest(&suggestion, (*kind)->name);
    }
    sf_bad_input(error, "unknown plot \"%s\"%s", name,
                 *suggestion.text ? suggestion.text : "; `sofrito plot --help` lists the kinds");
    return NULL;
}

static bool check_model(const sf_plot *plot, sf_error *error) {
    const char *model = plot->options.model;
    if (!model)
        return sf_view_count(plot) <= MOST_PANELS ||
               sf_bad_input(error,
                            "%zu models are too many for a panel each; choose one with --model",
                            sf_view_count(plot));
    sf_suggestion suggestion = {.typed = model};
    for (size_t i = 0; i < plot->groups->model_count; i++) {
        if (strcmp(plot->groups->models[i], model) == 0) return true;
        sf_suggest(&suggestion, plot->groups->models[i]);
    }
    return sf_bad_input(error, "no selected run has the model \"%s\"%s", model, suggestion.text);
}

static bool check_logs(const sf_plot_kind *kind, const sf_groups *groups, sf_error *error) {
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t k = 0; k < groups->items[i].count; k++) {
            const sf_stored_run *run = &groups->items[i].runs[k]->run;
            if (run->scope.level < kind->needs)
                return sf_bad_input(error,
                                    "plot %s needs a run with --log %s, and run %lld has --log %s",
                                    kind->name, sf_log_level_names[kind->needs], (long long)run->id,
                                    sf_log_level_names[run->scope.level]);
        }
    }
    return true;
}

bool sf_plot_make(const sf_plot_kind *kind, const sf_plot *plot, sf_figure *figure,
                  sf_error *error) {
    *figure = (sf_figure){0};
    if (!check_model(plot, error) || !check_logs(kind, plot->groups, error) ||
        !kind->make(plot, figure, error))
        return false;
    if (figure->panel_count > MOST_PANELS)
        return sf_bad_input(error, "%zu panels are too many; choose runs with --where or --run",
                            figure->panel_count);
    bool has_points = sf_settle_axes(figure);
    if (figure->failed) return sf_no_memory(error);
    return has_points ||
           sf_bad_input(error, "nothing to plot: no job past the warm-up was done and logged%s",
                        kind->takes_window ? " in this window" : "");
}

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
    sf_metric metric;
    sf_error ignored;
    const char *name = plot->options.metric;
    return name && sf_latency_metric_parse(name, &metric, &ignored) ? metric : usual;
}

bool sf_check_curves(const sf_plot *plot, sf_error *error) {
    return plot->groups->count <= SF_MOST_CURVES ||
           sf_bad_input(
               error, "%zu runs are too many to tell apart; choose up to %d with --where or --run",
               plot->groups->count, SF_MOST_CURVES);
}

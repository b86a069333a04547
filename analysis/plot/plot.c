#include "analysis/caption.h"
#include "analysis/plot/kinds.h"
#include "analysis/plot/page.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PANELS = 36 };

const sf_plot_kind *const sf_plot_kinds[] = {&sf_plot_latency_throughput,
                                             &sf_plot_mean_vs_p99,
                                             &sf_plot_fairness,
                                             &sf_plot_cdf,
                                             &sf_plot_tail,
                                             &sf_plot_slowest,
                                             &sf_plot_timeline,
                                             &sf_plot_queue,
                                             &sf_plot_gpus,
                                             &sf_plot_overhead,
                                             &sf_plot_block_times,
                                             &sf_plot_sim_vs_gpu,
                                             NULL};

static bool check_options(const sf_plot_kind *kind, const sf_plot_options *options,
                          sf_error *error) {
    double fraction;
    if (options->x && !kind->takes_x)
        return sf_bad_input(error, "plot %s takes no --x; latency-throughput and fairness do",
                            kind->name);
    if (options->has_gpu && kind != &sf_plot_timeline)
        return sf_bad_input(error, "plot %s takes no --gpu-index; timeline does", kind->name);
    if (options->metric && !kind->takes_metric)
        return sf_bad_input(error, "plot %s takes no --metric", kind->name);
    if ((options->by_model || options->model) && !kind->takes_models)
        return sf_bad_input(error, "plot %s takes no --by-model or --model: it shows every model",
                            kind->name);
    if (!sf_window_is_whole(&options->window) && !kind->takes_window)
        return sf_bad_input(error, "plot %s takes no --from or --until", kind->name);
    return !options->metric || sf_latency_metric(options->metric) != SF_CHOSEN ||
           sf_percentile_parse(options->metric, &fraction, error);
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

// Dashes tell simulated curves from live ones, so they are of no use where none is live.
static void undash_if_all_simulated(const sf_groups *groups, sf_figure *figure) {
    for (size_t i = 0; i < groups->count; i++)
        if (sf_is_live(sf_group_run(&groups->items[i]))) return;
    for (size_t i = 0; i < figure->series_count; i++) figure->series[i].style.dashed = false;
}

static void add_headings(const sf_plot *plot, sf_figure *figure) {
    const char *title = plot->options.title;
    figure->title = title && *title ? strdup(title) : NULL;
    figure->caption = sf_caption(plot->groups);
    figure->failed |= !figure->caption || (title && *title && !figure->title);
}

static bool set_size(const sf_plot_options *options, sf_figure *figure, sf_error *error) {
    static const double LEAST_PANEL_IN = 0.5;
    figure->page_width_in = options->width_in;
    figure->page_height_in = options->height_in;
    sf_page page = sf_page_of(figure);
    return !options->width_in ||
           (page.panel_width_in >= LEAST_PANEL_IN && page.panel_height_in >= LEAST_PANEL_IN) ||
           sf_bad_input(error, "--size %gx%g leaves no room beside the labels and the legend",
                        options->width_in, options->height_in);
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
    if (!figure->failed && !sf_has_points(figure))
        return sf_bad_input(error, "nothing to plot: no job past the warm-up was done and logged%s",
                            kind->takes_window ? " in this window" : "");
    undash_if_all_simulated(plot->groups, figure);
    add_headings(plot, figure);
    if (!figure->failed &&
        !sf_settle_axes(figure, &plot->options.x_range, &plot->options.y_range, error))
        return false;
    return figure->failed ? sf_no_memory(error) : set_size(&plot->options, figure, error);
}

// The plots in which each group of runs is a point, and each policy a curve through its points.
#include "analysis/plot/key_axis.h"
#include "analysis/plot/kinds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct curves {
    const sf_plot *plot;
    sf_metric x, y;
    double *places; // of each group on the axis of a key, which stands in for `x`; or NULL
    size_t *order;  // of the groups along their curves
    sf_legend legend;
} curves;

bool sf_is_load_key(const char *key) {
    const char *dot = strrchr(key, '.'), *name = dot ? dot + 1 : key;
    return strcmp(name, "rate") == 0 || strcmp(name, "clients") == 0;
}

static bool is_not_load(const sf_stored_run *run, const char *key) {
    (void)run;
    return !sf_is_load_key(key);
}

static double rank_of(const curves *all, size_t index) {
    if (all->places) return isnan(all->places[index]) ? 0 : all->places[index];
    const sf_groups *groups = all->plot->groups;
    double load = 0;
    for (size_t i = 0; i < groups->key_count; i++) {
        const char *value = sf_run_setting(sf_group_run(&groups->items[index]), groups->keys[i]);
        if (value && sf_is_load_key(groups->keys[i])) load += strtod(value, NULL);
    }
    return load;
}

static int by_rank(const void *first, const void *second, void *all) {
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    double a_rank = rank_of(all, a), b_rank = rank_of(all, b);
    return a_rank != b_rank ? (a_rank > b_rank) - (a_rank < b_rank) : (a > b) - (a < b);
}

static bool is_first_of_label(const sf_legend *legend, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (strcmp(legend->labels[i], legend->labels[index]) == 0) return false;
    return true;
}

static sf_estimate x_of(const curves *all, size_t index, const char *model) {
    const sf_group *group = &all->plot->groups->items[index];
    if (all->places) return (sf_estimate){all->places[index]};
    return all->x == SF_THROUGHPUT ? sf_group_estimate(group, NULL, SF_THROUGHPUT)
                                   : sf_estimate_ms(group, model, all->x);
}

static void add_point(const curves *all, size_t index, const char *model, double x,
                      sf_figure *figure) {
    const sf_group *group = &all->plot->groups->items[index];
    sf_estimate y = sf_estimate_ms(group, model, all->y);
    char *note = sf_run_label("", sf_group_run(group), all->plot->groups, NULL);
    sf_figure_noted_point(figure,
                          (sf_plot_point){x, y.mean, x_of(all, index, model).margin, y.margin,
                                          sf_group_is_overloaded(group)},
                          note);
    free(note);
}

// A policy that lacks the key is a level line, from one end of the others' curves to the other.
static void add_level(const curves *all, size_t index, const char *model, sf_figure *figure) {
    double low = NAN, high = NAN;
    for (size_t i = 0; i < all->legend.count; i++) {
        low = fmin(low, all->places[i]);
        high = fmax(high, all->places[i]);
    }
    add_point(all, index, model, low, figure);
    add_point(all, index, model, high, figure);
}

static void add_view(const curves *all, size_t view, sf_figure *figure) {
    const sf_legend *legend = &all->legend;
    const char *model = sf_view_model(all->plot, view);
    size_t panel = sf_view_panel(all->plot, view, figure);
    for (size_t i = 0; i < legend->count; i++) {
        if (!is_first_of_label(legend, i)) continue;
        sf_style style = legend->styles[i];
        bool is_level = all->places && isnan(all->places[i]);
        if (is_level) style.mark = SF_MARK_GUIDE;
        sf_figure_series(figure, panel, legend->labels[i], style);
        if (is_level) add_level(all, i, model, figure);
        for (size_t k = 0; !is_level && k < legend->count; k++) {
            size_t index = all->order[k];
            if (strcmp(legend->labels[index], legend->labels[i]) == 0)
                add_point(all, index, model, x_of(all, index, model).mean, figure);
        }
    }
}

static bool make_legend(curves *all, sf_error *error) {
    const sf_groups *groups = all->plot->groups;
    const char *key = all->plot->options.x;
    if (!(key ? sf_legend_along(groups, SF_MARK_CURVE, key, &all->legend, error)
              : sf_legend_make(groups, SF_MARK_CURVE, is_not_load, &all->legend, error)))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < groups->count; i++) count += is_first_of_label(&all->legend, i);
    if (count > SF_MOST_CURVES)
        return sf_bad_input(error,
                            "%zu curves are too many to tell apart; choose runs with --where, or "
                            "plot latency-throughput with --x KEY, to put a swept key on the axis",
                            count);
    return sf_legend_note_losses(all->plot, &all->legend, error);
}

// Takes `places` over.
static bool draw(curves *all, sf_figure *figure, sf_error *error) {
    const sf_plot *plot = all->plot;
    all->y = sf_latency_axis(plot, SF_P99, &figure->y);
    all->order = calloc(plot->groups->count, sizeof *all->order);
    bool ok = all->order ? make_legend(all, error) : sf_no_memory(error);
    for (size_t i = 0; ok && i < plot->groups->count; i++) all->order[i] = i;
    if (ok) qsort_r(all->order, plot->groups->count, sizeof *all->order, by_rank, all);
    for (size_t view = 0; ok && view < sf_view_count(plot); view++) add_view(all, view, figure);
    sf_legend_free(&all->legend);
    free(all->order);
    free(all->places);
    return ok;
}

static void suggest_axis(const sf_plot *plot) {
    const char *swept = NULL;
    for (size_t i = 0; i < plot->groups->key_count; i++) {
        const char *key = plot->groups->keys[i];
        if (!sf_groups_differ_in(plot->groups, key)) continue;
        if (sf_is_load_key(key)) return;
        swept = key;
    }
    if (swept)
        sf_warn(plot->notes, "the load was not swept, so each curve is one point; try --x '%s'",
                swept);
}

static bool make_latency_throughput(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    curves all = {plot, SF_THROUGHPUT};
    if (plot->options.x) {
        all.places = sf_key_axis(plot->groups, plot->options.x, true, figure, error);
        if (!all.places) return false;
    } else {
        figure->x = (sf_axis){"throughput (jobs/s)"};
        suggest_axis(plot);
    }
    return draw(&all, figure, error);
}

static bool make_mean_vs_p99(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    if (sf_plot_metric(plot, SF_P99) == SF_MEAN)
        return sf_bad_input(error, "plot mean-vs-p99 has the mean on its x axis already; give "
                                   "--metric a percentile");
    if (plot->groups->count < 2)
        return sf_bad_input(error, "plot mean-vs-p99 compares policies or settings, and one is "
                                   "selected; plot tail shows its percentiles");
    figure->x = (sf_axis){"mean latency (ms)", .log = true};
    return draw(&(curves){plot, SF_MEAN}, figure, error);
}

const sf_plot_kind sf_plot_latency_throughput = {
    "latency-throughput",    "latency against throughput or --x, by policy",
    make_latency_throughput, .takes_metric = true,
    .takes_models = true,    .takes_x = true};

const sf_plot_kind sf_plot_mean_vs_p99 = {
    "mean-vs-p99", "tail latency against mean latency, by policy", make_mean_vs_p99,
    .takes_metric = true, .takes_models = true};

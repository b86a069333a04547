// Each model's latency against a key, with a panel for each setting of the other keys.
#include "analysis/plot/key_axis.h"
#include "analysis/plot/kinds.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct point {
    const sf_group *group;
    double x;
    size_t panel;
} point;

typedef struct curves {
    const sf_plot *plot;
    sf_metric metric;
    point *points; // of the groups that have the key, in its order
    size_t count;
} curves;

static int by_x(const void *first, const void *second) {
    const point *a = first, *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x)
                        : (a->group > b->group) - (a->group < b->group);
}

static bool share_curve(const point *a, const point *b) {
    return a->panel == b->panel &&
           strcmp(sf_group_run(a->group)->execution, sf_group_run(b->group)->execution) == 0;
}

static void add_curve(const curves *all, const point *first, size_t model, sf_figure *figure) {
    const sf_stored_run *run = sf_group_run(first->group);
    const char *name = all->plot->groups->models[model];
    sf_style style = sf_nth_style(SF_MARK_CURVE, model);
    style.dashed = !sf_is_live(run);
    char *label = sf_groups_differ_in(all->plot->groups, "execution")
                      ? sf_format("%s (%s)", name, run->execution)
                      : strdup(name);
    sf_figure_series(figure, first->panel, label, style);
    free(label);
    for (const point *at = first; at < all->points + all->count; at++) {
        if (!share_curve(first, at)) continue;
        sf_estimate y = sf_estimate_ms(at->group, name, all->metric);
        sf_figure_point(
            figure, (sf_plot_point){at->x, y.mean, 0, y.margin, sf_group_is_overloaded(at->group)});
    }
}

static void add_curves(curves *all, const char *key, const double *places, sf_figure *figure) {
    const sf_groups *groups = all->plot->groups;
    for (size_t i = 0; i < groups->count; i++) {
        if (isnan(places[i])) continue;
        const sf_group *group = &groups->items[i];
        char *title = sf_label_without(groups, sf_group_run(group), key, sf_is_not_execution);
        all->points[all->count++] = (point){group, places[i], sf_figure_panel(figure, title)};
        free(title);
    }
    qsort(all->points, all->count, sizeof *all->points, by_x);
    for (const point *at = all->points; at < all->points + all->count; at++) {
        const point *first = all->points;
        while (!share_curve(first, at)) first++;
        for (size_t model = 0; first == at && model < groups->model_count; model++)
            add_curve(all, at, model, figure);
    }
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    const sf_groups *groups = plot->groups;
    if (groups->model_count > SF_MOST_CURVES)
        return sf_bad_input(error,
                            "%zu models are too many to tell apart; see `report --csv --by-model`",
                            groups->model_count);
    const char *key = plot->options.x ? plot->options.x : "threshold";
    double *places = sf_key_axis(groups, key, plot->options.x != NULL, figure, error);
    if (!places)
        return !plot->options.x &&
               sf_bad_input(error,
                            "plot fairness needs runs of a policy with a threshold; try `sofrito "
                            "sweep WORKLOAD --policy srpt --vary threshold=1,100,inf`, or name "
                            "another key with --x");
    if (!sf_key_has_spread(groups, key))
        sf_warn(plot->notes, "the threshold was not swept, so each curve is one point; sweep with "
                             "--vary threshold=1,100,inf, or name another key with --x");
    curves all = {plot, sf_latency_axis(plot, SF_MEAN, &figure->y),
                  calloc(groups->count, sizeof *all.points)};
    if (all.points) add_curves(&all, key, places, figure);
    figure->failed |= !all.points;
    free(all.points);
    free(places);
    return true;
}

const sf_plot_kind sf_plot_fairness = {"fairness",
                                       "each model's latency against the threshold or --x", make,
                                       .takes_metric = true, .takes_x = true};

#include "analysis/report/page/plots.h"

#include "analysis/plot/figure_json.h"
#include "analysis/plot/key_axis.h"
#include "analysis/plot/kinds.h"
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

// Up to this many groups get a curve each, and this many models a panel each.
enum { FEW = 12 };

static const sf_metric metrics[] = {SF_MEAN, SF_P50, SF_P90, SF_P95, SF_P99, SF_MAX};

typedef struct writer {
    sf_json *json;
    const sf_page_report *report;
    const sf_groups *groups;
    sf_error *error;
} writer;

// `section` is the id of the element that shows it. Its statistic is that of `options`.
static bool put_plot(const writer *to, const char *section, const sf_plot_kind *kind,
                     const sf_groups *groups, sf_plot_options options) {
    options.window = SF_WHOLE_RUN;
    sf_plot plot = {to->report->database, groups, .options = options};
    sf_figure figure;
    bool ok = sf_plot_make(kind, &plot, &figure, to->error);
    if (ok) {
        sf_json_object(to->json, NULL);
        sf_json_text(to->json, "section", section);
        sf_json_text(to->json, "statistic", options.metric);
        sf_figure_members(to->json, &figure);
        sf_json_object_end(to->json);
    }
    sf_figure_free(&figure);
    return ok;
}

static bool has_model_panels(const sf_groups *groups) {
    return groups->model_count > 1 && groups->model_count <= FEW;
}

static bool put_views(const writer *to, const char *section, const sf_plot_kind *kind,
                      const sf_groups *groups, sf_plot_options options) {
    sf_plot_options by_model = options;
    by_model.by_model = true;
    return put_plot(to, section, kind, groups, options) &&
           (!has_model_panels(to->groups) || put_plot(to, section, kind, groups, by_model));
}

// The key to plot against: a load before another key, and that before the policy. NULL if the
// groups differ in none.
static const char *choose_key(const sf_groups *groups) {
    const char *chosen = NULL;
    for (size_t i = 0; i < groups->key_count; i++) {
        const char *key = groups->keys[i];
        if (!sf_key_has_spread(groups, key) || strcmp(key, "execution") == 0) continue;
        if (sf_is_load_key(key)) return key;
        if (!chosen) chosen = key;
    }
    return chosen ? chosen : sf_key_has_spread(groups, "policy") ? "policy" : NULL;
}

static bool put_objective_curves(const writer *to, const sf_page_objective *objective,
                                 const char *key) {
    sf_summaries *runs = to->report->summaries;
    for (size_t i = 0; i < runs->count; i++) runs->items[i].all.chosen_ns = objective->values_ns[i];
    // An objective that no run has a finite value of leaves nothing to draw, which is no failure.
    return put_plot(to, "curves", &sf_plot_latency_throughput, to->groups,
                    (sf_plot_options){objective->text, .x = key}) ||
           to->error->kind == SF_ERROR_INPUT;
}

static bool put_curves(const writer *to) {
    const char *key = choose_key(to->groups);
    bool ok = true;
    for (size_t i = 0; ok && i < to->report->objective_count; i++)
        ok = put_objective_curves(to, &to->report->objectives[i], key);
    for (size_t i = 0; key && ok && i < SF_COUNT(metrics); i++)
        ok = put_views(to, "curves", &sf_plot_latency_throughput, to->groups,
                       (sf_plot_options){sf_metric_name(metrics[i]), .x = key});
    return ok;
}

// Whether it is not overloaded, and its seeds meet every objective on average.
static bool copes(const sf_page_report *report, const sf_group *group) {
    for (size_t i = 0; i < report->objective_count; i++) {
        const sf_page_objective *objective = &report->objectives[i];
        double sum_ns = 0;
        for (size_t k = 0; k < group->count; k++)
            sum_ns += objective->values_ns[group->runs[k] - report->summaries->items];
        if (sum_ns > objective->limit_ns * (double)group->count) return false;
    }
    return !sf_group_is_overloaded(group);
}

static bool is_nearer_the_limit(const sf_page_report *report, const sf_group *group,
                                const sf_group *other) {
    bool is_within = copes(report, group);
    if (is_within != copes(report, other)) return is_within;
    bool slower =
        sf_group_estimate(group, NULL, SF_MEAN).mean > sf_group_estimate(other, NULL, SF_MEAN).mean;
    return slower == is_within;
}

// All the groups if they are few; else each policy's slowest that copes.
static size_t choose_few(const sf_page_report *report, const sf_groups *groups, sf_group few[FEW]) {
    size_t count = 0;
    for (size_t i = 0; i < groups->count; i++) {
        const sf_group *group = &groups->items[i];
        bool is_new =
            count == 0 || groups->count <= FEW ||
            strcmp(sf_group_run(group)->policy, sf_group_run(&few[count - 1])->policy) != 0;
        if (is_new && count == FEW) break;
        if (is_new)
            few[count++] = *group;
        else if (is_nearer_the_limit(report, group, &few[count - 1]))
            few[count - 1] = *group;
    }
    return count;
}

static bool put_details(const writer *to) {
    sf_group few[FEW];
    sf_groups chosen = *to->groups;
    chosen.items = few;
    chosen.count = choose_few(to->report, to->groups, few);
    bool ok = put_views(to, "tail", &sf_plot_tail, &chosen, (sf_plot_options){0}) &&
              put_plot(to, "queue", &sf_plot_queue, &chosen, (sf_plot_options){0});
    for (size_t i = 0; ok && i < chosen.count; i++) {
        sf_groups one = chosen;
        one.items = &few[i];
        one.count = 1;
        ok = few[i].runs[0]->all.done == 0 ||
             put_plot(to, "slowest", &sf_plot_slowest, &one, (sf_plot_options){0});
    }
    return ok;
}

static void put_statistics(sf_json *json, const sf_page_report *report, bool one_model) {
    sf_json_array(json, "statistics");
    for (size_t i = 0; i < report->objective_count + SF_COUNT(metrics); i++) {
        sf_json_object(json, NULL);
        if (i < report->objective_count) {
            const sf_page_objective *objective = &report->objectives[i];
            sf_json_text(json, "name", objective->text);
            sf_json_text(json, "model", one_model ? NULL : objective->model);
            sf_json_bool(json, "of_latency", objective->of_latency);
            sf_json_real(json, "limit_ms", objective->limit_ns / 1e6);
        } else {
            sf_json_text(json, "name", sf_metric_name(metrics[i - report->objective_count]));
        }
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

// Groups are in the order of their policies.
static void put_policies(sf_json *json, const sf_groups *groups) {
    sf_json_array(json, "policies");
    for (size_t i = 0; i < groups->count; i++) {
        const sf_stored_run *run = sf_group_run(&groups->items[i]);
        if (i > 0 && strcmp(run->policy, sf_group_run(&groups->items[i - 1])->policy) == 0)
            continue;
        sf_json_object(json, NULL);
        sf_json_text(json, "spec", run->policy);
        sf_json_text(json, "label", sf_short_spec(groups, run));
        sf_json_object_end(json);
    }
    sf_json_array_end(json);
}

bool sf_page_plots(sf_json *json, const sf_page_report *report, const sf_groups *groups,
                   sf_error *error) {
    put_statistics(json, report, groups->model_count == 1);
    put_policies(json, groups);
    sf_json_array(json, "models");
    for (size_t i = 0; has_model_panels(groups) && i < groups->model_count; i++)
        sf_json_text(json, NULL, groups->models[i]);
    sf_json_array_end(json);
    writer to = {json, report, groups, error};
    sf_json_array(json, "figures");
    bool ok = put_details(&to) && put_curves(&to);
    sf_json_array_end(json);
    return ok;
}

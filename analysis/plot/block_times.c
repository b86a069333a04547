#include "analysis/plot/histogram.h"
#include "analysis/plot/kinds.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool add_block(void *by_model, int32_t model, const sf_block_row *block, sf_error *error) {
    (void)error;
    sf_histogram_add((sf_histogram *)by_model + model, block->end_ns - block->start_ns);
    return true;
}

static size_t colour_of(const sf_groups *groups, const char *model) {
    size_t index = 0;
    while (strcmp(groups->models[index], model) != 0) index++;
    return index;
}

static void add_curve(const sf_plot *plot, const sf_stored_run *run, const char *model,
                      sf_figure *figure) {
    const sf_groups *groups = plot->groups;
    bool executions = sf_groups_differ_in(groups, "execution");
    char *setup = sf_run_label(sf_short_spec(groups, run), run, groups, sf_is_not_execution);
    char *title = !setup                   ? NULL
                  : plot->options.by_model ? sf_format("%s: %s", model, setup)
                                           : strdup(setup);
    char *label = executions ? sf_format("%s (%s)", model, run->execution) : strdup(model);
    sf_style style = sf_nth_style(SF_MARK_LINE, colour_of(groups, model));
    style.dashed = !sf_is_live(run);
    sf_figure_series(figure, sf_figure_panel(figure, title), label, style);
    free(setup);
    free(title);
    free(label);
}

// A group's runs have the same models.
static bool add_group(const sf_plot *plot, const sf_group *group, sf_figure *figure,
                      sf_error *error) {
    const sf_stored_run *run = sf_group_run(group);
    sf_histogram *by_model = calloc((size_t)run->model_count + 1, sizeof *by_model);
    bool ok = by_model || sf_no_memory(error);
    for (size_t i = 0; ok && i < group->count; i++)
        if (group->runs[i]->run.model_count == run->model_count)
            ok = sf_blocks_visit(plot->database, &group->runs[i]->run, SF_ABSENT,
                                 &plot->options.window, add_block, by_model, error);
    for (int32_t i = 0; ok && i < run->model_count; i++) {
        const char *name = run->models[i].name, *wanted = plot->options.model;
        if (!by_model[i].total || (wanted && strcmp(wanted, name) != 0)) continue;
        add_curve(plot, run, name, figure);
        sf_histogram_plot(&by_model[i], 1e3, false, figure);
    }
    free(by_model);
    return ok;
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    figure->x = (sf_axis){"block time (µs)", .log = true};
    figure->y = (sf_axis){"blocks done within it (%)", .high = 102};
    if (!plot->options.model && plot->groups->model_count > SF_MOST_CURVES)
        return sf_bad_input(error, "%zu models are too many to tell apart; choose one with --model",
                            plot->groups->model_count);
    bool ok = sf_check_curves(plot, error);
    for (size_t i = 0; ok && i < plot->groups->count; i++)
        ok = add_group(plot, &plot->groups->items[i], figure, error);
    return ok;
}

const sf_plot_kind sf_plot_block_times = {"block-times",
                                          "the distribution of each model's block times",
                                          make,
                                          SF_LOG_BLOCKS,
                                          .takes_models = true,
                                          .takes_window = true};

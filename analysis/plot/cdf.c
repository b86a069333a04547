#include "analysis/jobs.h"
#include "analysis/plot/histogram.h"
#include "analysis/plot/kinds.h"

#include <stdlib.h>

typedef struct tally {
    sf_histogram *histograms; // by view
    int32_t *views;           // by model
} tally;

static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    (void)error;
    const tally *sums = context;
    int32_t view = sums->views[job->model];
    if (view < 0) return true;
    if (job->outcome == SF_OUTCOME_DONE)
        sf_histogram_add(&sums->histograms[view], job->finish_ns - job->arrival_ns);
    else
        sums->histograms[view].endless++;
    return true;
}

static bool add_group(const sf_plot *plot, const sf_legend *legend, size_t index, sf_figure *figure,
                      sf_error *error) {
    const sf_group *group = &plot->groups->items[index];
    tally sums = {calloc(sf_view_count(plot), sizeof *sums.histograms)};
    bool ok = sums.histograms || sf_no_memory(error);
    for (size_t i = 0; ok && i < group->count; i++) {
        const sf_stored_run *run = &group->runs[i]->run;
        sums.views = sf_views_of_models(plot, run, error);
        ok = sums.views &&
             sf_outcomes_visit(plot->database, run, run->warmup, add_job, &sums, error);
        free(sums.views);
    }
    for (size_t view = 0; ok && view < sf_view_count(plot); view++) {
        sf_figure_series(figure, sf_view_panel(plot, view, figure), legend->labels[index],
                         legend->styles[index]);
        sf_histogram_plot(&sums.histograms[view], 1e6, figure->y.log, figure);
    }
    free(sums.histograms);
    return ok;
}

// On a logarithmic y axis, the curves are of the jobs beyond each latency.
static bool draw(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    figure->x = (sf_axis){"latency (ms)", .log = true};
    sf_legend legend = {0};
    bool ok = sf_check_curves(plot, error) &&
              sf_legend_make(plot->groups, SF_MARK_LINE, NULL, &legend, error) &&
              sf_legend_note_overloads(plot->groups, &legend, error);
    for (size_t i = 0; ok && i < plot->groups->count; i++)
        ok = add_group(plot, &legend, i, figure, error);
    sf_legend_free(&legend);
    return ok;
}

static bool make_cdf(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    figure->y = (sf_axis){"jobs done within it (%)", .high = 102};
    return draw(plot, figure, error);
}

static bool make_tail(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    figure->y = (sf_axis){"jobs not done within it (%)", .log = true};
    return draw(plot, figure, error);
}

const sf_plot_kind sf_plot_cdf = {"cdf", "the distribution of latency", make_cdf,
                                  .takes_models = true};

const sf_plot_kind sf_plot_tail = {"tail", "the tail of that distribution, on a logarithmic axis",
                                   make_tail, .takes_models = true};

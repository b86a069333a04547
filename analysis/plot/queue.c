#include "analysis/fleet.h"
#include "analysis/jobs.h"
#include "analysis/plot/kinds.h"
#include "base/array.h"

#include <math.h>
#include <stdlib.h>

enum { BINS = 300 };

// The mean number of jobs in each bin is the sum of the `change` of the bins before it, plus its
// own `part`: the changes within it, each times the part of the bin that follows.
typedef struct bin {
    double change, part;
} bin;

typedef struct tally {
    double from_ns, bin_ns;
    bin (*bins)[BINS]; // by view
    int32_t *views;    // by model; NULL if each GPU is a view
    sf_gpu_span gpus;
} tally;

static void add_change(const tally *sums, int32_t view, int64_t time_ns, double change) {
    double position = fmax(((double)time_ns - sums->from_ns) / sums->bin_ns, 0);
    if (position >= BINS) return;
    bin *at = &sums->bins[view][(int)position];
    at->change += change;
    at->part += change * (floor(position) + 1 - position);
}

static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    (void)error;
    const tally *sums = context;
    int32_t view = sums->views ? sums->views[job->model] : sf_gpu_place(sums->gpus, job->gpu_index);
    if (view < 0) return true;
    add_change(sums, view, job->arrival_ns, 1);
    add_change(sums, view, job->finish_ns, -1);
    return true;
}

static void add_points(const tally *sums, size_t view, sf_figure *figure) {
    double jobs = 0;
    for (int i = 0; i < BINS; i++) {
        const bin *at = &sums->bins[view][i];
        sf_figure_point(figure, (sf_plot_point){(sums->from_ns + (i + 0.5) * sums->bin_ns) / 1e9,
                                                fmax(jobs + at->part, 0)});
        jobs += at->change;
    }
}

// Spreads the bins over the run's part of the window. They have no length if that is empty.
static bool span_bins(const sf_plot *plot, const sf_summary *summary, tally *sums,
                      sf_figure *figure, sf_error *error) {
    sf_job_span span;
    if (!sf_job_span_read(plot->database, summary->run.id, 0, &span, error)) return false;
    sf_time_range window = {sf_max(span.first_arrival_ns, plot->options.window.from_ns),
                            sf_min(summary->last_outcome_ns, plot->options.window.until_ns)};
    if (window.from_ns >= window.until_ns) return true;
    figure->x.low = fmin(figure->x.low, (double)window.from_ns / 1e9);
    figure->x.high = fmax(figure->x.high, (double)window.until_ns / 1e9);
    sums->from_ns = (double)window.from_ns;
    sums->bin_ns = (double)(window.until_ns - window.from_ns) / BINS;
    return true;
}

static bool add_run(const sf_plot *plot, const sf_legend *legend, size_t index, sf_figure *figure,
                    sf_error *error) {
    const sf_summary *summary = plot->groups->items[index].runs[0];
    const sf_stored_run *run = &summary->run;
    tally sums = {0};
    if (!span_bins(plot, summary, &sums, figure, error)) return false;
    if (sums.bin_ns == 0) return true;
    sums.bins = calloc(sf_view_count(plot), sizeof *sums.bins);
    sums.views = sf_views_of_models(plot, run, error);
    bool ok = ((sums.bins && sums.views) || sf_no_memory(error)) &&
              sf_outcomes_visit(plot->database, run, 0, add_job, &sums, error);
    for (size_t view = 0; ok && view < sf_view_count(plot); view++) {
        sf_figure_series(figure, sf_view_panel(plot, view, figure), legend->labels[index],
                         legend->styles[index]);
        add_points(&sums, view, figure);
    }
    free(sums.bins);
    free(sums.views);
    return ok;
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    figure->x = (sf_axis){"time (s)", .low = INFINITY};
    figure->y = (sf_axis){"jobs waiting or running"};
    sf_legend legend = {0};
    bool ok = sf_check_curves(plot, error) &&
              sf_legend_make(plot->groups, SF_MARK_LINE, NULL, &legend, error) &&
              sf_legend_note_overloads(plot->groups, &legend, error);
    bool seeds = false;
    for (size_t i = 0; ok && i < plot->groups->count; i++) {
        seeds |= plot->groups->items[i].count > 1;
        ok = add_run(plot, &legend, i, figure, error);
    }
    if (ok && seeds)
        sf_warn(plot->notes, "each curve is its first seed's; --where seed=N takes another");
    sf_legend_free(&legend);
    return ok;
}

const sf_plot_kind sf_plot_queue = {"queue", "jobs waiting or running, over time", make,
                                    .takes_models = true, .takes_window = true};

// A few GPUs get a panel each. Many are pale curves in one, where an odd one stands out.
static bool make_by_gpu(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    enum { MOST_PANELS = 16 };
    if (plot->groups->count > 1 || plot->groups->items->count > 1)
        return sf_bad_input(error, "plot gpus shows one run; choose it with --run or --where");
    const sf_summary *summary = plot->groups->items->runs[0];
    figure->x = (sf_axis){"time (s)", .low = INFINITY};
    figure->y = (sf_axis){"jobs waiting or running"};
    tally sums = {.gpus = sf_gpus_of(&summary->run)};
    if (!span_bins(plot, summary, &sums, figure, error)) return false;
    if (sums.bin_ns == 0) return true;
    sums.bins = calloc((size_t)sums.gpus.count, sizeof *sums.bins);
    if (!sums.bins) return sf_no_memory(error);
    bool ok = sf_outcomes_visit(plot->database, &summary->run, 0, add_job, &sums, error);
    bool few = sums.gpus.count <= MOST_PANELS;
    sf_style style = sf_pale(sf_nth_style(SF_MARK_LINE, 0), few ? 1 : 0.4);
    for (size_t i = 0, panel = 0; ok && i < (size_t)sums.gpus.count; i++) {
        char title[48];
        if (few)
            snprintf(title, sizeof title, "GPU %zu", (size_t)sums.gpus.first + i);
        else
            snprintf(title, sizeof title, "a curve for each of %d GPUs", sums.gpus.count);
        if (few || i == 0) panel = sf_figure_panel(figure, title);
        sf_figure_series(figure, panel, "", style);
        add_points(&sums, i, figure);
    }
    free(sums.bins);
    return ok;
}

const sf_plot_kind sf_plot_gpus = {"gpus", "the same on each GPU of one run's fleet", make_by_gpu,
                                   .takes_window = true};

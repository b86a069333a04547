#include "analysis/plot/job_bars.h"

#include "analysis/jobs.h"
#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_LANES = 4 };

static const double WAITING_STRENGTH = 0.3;

static bool is_kept(const sf_job_bars *bars, const sf_job_row *job) {
    return job->job % bars->stride == 0 || job->job == bars->marked;
}

static void thin_out(sf_job_bars *bars) {
    bars->stride *= 2;
    size_t kept = 0;
    for (size_t i = 0; i < bars->count; i++)
        if (is_kept(bars, &bars->items[i])) bars->items[kept++] = bars->items[i];
    bars->count = kept;
}

static bool add_job(void *context, const sf_job_row *job, sf_error *error) {
    sf_job_bars *bars = context;
    if (job->arrival_ns >= bars->window.until_ns || job->finish_ns < bars->window.from_ns ||
        job->gpu_index != bars->gpu_index || !is_kept(bars, job))
        return true;
    if (!SF_RESERVE(bars->items, bars->capacity, bars->count + 1)) return sf_no_memory(error);
    bars->items[bars->count++] = *job;
    if (bars->count > bars->most) thin_out(bars);
    return true;
}

bool sf_job_bars_read(sf_job_bars *bars, sf_database *database, sf_error *error) {
    bars->stride = 1;
    return sf_jobs_visit(database, bars->run, 0, add_job, bars, error);
}

static bool share_colour(const sf_stored_run *run, const sf_job_row *a, const sf_job_row *b) {
    if (run->model_count > 1) return a->model == b->model;
    return a->job == b->job || (a->batch_jobs > 1 && b->batch_jobs > 1 && a->batch == b->batch);
}

// Then a model has the same colour as in every other plot.
static bool has_colour_for_each_model(const sf_stored_run *run) {
    return run->model_count > 1 && run->model_count <= SF_COLOURS;
}

int sf_job_colour(sf_job_colours *colours, const sf_job_row *job) {
    if (has_colour_for_each_model(colours->run)) return job->model;
    for (int i = 0; i < colours->count; i++)
        if (share_colour(colours->run, &colours->firsts[i], job)) return i;
    colours->overflowed = colours->count == SF_COLOURS;
    if (!colours->overflowed) colours->firsts[colours->count++] = *job;
    return colours->count - 1;
}

static const char *name_of(const sf_job_colours *colours, int colour, sf_short_text *room) {
    const sf_stored_run *run = colours->run;
    const sf_job_row *first = &colours->firsts[colour];
    if (has_colour_for_each_model(run))
        return colour < run->model_count ? run->models[colour].name : "";
    if (colours->overflowed && colour == SF_COLOURS - 1) return "others";
    if (run->model_count > 1) return run->models[first->model].name;
    snprintf(room->text, sizeof room->text, first->batch_jobs > 1 ? "batch %lld" : "job %lld",
             (long long)(first->batch_jobs > 1 ? first->batch : first->job));
    return room->text;
}

// Each job takes the first lane that is free. Gives the number of lanes.
static size_t assign_lanes(const sf_job_bars *bars, size_t *lanes, int64_t *free_from_ns) {
    int64_t gap_ns = (bars->window.until_ns - bars->window.from_ns) / 100;
    size_t count = 0;
    for (size_t i = 0; i < bars->count; i++) {
        while (lanes[i] < count && free_from_ns[lanes[i]] > bars->items[i].arrival_ns - gap_ns)
            lanes[i]++;
        count += lanes[i] == count;
        free_from_ns[lanes[i]] = bars->items[i].finish_ns;
    }
    return count;
}

static int64_t end_of_wait_ns(const sf_job_row *job) {
    return job->start_ns == SF_ABSENT ? job->finish_ns : job->start_ns;
}

static char *describe(const sf_stored_run *run, const sf_job_row *job) {
    char batch[40] = "";
    if (job->batch_jobs > 1) snprintf(batch, sizeof batch, ", in a batch of %d", job->batch_jobs);
    return sf_format("job %lld of %s: %s after %s, of which it waited %s to start%s",
                     (long long)job->job, run->models[job->model].name,
                     sf_outcome_name((sf_outcome)sf_clamp(job->outcome, 0, SF_OUTCOME_FAILED)),
                     sf_rough_duration(job->finish_ns - job->arrival_ns).text,
                     sf_rough_duration(end_of_wait_ns(job) - job->arrival_ns).text, batch);
}

typedef struct band {
    const sf_job_bars *bars;
    const size_t *lanes;
    double low, lane_height;
} band;

static double middle_of(const band *at, size_t index) {
    return at->low + ((double)at->lanes[index] + 0.5) * at->lane_height;
}

static void add_box(const band *at, size_t index, bool waiting, sf_figure *figure) {
    const sf_job_row *job = &at->bars->items[index];
    const sf_time_range *window = &at->bars->window;
    int64_t from_ns = sf_max(waiting ? job->arrival_ns : end_of_wait_ns(job), window->from_ns);
    int64_t until_ns = sf_min(waiting ? end_of_wait_ns(job) : job->finish_ns, window->until_ns);
    if (from_ns >= until_ns) return;
    double half_ms = (double)(until_ns - from_ns) / 2e6;
    char *note = describe(at->bars->run, job);
    sf_figure_noted_point(figure,
                          (sf_plot_point){(double)from_ns / 1e6 + half_ms, middle_of(at, index),
                                          half_ms, 0.4 * at->lane_height},
                          note);
    free(note);
}

static void add_boxes(const band *at, sf_job_colours *colours, size_t panel, sf_figure *figure) {
    const sf_job_bars *bars = at->bars;
    for (size_t i = 0; i < bars->count; i++) sf_job_colour(colours, &bars->items[i]);
    for (int colour = 0; colour < SF_COLOURS; colour++) {
        sf_short_text room;
        sf_style style = sf_nth_style(SF_MARK_BOXES, (size_t)colour);
        for (int waiting = 0; waiting < 2; waiting++) {
            sf_figure_series(figure, panel, waiting ? "" : name_of(colours, colour, &room),
                             waiting ? sf_pale(style, WAITING_STRENGTH) : style);
            for (size_t i = 0; i < bars->count; i++)
                if (sf_job_colour(colours, &bars->items[i]) == colour)
                    add_box(at, i, waiting, figure);
        }
    }
}

static void add_moment(const band *at, size_t index, int64_t time_ns, sf_figure *figure) {
    char *note = describe(at->bars->run, &at->bars->items[index]);
    sf_figure_noted_point(figure, (sf_plot_point){(double)time_ns / 1e6, middle_of(at, index)},
                          note);
    free(note);
}

static void add_marks(const band *at, size_t panel, sf_figure *figure) {
    const sf_job_bars *bars = at->bars;
    sf_figure_series(figure, panel, "arrival", (sf_style){SF_MARK_TICKS});
    for (size_t i = 0; i < bars->count; i++)
        if (bars->items[i].arrival_ns >= bars->window.from_ns)
            add_moment(at, i, bars->items[i].arrival_ns, figure);
    sf_figure_series(figure, panel, "the slowest job", (sf_style){SF_MARK_CURVE, 0xcc0000});
    for (size_t i = 0; i < bars->count; i++) {
        if (bars->items[i].job != bars->marked) continue;
        add_moment(at, i, bars->items[i].arrival_ns, figure);
        add_moment(at, i, bars->items[i].finish_ns, figure);
    }
}

bool sf_job_bars_draw(const sf_job_bars *bars, sf_job_colours *colours, size_t panel, double low,
                      double high, sf_figure *figure, sf_error *error) {
    size_t *lanes = calloc(bars->count + 1, sizeof *lanes);
    int64_t *free_from_ns = calloc(bars->count + 1, sizeof *free_from_ns);
    bool ok = lanes && free_from_ns;
    if (ok) {
        double count = fmax((double)assign_lanes(bars, lanes, free_from_ns), LEAST_LANES);
        band at = {bars, lanes, low, (high - low) / count};
        add_boxes(&at, colours, panel, figure);
        add_marks(&at, panel, figure);
    }
    free(lanes);
    free(free_from_ns);
    return ok || sf_no_memory(error);
}

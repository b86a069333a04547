// A run has far more blocks than a page has dots, so each SM's time is cut into cells, and a cell
// takes the colour of the model whose blocks ran longest in it.
#include "analysis/plot/kinds.h"
#include "base/array.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 700, MOST_SMS = 4096, USUAL_JOBS = 10, IDLE = -1 };

typedef float cell[SF_COLOURS]; // the block time of each colour, in cells

typedef struct raster {
    const sf_stored_run *run;
    sf_time_range window;
    cell (*sms)[CELLS];
    size_t sm_count, sm_capacity;
    int64_t owners[SF_COLOURS]; // the model of each colour, or in a run of one model its job
    int owner_count;            // past SF_COLOURS, the last colour stands for all the rest
} raster;

static int colour_of(raster *image, int32_t model, int64_t job) {
    int32_t models = image->run->model_count;
    if (models > 1 && models <= SF_COLOURS) return model;
    int64_t owner = models > 1 ? model : job;
    for (int i = 0; i < image->owner_count && i < SF_COLOURS; i++)
        if (image->owners[i] == owner) return i;
    if (image->owner_count >= SF_COLOURS) {
        image->owner_count = SF_COLOURS + 1;
        return SF_COLOURS - 1;
    }
    image->owners[image->owner_count] = owner;
    return image->owner_count++;
}

static double position_of(const raster *image, int64_t time_ns) {
    const sf_time_range *window = &image->window;
    return CELLS *
           (double)(sf_clamp(time_ns, window->from_ns, window->until_ns) - window->from_ns) /
           (double)(window->until_ns - window->from_ns);
}

static bool add_block(void *context, int32_t model, const sf_block_row *block, sf_error *error) {
    raster *image = context;
    if (block->sm < 0 || block->sm >= MOST_SMS) return true;
    size_t needed = (size_t)block->sm + 1;
    if (!SF_RESERVE(image->sms, image->sm_capacity, needed)) return sf_no_memory(error);
    for (; image->sm_count < needed; image->sm_count++)
        memset(image->sms[image->sm_count], 0, sizeof *image->sms);
    int colour = colour_of(image, model, block->job);
    double start = position_of(image, block->start_ns), end = position_of(image, block->end_ns);
    for (int i = (int)start; i < end && i < CELLS; i++)
        image->sms[block->sm][i][colour] += (float)(fmin(end, i + 1) - fmax(start, i));
    return true;
}

static int winner(const cell times) {
    int best = 0;
    for (int i = 1; i < SF_COLOURS; i++)
        if (times[i] > times[best]) best = i;
    return times[best] > 0 ? best : IDLE;
}

static void start_series(const raster *image, int colour, size_t panel, sf_figure *figure) {
    const sf_stored_run *run = image->run;
    char job[32];
    snprintf(job, sizeof job, "job %lld", (long long)image->owners[colour]);
    const char *label = job;
    if (image->owner_count > SF_COLOURS && colour == SF_COLOURS - 1)
        label = "others";
    else if (run->model_count > SF_COLOURS)
        label = run->models[image->owners[colour]].name;
    else if (run->model_count > 1)
        label = colour < run->model_count ? run->models[colour].name : "";
    sf_figure_series(figure, panel, label, sf_nth_style(SF_MARK_BOXES, (size_t)colour));
}

static void add_boxes(const raster *image, int colour, sf_figure *figure) {
    double cell_ms = (figure->x.high - figure->x.low) / CELLS;
    for (size_t sm = 0; sm < image->sm_count; sm++) {
        for (int start = 0, end = 0; start < CELLS; start = ++end) {
            while (end < CELLS && winner(image->sms[sm][end]) == colour) end++;
            if (end == start) continue;
            double half = (end - start) * cell_ms / 2;
            sf_figure_point(figure, (sf_plot_point){figure->x.low + start * cell_ms + half,
                                                    (double)sm, half, 0.5});
        }
    }
}

static void draw(const sf_plot *plot, const raster *image, sf_figure *figure) {
    figure->x = (sf_axis){"time (ms)", .low = (double)image->window.from_ns / 1e6,
                          .high = (double)image->window.until_ns / 1e6};
    figure->y = (sf_axis){"SM", .low = -0.5, .high = (double)image->sm_count - 0.5};
    figure->width_in = 6.2;
    figure->height_in = 3;
    size_t panel = sf_figure_panel(figure, sf_short_spec(plot->groups, image->run));
    for (int colour = 0; colour < SF_COLOURS; colour++) {
        start_series(image, colour, panel, figure);
        add_boxes(image, colour, figure);
    }
}

static bool choose_window(const sf_plot *plot, raster *image, sf_error *error) {
    sf_time_range asked = plot->options.window, *window = &image->window;
    if (asked.from_ns == 0 || asked.until_ns == INT64_MAX) {
        if (!sf_block_window(plot->database, image->run->id, asked.from_ns, USUAL_JOBS, window,
                             error))
            return false;
    }
    if (asked.from_ns > 0) window->from_ns = asked.from_ns;
    if (asked.until_ns < INT64_MAX)
        window->until_ns = asked.until_ns;
    else if (window->from_ns < window->until_ns)
        sf_warn(plot->notes,
                "showing the first jobs, from %s to %s; --from and --until show other times",
                sf_rough_duration(window->from_ns).text, sf_rough_duration(window->until_ns).text);
    return true;
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    if (plot->groups->count > 1 || plot->groups->items->count > 1)
        return sf_bad_input(error, "plot timeline shows one run; choose it with --run or --where");
    raster image = {sf_group_run(plot->groups->items)};
    if (!choose_window(plot, &image, error)) return false;
    if (image.window.from_ns >= image.window.until_ns) return true;
    bool ok = sf_blocks_visit(plot->database, image.run, &image.window, add_block, &image, error);
    if (ok) draw(plot, &image, figure);
    free(image.sms);
    return ok;
}

const sf_plot_kind sf_plot_timeline = {"timeline", "one run's blocks, by SM over time", make,
                                       SF_LOG_BLOCKS, .takes_window = true};

// A run has far more blocks than a page has dots, so each SM's time is cut into cells. A cell takes
// the colour of the model whose blocks ran longest in it, the paler the less of it the SM was busy.
#include "analysis/fleet.h"
#include "analysis/plot/job_bars.h"
#include "base/array.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 500, MOMENTS = 64, SHADES = 8, IDLE = -1 };
enum { MOST_SMS = 4096, USUAL_JOBS = 10, MOST_JOBS = 4000 };

typedef struct cell {
    float times[SF_COLOURS]; // the block time of each colour, in cells
    uint64_t busy;           // a bit for each of its MOMENTS at which the SM had a block
} cell;

typedef struct raster {
    sf_job_bars jobs;
    sf_job_colours colours;
    cell (*sms)[CELLS];
    size_t sm_count, sm_capacity;
} raster;

static int by_number(const void *first, const void *second) {
    int64_t a = ((const sf_job_row *)first)->job, b = ((const sf_job_row *)second)->job;
    return (a > b) - (a < b);
}

static int colour_of(raster *image, int32_t model, int64_t number) {
    sf_job_row unlisted = {number, model};
    const sf_job_row *job = image->jobs.count ? bsearch(&unlisted, image->jobs.items,
                                                        image->jobs.count, sizeof *job, by_number)
                                              : NULL;
    return sf_job_colour(&image->colours, job ? job : &unlisted);
}

static double position_of(const raster *image, int64_t time_ns) {
    const sf_time_range *window = &image->jobs.window;
    return CELLS *
           (double)(sf_clamp(time_ns, window->from_ns, window->until_ns) - window->from_ns) /
           (double)(window->until_ns - window->from_ns);
}

// The bits of a cell's moments before this part of it.
static uint64_t moments_before(double part) {
    long count = lround(part * MOMENTS);
    return count >= MOMENTS ? UINT64_MAX : (UINT64_C(1) << count) - 1;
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
    for (int i = (int)start; i < end && i < CELLS; i++) {
        double from = fmax(start - i, 0), until = fmin(end - i, 1);
        cell *at = &image->sms[block->sm][i];
        at->times[colour] += (float)(until - from);
        at->busy |= moments_before(until) & ~moments_before(from);
    }
    return true;
}

// Its colour times SHADES, plus its shade from 0, the palest.
static int look_of(const cell *at) {
    if (!at->busy) return IDLE;
    int best = 0;
    for (int i = 1; i < SF_COLOURS; i++)
        if (at->times[i] > at->times[best]) best = i;
    long shades = lround((double)__builtin_popcountll(at->busy) * SHADES / MOMENTS);
    return best * SHADES + (int)sf_max(shades, 1) - 1;
}

static void add_boxes(const int *looks, size_t sms, int look, sf_figure *figure) {
    double cell_ms = (figure->x.high - figure->x.low) / CELLS;
    for (size_t sm = 0; sm < sms; sm++) {
        for (int start = 0, end = 0; start < CELLS; start = ++end) {
            while (end < CELLS && looks[sm * CELLS + (size_t)end] == look) end++;
            if (end == start) continue;
            double half = (end - start) * cell_ms / 2;
            sf_figure_point(figure, (sf_plot_point){figure->x.low + start * cell_ms + half,
                                                    (double)sm, half, 0.5});
        }
    }
}

static bool draw_sms(const raster *image, size_t panel, sf_figure *figure, sf_error *error) {
    int *looks = calloc(image->sm_count * CELLS + 1, sizeof *looks);
    if (!looks) return sf_no_memory(error);
    for (size_t i = 0; i < image->sm_count * CELLS; i++)
        looks[i] = look_of(&image->sms[i / CELLS][i % CELLS]);
    for (int look = 0; look < SF_COLOURS * SHADES; look++) {
        int colour = look / SHADES, shade = look % SHADES;
        sf_figure_series(
            figure, panel, "",
            sf_pale(sf_nth_style(SF_MARK_BOXES, (size_t)colour), (shade + 1.0) / SHADES));
        add_boxes(looks, image->sm_count, look, figure);
    }
    free(looks);
    return true;
}

static double percent_busy(const raster *image) {
    double moments = 0;
    for (size_t i = 0; i < image->sm_count * CELLS; i++)
        moments += __builtin_popcountll(image->sms[i / CELLS][i % CELLS].busy);
    return 100 * moments / ((double)image->sm_count * CELLS * MOMENTS);
}

// The jobs take a band above the SMs.
static bool draw(const sf_plot *plot, raster *image, sf_figure *figure, sf_error *error) {
    const sf_time_range *window = &image->jobs.window;
    double sms = (double)image->sm_count, band_low = 1.04 * sms - 0.5, top = 1.35 * sms - 0.5;
    figure->x = (sf_axis){"time (ms)", .low = (double)window->from_ns / 1e6,
                          .high = (double)window->until_ns / 1e6};
    figure->y = (sf_axis){"SM", .low = -0.5, .high = top};
    for (size_t sm = 0, step = (size_t)exp2(fmax(ceil(log2(sms / 5)), 0)); sm < image->sm_count;
         sm += step)
        sf_figure_tic(figure, &figure->y, (double)sm, sf_real_text((double)sm).text);
    sf_figure_tic(figure, &figure->y, (band_low + top) / 2, "jobs");
    figure->width_in = 6.2;
    figure->height_in = 3.6;
    char title[200], gpu[24] = "";
    if (sf_is_of_fleet(image->jobs.run))
        snprintf(gpu, sizeof gpu, ", GPU %d", image->jobs.gpu_index);
    snprintf(title, sizeof title,
             "%.100s%s: these SMs are busy %.0f%% of this time; pale is idle or waiting",
             sf_short_spec(plot->groups, image->jobs.run), gpu, percent_busy(image));
    size_t panel = sf_figure_panel(figure, title);
    return draw_sms(image, panel, figure, error) &&
           sf_job_bars_draw(&image->jobs, &image->colours, panel, band_low, top, figure, error);
}

static bool choose_window(const sf_plot *plot, raster *image, sf_error *error) {
    sf_time_range asked = plot->options.window, *window = &image->jobs.window;
    if (asked.from_ns == 0 || asked.until_ns == INT64_MAX) {
        if (!sf_block_window(plot->database, image->jobs.run->id, asked.from_ns,
                             (int64_t)USUAL_JOBS * sf_gpus_of(image->jobs.run).count, window,
                             error))
            return false;
    }
    // Leave room for the first arrival, and for the host to see the last finish.
    int64_t margin_ns = (window->until_ns - window->from_ns) / 25;
    *window = (sf_time_range){sf_max(window->from_ns - margin_ns, 0), window->until_ns + margin_ns};
    if (asked.from_ns > 0) window->from_ns = asked.from_ns;
    if (asked.until_ns < INT64_MAX)
        window->until_ns = asked.until_ns;
    else if (window->from_ns < window->until_ns)
        sf_warn(plot->notes,
                "showing the first jobs, from %s to %s; --from and --until show other times",
                sf_rough_duration(window->from_ns).text, sf_rough_duration(window->until_ns).text);
    return true;
}

static bool choose_gpu(const sf_plot *plot, const sf_stored_run *run, int32_t *gpu_index,
                       sf_error *error) {
    sf_gpu_span gpus = sf_gpus_of(run);
    *gpu_index = plot->options.has_gpu ? plot->options.gpu_index : gpus.first;
    if (gpus.count > 1 && !plot->options.has_gpu)
        sf_warn(plot->notes, "showing GPU 0 of %d; --gpu-index shows another", gpus.count);
    return (*gpu_index >= gpus.first && *gpu_index < gpus.first + gpus.count) ||
           sf_bad_input(error, "run %lld has no GPU %d; its first is %d, and it has %d",
                        (long long)run->id, *gpu_index, gpus.first, gpus.count);
}

static bool make(const sf_plot *plot, sf_figure *figure, sf_error *error) {
    if (plot->groups->count > 1 || plot->groups->items->count > 1)
        return sf_bad_input(error, "plot timeline shows one run; choose it with --run or --where");
    const sf_stored_run *run = sf_group_run(plot->groups->items);
    raster image = {{run, .most = MOST_JOBS, .marked = SF_ABSENT}, {run}};
    if (!choose_gpu(plot, run, &image.jobs.gpu_index, error)) return false;
    const sf_time_range *window = &image.jobs.window;
    if (!choose_window(plot, &image, error)) return false;
    if (window->from_ns >= window->until_ns) return true;
    bool ok = sf_job_bars_read(&image.jobs, plot->database, error) &&
              sf_blocks_visit(plot->database, run, image.jobs.gpu_index, window, add_block, &image,
                              error) &&
              (image.sm_count == 0 || draw(plot, &image, figure, error));
    if (ok && image.jobs.stride > 1)
        sf_warn(plot->notes, "1 job in %lld has a bar", (long long)image.jobs.stride);
    free(image.jobs.items);
    free(image.sms);
    return ok;
}

const sf_plot_kind sf_plot_timeline = {"timeline",
                                       "one run's jobs, and its blocks by SM, over time", make,
                                       SF_LOG_BLOCKS, .takes_window = true};

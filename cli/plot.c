#include "analysis/plot/plot.h"
#include "analysis/percentile.h"
#include "analysis/plot/gnuplot.h"
#include "base/options.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_METRIC = 256,
    KEY_BY_MODEL,
    KEY_MODEL,
    KEY_KEEP,
    KEY_X,
    KEY_GPU_INDEX,
    KEY_TITLE,
    KEY_SIZE,
    KEY_XRANGE,
    KEY_YRANGE
};

typedef struct request {
    const char *kind, *path, *image;
    sf_selection selection;
    sf_plot_options options;
    bool keep;
} request;

static const struct argp_option options[] = {
    {"output", 'o', "FILE", 0, "The image: .svg, .png or .pdf"},
    {"metric", KEY_METRIC, "NAME", 0,
     "The latency to show: mean, max, or a percentile such as p99.9"},
    {"x", KEY_X, "KEY", 0, "Put this swept key, or `policy`, on the x axis"},
    {"by-model", KEY_BY_MODEL, 0, 0, "A panel for each model"},
    {"model", KEY_MODEL, "NAME", 0, "Only this model's jobs"},
    {"gpu-index", KEY_GPU_INDEX, "I", 0, "The GPU of a fleet that a timeline shows (0)"},
    {"title", KEY_TITLE, "TEXT", 0, "A line above the one that names the workload and the device"},
    {"size", KEY_SIZE, "WxH", 0, "The image's size in inches, such as 6x4"},
    {"xrange", KEY_XRANGE, "LOW..HIGH", 0, "In the axis's own unit; either end may be left out"},
    {"yrange", KEY_YRANGE, "LOW..HIGH", 0, "Likewise"},
    {"keep", KEY_KEEP, 0, 0, "Keep the gnuplot script, with its data, beside the image as .gp"},
    {0},
};

// Reads the `length` bytes at `text`. With none, it gives nothing and succeeds.
static bool parse_end(const char *text, size_t length, bool *given, double *value) {
    char copy[64];
    sf_error ignored;
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);
    *given = length > 0;
    return !*given ||
           (length < sizeof copy && sf_parse_real(copy, value, &ignored) && fabs(*value) < 1e30);
}

static bool parse_pair(const char *text, const char *between, sf_axis_range *pair) {
    const char *split = strstr(text, between), *second = split ? split + strlen(between) : NULL;
    return split && parse_end(text, (size_t)(split - text), &pair->has_low, &pair->low) &&
           parse_end(second, strlen(second), &pair->has_high, &pair->high);
}

static bool parse_range(const char *text, sf_axis_range *range) {
    return parse_pair(text, "..", range) &&
           (!range->has_low || !range->has_high || range->low < range->high);
}

static bool parse_size(const char *text, sf_plot_options *into) {
    enum { MOST_INCHES = 50 };
    sf_axis_range size = {0};
    bool ok = parse_pair(text, "x", &size);
    into->width_in = size.low;
    into->height_in = size.high;
    return ok && fmin(size.low, size.high) > 0 && fmax(size.low, size.high) <= MOST_INCHES;
}

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &asked->selection;
        state->child_inputs[1] = &asked->options.window;
        break;
    case 'o': asked->image = argument; break;
    case KEY_METRIC: asked->options.metric = argument; break;
    case KEY_BY_MODEL: asked->options.by_model = true; break;
    case KEY_MODEL: asked->options.model = argument; break;
    case KEY_X: asked->options.x = argument; break;
    case KEY_GPU_INDEX: {
        int64_t index = 0;
        sf_error error;
        sf_option option = {"--gpu-index", SF_OPTION_INTEGER, .max = INT32_MAX};
        if (!sf_option_set(&option, &index, argument, &error))
            argp_error(state, "%s", error.message);
        asked->options.has_gpu = true;
        asked->options.gpu_index = (int32_t)index;
        break;
    }
    case KEY_TITLE: asked->options.title = argument; break;
    case KEY_SIZE:
        if (!parse_size(argument, &asked->options))
            argp_error(state, "--size: give the width and height in inches, up to 50, as in 6x4");
        break;
    case KEY_XRANGE:
    case KEY_YRANGE:
        if (!parse_range(argument,
                         key == KEY_XRANGE ? &asked->options.x_range : &asked->options.y_range))
            argp_error(state,
                       "--%crange: give two rising numbers, as in 0.5..20, or one, as in ..20",
                       key == KEY_XRANGE ? 'x' : 'y');
        break;
    case KEY_KEEP: asked->keep = true; break;
    case ARGP_KEY_ARG:
        if (asked->path) argp_error(state, "give one database; `sofrito merge` joins several");
        *(asked->kind ? &asked->path : &asked->kind) = argument;
        break;
    case ARGP_KEY_END:
        if (!asked->kind) argp_error(state, "name a kind of plot, such as cdf");
        if (!asked->path) asked->path = SF_USUAL_DATABASE;
        if (!asked->image) argp_error(state, "name the image with -o, such as -o plot.svg");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static char *list_kinds(int key, const char *text, void *input) {
    (void)input;
    char *help = NULL;
    size_t length;
    FILE *out = key == ARGP_KEY_HELP_POST_DOC ? open_memstream(&help, &length) : NULL;
    if (!out) return (char *)text;
    fputs("Kinds:\n", out);
    for (const sf_plot_kind *const *kind = sf_plot_kinds; *kind; kind++)
        fprintf(out, "  %-19s %s\n", (*kind)->name, (*kind)->summary);
    fprintf(out, "\n%s", text);
    fclose(out);
    return help;
}

static const struct argp parser = {
    options,
    parse,
    "KIND [DB] -o FILE",
    "Draw the latest experiment's runs, through gnuplot. DB is " SF_USUAL_DATABASE
    " unless you name another."
    "\vExamples:\n  sofrito plot latency-throughput -o latency.svg --by-model\n"
    "  sofrito plot latency-throughput -o slots.png --x slots --metric p99.9",
    sf_cli_selection_and_window_flags,
    list_kinds};

static bool keep_script(const char *image, const sf_figure *figure, sf_image_format format,
                        sf_error *error) {
    char *path = sf_format("%.*s.gp", (int)(strrchr(image, '.') - image), image);
    if (!path) return sf_no_memory(error);
    sf_output output;
    bool ok = sf_output_open(path, &output, error);
    if (ok) sf_script_write(output.file, figure, format, image);
    ok = ok && sf_output_close(&output, true, error);
    if (ok) sf_warn(&sf_cli_notes, "wrote %s; after editing it, run gnuplot on it", path);
    free(path);
    return ok;
}

static bool save_image(const char *path, const sf_figure *figure, sf_image_format format,
                       sf_error *error) {
    sf_image image = {0};
    sf_output output;
    bool ok =
        sf_gnuplot_draw(figure, format, &image, error) && sf_output_open(path, &output, error);
    if (ok) fwrite(image.bytes, 1, image.length, output.file);
    free(image.bytes);
    ok = ok && sf_output_close(&output, true, error);
    if (ok) sf_warn(&sf_cli_notes, "wrote %s", path);
    return ok;
}

static bool measure_metric(const char *metric, sf_summaries *runs, sf_database *database,
                           sf_error *error) {
    double fraction;
    return !metric || sf_latency_metric(metric) != SF_CHOSEN ||
           (sf_percentile_parse(metric, &fraction, error) &&
            sf_measure_percentile(runs, database, fraction, error));
}

static bool make_figure(const request *asked, const sf_plot_kind *kind, sf_database *database,
                        sf_figure *figure, sf_error *error) {
    sf_comparison comparison = {0};
    sf_summaries summaries = {0};
    sf_groups groups = {0};
    sf_plot plot = {database, kind->compares ? &comparison.groups : &groups, &comparison,
                    asked->options, &sf_cli_notes};
    bool ok = kind->compares
                  ? sf_compare(&database, 1, &asked->selection, &comparison, &sf_cli_notes, error)
                  : sf_cli_summarize(database, &asked->selection, &summaries, error) &&
                        sf_groups_make(summaries.items, summaries.count, &groups, error);
    const char *metric = asked->options.metric;
    ok = ok && measure_metric(metric, &summaries, database, error) &&
         measure_metric(metric, &comparison.simulated, database, error) &&
         measure_metric(metric, &comparison.live, database, error) &&
         sf_plot_make(kind, &plot, figure, error);
    sf_groups_free(&groups);
    sf_summaries_free(&summaries);
    sf_comparison_free(&comparison);
    return ok;
}

static bool plot(const request *asked, sf_error *error) {
    sf_image_format format;
    const sf_plot_kind *kind = sf_plot_kind_find(asked->kind, &asked->options, error);
    if (!kind || !sf_image_format_of(asked->image, &format, error)) return false;
    sf_figure figure = {0};
    sf_database *database = sf_database_open(asked->path, SF_DATABASE_READ, error);
    bool ok = database && make_figure(asked, kind, database, &figure, error);
    sf_database_close(database);
    ok = ok && (!asked->keep || keep_script(asked->image, &figure, format, error)) &&
         save_image(asked->image, &figure, format, error);
    sf_figure_free(&figure);
    return ok;
}

int sf_command_plot(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    sf_error error;
    bool ok = plot(&asked, &error);
    sf_cli_selection_free(&asked.selection);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

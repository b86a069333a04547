#include "analysis/plot/script.h"

#include "analysis/plot/page.h"
#include "base/array.h"
#include "base/utf8.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { FILLED_SHAPES = 6 };

bool sf_image_format_of(const char *path, sf_image_format *format, sf_error *error) {
    static const char *const endings[] = {[SF_SVG] = ".svg", [SF_PNG] = ".png", [SF_PDF] = ".pdf"};
    const char *ending = strrchr(path, '.');
    for (*format = SF_SVG; ending && *format <= SF_PDF; ++*format)
        if (strcasecmp(ending, endings[*format]) == 0) return true;
    return sf_bad_input(error, "%s: a plot's name must end in .svg, .png or .pdf", path);
}

// gnuplot misreads a doubled quote at the start of a string or beside another, so each quote is
// joined in from a string of its own.
static const char quote[] = "'.\"'\".'";

// Within single quotes gnuplot expands nothing. A tic's label is a format, though, and the SVG
// terminal lets "&#x" and "]]>" through unescaped: a space of no width breaks those up.
static void put_character(FILE *out, const char *at, bool is_format) {
    size_t length = sf_utf8_length(at);
    if (length == 0 || (unsigned char)*at < ' ')
        fputc('?', out);
    else if (*at == '\'')
        fputs(quote, out);
    else
        fwrite(at, 1, length, out);
    if (*at == '%' && is_format) fputc(*at, out);
    if (strncmp(at, "&#", 2) == 0 || strncmp(at, "]>", 2) == 0) fputs("\u200b", out);
}

// Long labels tend to differ at one end or the other.
static void put_label(FILE *out, const char *text, bool is_format) {
    int64_t count = 0, half = SF_LONGEST_LABEL / 2;
    for (const char *at = text; *at; at = sf_utf8_next(at)) count++;
    fputc('\'', out);
    for (int64_t i = 0; i < count; i++, text = sf_utf8_next(text)) {
        if (i < half || i >= count - half)
            put_character(out, text, is_format);
        else if (i == half)
            fputs("…", out);
    }
    fputc('\'', out);
}

// "./" keeps a name that starts with "|" from being a command.
static void put_output(FILE *out, const char *path) {
    fprintf(out, "set output '%s", path[0] == '/' ? "" : "./");
    for (; *path; path++) {
        if (*path == '\'')
            fputs(quote, out);
        else
            fputc(*path == '\n' ? '?' : *path, out);
    }
    fputs("'\n", out);
}

// The scales make text, lines and points the same size in each format.
static void put_terminal(FILE *out, const sf_page *page, sf_image_format format) {
    double width = page->width_in, height = page->height_in;
    if (format == SF_SVG)
        fprintf(out, "set terminal svg size %.0f,%.0f font 'Helvetica,14' background 'white'",
                96 * width, 96 * height);
    else if (format == SF_PNG)
        fprintf(out,
                "set terminal pngcairo size %.0f,%.0f font 'Helvetica,10' fontscale 2 linewidth 2 "
                "pointscale 2 dashlength 2",
                192 * width, 192 * height);
    else
        fprintf(out,
                "set terminal pdfcairo size %.2fin,%.2fin font 'Helvetica,10' fontscale 0.75 "
                "pointscale 0.75 linewidth 1.5 dashlength 1.6",
                width, height);
    fputs(" noenhanced\n", out);
}

static void put_data(FILE *out, const sf_figure *figure, size_t index) {
    const sf_plot_series *series = &figure->series[index];
    fputs("\n# ", out);
    put_label(out, series->label, false);
    fprintf(out, ": x, y, x low, x high, y low, y high, overloaded\n$series%zu << END\n", index);
    for (size_t i = 0; i < series->count; i++) {
        const sf_plot_point *at = &series->points[i];
        double x_floor = figure->x.log ? figure->x.low : -INFINITY;
        double y_floor = figure->y.log ? figure->y.low : -INFINITY;
        fprintf(out, "%.10g %.8g %.10g %.10g %.8g %.8g %d\n", at->x, at->y,
                fmax(at->x - at->x_margin, x_floor), at->x + at->x_margin,
                fmax(at->y - at->y_margin, y_floor), at->y + at->y_margin, at->overloaded);
    }
    fputs("END\n", out);
}

static void put_tics(FILE *out, char name, const sf_axis *axis, bool labelled) {
    fprintf(out, "set %ctics (", name);
    for (size_t i = 0; i < axis->tic_count; i++) {
        put_label(out, labelled ? axis->tics[i].label : "", true);
        fprintf(out, " %.10g%s", axis->tics[i].value, i + 1 < axis->tic_count ? ", " : "");
    }
    fputs(")\n", out);
}

static void put_axis(FILE *out, char name, const sf_axis *axis) {
    if (axis->log) fprintf(out, "set logscale %c\n", name);
    fprintf(out, "set %crange [%.10g:%.10g]\n%c_label = ", name, axis->low, axis->high, name);
    put_label(out, axis->label, false);
    fprintf(out, "\nset %ctics nomirror out scale 0.5\n", name);
    put_tics(out, name, axis, true);
}

// gnuplot's filled point types; each one's outline is the type before it.
static int point_type(const sf_style *style) {
    static const int types[FILLED_SHAPES] = {7, 5, 9, 13, 11, 15};
    return types[style->shape % FILLED_SHAPES];
}

static void put_style(FILE *out, const sf_style *style) {
    static const char *const marks[] = {
        [SF_MARK_CURVE] = "linespoints linewidth 1.5",
        [SF_MARK_POINTS] = "points",
        [SF_MARK_LINE] = "linespoints linewidth 1.5 pointnumber 5",
        [SF_MARK_TICKS] = "points pointtype '|'",
        [SF_MARK_BOXES] = "boxxyerror fillstyle solid noborder",
        [SF_MARK_GUIDE] = "lines",
    };
    fprintf(out, "with %s linecolor '#%06x'", marks[style->mark], style->colour);
    if (style->mark < SF_MARK_TICKS) fprintf(out, " pointtype %d", point_type(style));
    if (style->dashed && style->mark != SF_MARK_POINTS) fputs(" dashtype 2", out);
}

static bool has_intervals(const sf_plot_series *series) {
    for (size_t i = 0; i < series->count; i++)
        if (series->points[i].x_margin > 0 || series->points[i].y_margin > 0) return true;
    return false;
}

static void put_series(FILE *out, const sf_plot_series *series, size_t index) {
    const sf_style *style = &series->style;
    bool boxes = style->mark == SF_MARK_BOXES;
    if (!boxes && has_intervals(series))
        fprintf(out,
                ", \\\n  $series%zu using 1:2:3:4:5:6 with xyerrorbars linewidth 0.7 linecolor "
                "'#%06x' pointtype -1",
                index, style->colour);
    fprintf(out, ", \\\n  $series%zu using 1:2%s ", index, boxes ? ":3:4:5:6" : "");
    put_style(out, style);
    if (!sf_has_overloaded(series)) return;
    const char *hollow =
        ", \\\n  $series%zu using 1:($7 > 0 ? $2 : NaN) with points linecolor '#%06x' "
        "pointtype %d pointsize 1.3 * mark_size";
    fprintf(out, hollow, index, 0xffffff, point_type(style));
    fprintf(out, hollow, index, style->colour, point_type(style) - 1);
}

// The panels share their axes, so only the outer ones label them.
static void put_panel(FILE *out, const sf_figure *figure, const sf_page *page, size_t panel) {
    sf_box box = sf_panel_box(page, panel);
    fprintf(out,
            "\nset lmargin at screen %.4f; set rmargin at screen %.4f\n"
            "set tmargin at screen %.4f; set bmargin at screen %.4f\n",
            box.left_in / page->width_in, box.right_in / page->width_in,
            box.top_in / page->height_in, box.bottom_in / page->height_in);
    size_t column = panel % (size_t)page->columns;
    bool lowest = panel + (size_t)page->columns >= figure->panel_count;
    fprintf(out, "set xlabel %s; set ylabel %s\n", lowest ? "x_label" : "''",
            column == 0 ? "y_label" : "''");
    if (panel > 0 && column < 2) put_tics(out, 'y', &figure->y, column == 0);
    fputs("set title ", out);
    put_label(out, figure->panels[panel], false);
    fputs(" offset 0,-0.7\nplot NaN", out);
    for (size_t i = 0; i < figure->series_count; i++)
        if (figure->series[i].panel == panel && figure->series[i].count)
            put_series(out, &figure->series[i], i);
    fputs(panel ? "\n" : "\nunset label\n", out);
}

static void put_heading(FILE *out, const char *text, double height, const char *style) {
    if (!text) return;
    fputs("set label ", out);
    put_label(out, text, false);
    fprintf(out, " at screen 0.5,%.4f center %s\n", height, style);
}

// Each entry is placed on its own: gnuplot's layout of a key differs from format to format.
static void put_legend(FILE *out, const sf_figure *figure, const sf_page *page) {
    fputs("\n# The legend\n"
          "unset title; unset xlabel; unset ylabel; unset tics; unset border; unset grid\n"
          "set key left center Left reverse samplen 3\n",
          out);
    for (sf_legend_entry entry = {0}; sf_legend_next(figure, page, &entry);) {
        fprintf(out, "set key at screen %.4f,%.4f; plot NaN notitle, keyentry ",
                entry.left_in / page->width_in, entry.middle_in / page->height_in);
        if (entry.style)
            put_style(out, entry.style);
        else
            fputs("with points linecolor '#555555' pointtype 6 pointsize 1.3 * mark_size", out);
        fputs(" title ", out);
        put_label(out, entry.label, false);
        fputc('\n', out);
    }
}

void sf_script_write(FILE *out, const sf_figure *figure, sf_image_format format,
                     const char *image) {
    sf_page page = sf_page_of(figure);
    fputs("set encoding utf8\n", out);
    put_terminal(out, &page, format);
    put_output(out, image);
    for (size_t i = 0; i < figure->series_count; i++)
        if (figure->series[i].count) put_data(out, figure, i);
    fputs("\nset border 3\nset grid linetype 1 linewidth 0.5 linecolor '#dddddd'\n"
          "set clip two\nset errorbars 0.5\nset dashtype 2 (8, 4)\n",
          out);
    fprintf(out, "mark_size = %s; set pointsize mark_size\n", format == SF_SVG ? "0.55" : "0.7");
    put_axis(out, 'x', &figure->x);
    put_axis(out, 'y', &figure->y);
    // Its lines of text are further apart.
    if (format == SF_SVG)
        fputs("set xtics offset 0,0.3; set xlabel offset 0,0.8; set ylabel offset 0.5,0\n", out);
    else
        fputs("set ylabel offset -0.7,0\n", out);
    fputs("unset key\nset multiplot\n", out);
    put_heading(out, figure->title, page.title_in / page.height_in,
                format == SF_SVG ? "font ',17'" : "font ',12'");
    put_heading(out, figure->caption, page.caption_in / page.height_in, "textcolor '#555555'");
    for (size_t i = 0; i < figure->panel_count; i++) put_panel(out, figure, &page, i);
    put_legend(out, figure, &page);
    fputs("unset multiplot\n", out);
}

#include "analysis/plot/page.h"

#include "base/array.h"
#include "base/utf8.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static const double EM_IN = 10.0 / 72, LINE_IN = 0.19, SAMPLE_IN = 0.66, EDGE_IN = 0.05;
static const double RIGHT_IN = 0.25, COLUMN_GAP_IN = 0.3, TITLE_IN = 0.22, X_AXIS_IN = 0.55;

// In ems. gnuplot cannot measure text for us, so these suit DejaVu Sans, the widest font that is
// likely to stand in for Helvetica.
static double character_ems(const char *at) {
    if (sf_utf8_length(at) > 2) return 1;
    if (strchr(" ,./:()-fijlrtI'", *at)) return 0.36;
    if (strchr("%=+<>^mwMW@", *at)) return 0.92;
    return isupper((unsigned char)*at) ? 0.72 : 0.62;
}

static double text_in(const char *text) {
    double ems = 0;
    int64_t count = 0;
    for (; *text; text = sf_utf8_next(text), count++) ems += character_ems(text);
    return EM_IN * ems * (count > SF_LONGEST_LABEL ? SF_LONGEST_LABEL / (double)count : 1);
}

static bool is_in_legend(const sf_figure *figure, size_t index) {
    const sf_plot_series *series = &figure->series[index];
    for (size_t i = 0; i < index; i++)
        if (figure->series[i].count && strcmp(figure->series[i].label, series->label) == 0)
            return false;
    return series->count && *series->label;
}

static bool find_entry(const sf_figure *figure, sf_legend_entry *entry) {
    while (entry->next_series < figure->series_count) {
        const sf_plot_series *series = &figure->series[entry->next_series];
        entry->label = series->label;
        entry->style = &series->style;
        if (is_in_legend(figure, entry->next_series++)) return true;
    }
    if (entry->next_series++ > figure->series_count) return false;
    entry->label = "overloaded";
    entry->style = NULL;
    for (size_t i = 0; i < figure->series_count; i++)
        if (sf_has_overloaded(&figure->series[i])) return true;
    return false;
}

bool sf_legend_next(const sf_figure *figure, const sf_page *page, sf_legend_entry *entry) {
    if (!find_entry(figure, entry)) return false;
    int row = entry->count++ % page->legend_rows;
    if (row == 0) entry->left_in = fmax(entry->right_in, page->legend_left_in);
    entry->middle_in = EDGE_IN + LINE_IN * (page->legend_rows - row - 0.5);
    entry->right_in = fmax(entry->right_in, entry->left_in + SAMPLE_IN + text_in(entry->label));
    return true;
}

// Takes the fewest rows that fit. A long legend is worth a slightly wider page. Gives its width.
static double fit_legend(const sf_figure *figure, sf_page *page, double room_in) {
    for (page->legend_rows = 1;; page->legend_rows++) {
        sf_legend_entry entry = {0};
        while (sf_legend_next(figure, page, &entry)) continue;
        if (entry.count == 0) page->legend_rows = 0;
        bool may_widen = page->legend_rows > 6 && !figure->page_width_in;
        if (entry.count <= page->legend_rows || entry.right_in <= (may_widen ? 1.3 : 1) * room_in)
            return entry.right_in;
    }
}

// From 0 at its low end to 1 at its high end.
static double part_along(const sf_axis *axis, double value) {
    return axis->log ? log(value / axis->low) / log(axis->high / axis->low)
                     : (value - axis->low) / (axis->high - axis->low);
}

// The least at which its tics' labels stay apart.
static double least_length_in(const sf_axis *axis) {
    double length_in = 0;
    for (size_t i = 0; i < axis->tic_count; i++) {
        for (size_t j = 0; j < i; j++) {
            const sf_tic *a = &axis->tics[i], *b = &axis->tics[j];
            double apart = fabs(part_along(axis, a->value) - part_along(axis, b->value));
            double needed_in = (text_in(a->label) + text_in(b->label)) / 2 + EDGE_IN;
            if (apart > 0) length_in = fmax(length_in, needed_in / apart);
        }
    }
    return length_in;
}

static void size_panels(const sf_figure *figure, sf_page *page) {
    size_t columns = (size_t)sf_min(page->columns, 3);
    page->panel_width_in =
        figure->width_in ? figure->width_in : (double[]){4.1, 2.8, 1.9}[columns - 1];
    page->panel_height_in =
        figure->height_in ? figure->height_in : (double[]){2.6, 2, 1.5}[columns - 1];
    page->panel_width_in = fmax(page->panel_width_in, least_length_in(&figure->x));
    page->top_in = 0.13;
    for (size_t i = 0; i < figure->panel_count; i++) {
        if (*figure->panels[i]) page->top_in = 0.13 + TITLE_IN;
        page->panel_width_in = fmax(page->panel_width_in, text_in(figure->panels[i]));
    }
    page->row_gap_in = page->top_in + 0.32;
    for (size_t i = 0; i < figure->y.tic_count; i++)
        page->left_in = fmax(page->left_in, text_in(figure->y.tics[i].label));
    page->left_in += *figure->y.label ? 0.5 : 0.25;
}

static void lay_out_across(const sf_figure *figure, sf_page *page) {
    double grid_in = page->left_in + page->columns * (page->panel_width_in + COLUMN_GAP_IN) -
                     COLUMN_GAP_IN + RIGHT_IN;
    if (figure->page_width_in) {
        page->panel_width_in += (figure->page_width_in - grid_in) / page->columns;
        grid_in = figure->page_width_in;
    }
    double legend_in = fit_legend(figure, page, grid_in);
    double heading_in = fmax(figure->title ? 1.2 * text_in(figure->title) : 0,
                             figure->caption ? text_in(figure->caption) : 0);
    page->width_in = figure->page_width_in ? grid_in : fmax(grid_in, fmax(legend_in, heading_in));
    page->left_in += (page->width_in - grid_in) / 2;
    page->legend_left_in = fmax((page->width_in - legend_in) / 2, 0);
}

static void lay_out_down(const sf_figure *figure, sf_page *page) {
    double title_in = figure->title ? TITLE_IN : 0, caption_in = figure->caption ? LINE_IN : 0;
    page->top_in += title_in + caption_in + EDGE_IN;
    page->height_in = page->top_in + page->rows * (page->panel_height_in + page->row_gap_in) -
                      page->row_gap_in + X_AXIS_IN + LINE_IN * page->legend_rows + 2 * EDGE_IN;
    if (figure->page_height_in) {
        page->panel_height_in += (figure->page_height_in - page->height_in) / page->rows;
        page->height_in = figure->page_height_in;
    }
    page->title_in = page->height_in - EDGE_IN - title_in / 2;
    page->caption_in = page->height_in - EDGE_IN - title_in - caption_in / 2;
}

sf_page sf_page_of(const sf_figure *figure) {
    sf_page page = {.columns = (int)ceil(sqrt((double)figure->panel_count))};
    if (figure->panel_count == 3) page.columns = 3;
    page.rows = (int)sf_divide_up((int64_t)figure->panel_count, page.columns);
    size_panels(figure, &page);
    lay_out_across(figure, &page);
    lay_out_down(figure, &page);
    return page;
}

sf_box sf_panel_box(const sf_page *page, size_t panel) {
    int row = (int)panel / page->columns, column = (int)panel % page->columns;
    double left = page->left_in + column * (page->panel_width_in + COLUMN_GAP_IN);
    double top = page->height_in - page->top_in - row * (page->panel_height_in + page->row_gap_in);
    return (sf_box){left, left + page->panel_width_in, top - page->panel_height_in, top};
}

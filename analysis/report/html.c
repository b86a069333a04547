#include "analysis/plot/gnuplot.h"
#include "analysis/plot/kinds.h"
#include "analysis/report/report.h"
#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>

// Past this many runs, a table for each would swamp the page.
enum { MOST_RUN_SECTIONS = 400 };

// Up to this many runs get a curve each, and this many models a panel each.
enum { FEW = 12 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<title>Sofrito report</title>\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white;\n"
    "       max-width: 90em; margin: 2em auto; padding: 0 1em }\n"
    "h2 { margin-top: 1.6em; border-bottom: 1px solid #ccc }\n"
    "div { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .5em 0 }\n"
    "th, td { padding: .15em .7em; text-align: right; white-space: nowrap }\n"
    "th { border-bottom: 1px solid #888 }\n"
    "tr:nth-child(even) { background: #f3f5f7 }\n"
    ".left { text-align: left }\n"
    "figure { display: inline-block; vertical-align: top; margin: .5em 1em .5em 0 }\n"
    "figcaption, .note { color: #555; white-space: pre-line }\n"
    "svg { max-width: 100%; height: auto }\n"
    "summary { cursor: pointer }\n"
    "details details { margin-left: 1em }\n"
    "</style>\n<h1>Sofrito report</h1>\n";

static void put_text(FILE *out, const char *text) {
    while (*text) {
        size_t length = sf_utf8_length(text);
        if (length == 0)
            fputc('?', out);
        else if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fwrite(text, 1, length, out);
        text += length ? length : 1;
    }
}

static void put_element(FILE *out, const char *open, const char *text, const char *close) {
    fputs(open, out);
    put_text(out, text);
    fputs(close, out);
}

// Frees the table.
static bool put_table(FILE *out, sf_table *table, sf_error *error) {
    bool ok = !table->failed || sf_no_memory(error);
    fputs("<div><table>\n", out);
    for (size_t i = 0; ok && i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        fprintf(out, "%s<%s%s>", column ? "" : "\n<tr>", i == column ? "th" : "td",
                table->aligns[column] == SF_LEFT ? " class=\"left\"" : "");
        put_text(out, table->cells[i]);
    }
    fputs("\n</table></div>\n", out);
    sf_table_free(table);
    return ok;
}

// Text that the table's own printers make, to be escaped.
typedef struct capture {
    FILE *file;
    char *text;
    size_t length;
} capture;

static bool begin_capture(capture *kept, sf_error *error) {
    *kept = (capture){0};
    kept->file = open_memstream(&kept->text, &kept->length);
    return kept->file || sf_no_memory(error);
}

static bool put_capture(FILE *out, const char *open, capture *kept, const char *close,
                        sf_error *error) {
    bool ok = fclose(kept->file) == 0 || sf_no_memory(error);
    if (ok) put_element(out, open, kept->text, close);
    free(kept->text);
    return ok;
}

static bool put_options(FILE *out, const sf_settings *options, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "option", SF_LEFT);
    sf_table_column(&table, "value", SF_LEFT);
    for (size_t i = 0; i < options->count; i++) {
        sf_table_cell(&table, "%s", options->items[i].key);
        sf_table_cell(&table, "%s", options->items[i].value);
    }
    fputs("<details><summary>options</summary>\n", out);
    bool ok = put_table(out, &table, error);
    fputs("</details>\n", out);
    return ok;
}

static bool put_run(FILE *out, const sf_summary *summary, bool open, sf_error *error) {
    capture kept;
    if (!begin_capture(&kept, error)) return false;
    sf_report_heading(kept.file, &summary->run);
    if (!put_capture(out, open ? "<details open><summary>" : "<details><summary>", &kept,
                     "</summary>\n", error))
        return false;
    sf_table table = {0};
    sf_report_models(summary, &table);
    if (!put_table(out, &table, error) || !begin_capture(&kept, error)) return false;
    sf_report_remarks(kept.file, summary);
    for (size_t i = 0; i < summary->run.warning_count; i++)
        fprintf(kept.file, "warning: %s\n", summary->run.warnings[i]);
    bool ok = put_capture(out, "<p class=\"note\">", &kept, "</p>\n", error) &&
              put_options(out, &summary->run.options, error);
    fputs("</details>\n", out);
    return ok;
}

static bool put_plot(FILE *out, const sf_plot_kind *kind, const sf_plot *plot, sf_error *error) {
    sf_figure figure;
    sf_image image = {0};
    bool ok =
        sf_plot_make(kind, plot, &figure, error) && sf_gnuplot_draw(&figure, SF_SVG, &image, error);
    const char *svg = ok ? strstr(image.bytes, "<svg") : NULL;
    if (svg) {
        fprintf(out, "<figure>%s", svg);
        put_element(out, "<figcaption>", kind->summary, plot->options.by_model ? ", by model" : "");
        fputs("</figcaption></figure>\n", out);
    }
    free(image.bytes);
    sf_figure_free(&figure);
    return ok;
}

static bool has_thresholds(const sf_groups *groups) {
    for (size_t i = 0; i < groups->key_count; i++)
        if (strcmp(groups->keys[i], "threshold") == 0) return true;
    return false;
}

// Those that suit the runs.
static bool put_plots(FILE *out, sf_database *database, const sf_groups *groups, sf_error *error) {
    sf_plot plot = {database, groups, .options.window = SF_WHOLE_RUN}, by_model = plot;
    by_model.options.by_model = true;
    bool few = groups->count <= FEW;
    bool fairness = has_thresholds(groups);
    bool loads = !fairness && groups->count > 1 && groups->key_count > 0;
    bool models = groups->model_count > 1 && groups->model_count <= FEW;
    return (!loads || put_plot(out, &sf_plot_latency_throughput, &plot, error)) &&
           (!fairness || put_plot(out, &sf_plot_fairness, &plot, error)) &&
           (!few || (put_plot(out, &sf_plot_cdf, &plot, error) &&
                     put_plot(out, &sf_plot_queue, &plot, error))) &&
           (!models || !(loads || few) ||
            put_plot(out, loads ? &sf_plot_latency_throughput : &sf_plot_cdf, &by_model, error));
}

static bool put_overview(FILE *out, const sf_groups *groups, size_t runs, sf_error *error) {
    sf_table table = {0};
    sf_report_groups(groups, &(sf_report_layout){0}, &table);
    fputs("<h2>Summary</h2>\n", out);
    if (groups->count < runs)
        fputs("<p class=\"note\">± is the 95% confidence interval over seeds</p>\n", out);
    return put_table(out, &table, error);
}

bool sf_report_html(FILE *out, sf_database *database, const sf_summaries *summaries,
                    const sf_warnings *warnings, sf_error *error) {
    fputs(head, out);
    put_element(out, "<p class=\"note\">", sf_database_path(database),
                ", by Sofrito " SF_VERSION "</p>\n");
    sf_groups groups;
    bool ok = sf_groups_make(summaries->items, summaries->count, &groups, error);
    fputs("<h2>Plots</h2>\n", out);
    sf_error undrawn;
    if (ok && !put_plots(out, database, &groups, &undrawn)) {
        sf_warn(warnings, "the page lacks plots: %s", undrawn.message);
        put_element(out, "<p class=\"note\">", undrawn.message, "</p>\n");
    }
    ok = ok && put_overview(out, &groups, summaries->count, error);
    sf_groups_free(&groups);
    fputs("<h2>Runs</h2>\n", out);
    for (size_t i = 0; ok && i < summaries->count && i < MOST_RUN_SECTIONS; i++)
        ok = put_run(out, &summaries->items[i], summaries->count <= 3, error);
    if (summaries->count > MOST_RUN_SECTIONS)
        fprintf(out, "<p class=\"note\">and %zu more</p>\n", summaries->count - MOST_RUN_SECTIONS);
    fputs("</html>\n", out);
    return ok;
}

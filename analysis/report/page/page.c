#include "analysis/report/page/page.h"

#include "analysis/caption.h"
#include "analysis/report/gpus.h"
#include "analysis/report/page/html.h"
#include "analysis/report/page/plots.h"
#include "analysis/report/tokens.h"

#include <stdlib.h>
#include <string.h>

// More would swamp the page.
enum { MOST_RUN_SECTIONS = 400, MOST_MODEL_ROWS = 2000, MOST_VALUES = 12 };

static const char plots_section[] =
    "<section id=\"plots\" hidden><h2>Plots</h2><form id=\"controls\"></form>\n"
    "<figure id=\"curves\"><figcaption>Means over seeds, with 95% intervals. "
    "Hollow points are overloaded.</figcaption><svg></svg></figure>\n"
    "<figure id=\"tail\"><figcaption>The tail: p99 is where a curve crosses 1%.</figcaption>"
    "<svg></svg></figure>\n"
    "<figure id=\"slowest\"><figcaption>The jobs around the slowest one, in </figcaption>"
    "<svg></svg></figure>\n"
    "<figure id=\"queue\"><figcaption>The queue over time, with the first seed.</figcaption>"
    "<svg></svg></figure>\n<div id=\"tip\" role=\"tooltip\" hidden></div></section>\n"
    "<noscript><p>The plots need JavaScript; <code>sofrito plot</code> draws them as images."
    "</noscript>\n";

static const char *value_of(const sf_groups *groups, size_t index, const char *key) {
    const sf_stored_run *run = sf_group_run(&groups->items[index]);
    return strcmp(key, "policy") == 0 ? run->policy : sf_run_setting(run, key);
}

static void put_values(FILE *out, const sf_groups *groups, const char *key) {
    const char *shown[MOST_VALUES];
    size_t count = 0;
    sf_html_element(out, "<dt>", key, "<dd>");
    for (size_t i = 0; i < groups->count; i++) {
        const char *value = value_of(groups, i, key);
        for (size_t k = 0; value && k < count; k++)
            if (strcmp(shown[k], value) == 0) value = NULL;
        if (!value) continue;
        if (count == MOST_VALUES) {
            fputs(", and more", out);
            return;
        }
        sf_short_text room;
        sf_html_element(out, count ? ", " : "", sf_brief_value(value, &room), "");
        shown[count++] = value;
    }
}

static void put_setup(FILE *out, const sf_page_report *report, const sf_groups *groups) {
    size_t seeds = 0;
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i].count > seeds) seeds = groups->items[i].count;
    fputs("<dl id=\"setup\"><dt>models<dd>", out);
    for (size_t i = 0; i < groups->model_count && i < MOST_VALUES; i++)
        sf_html_element(out, i ? ", " : "", groups->models[i], "");
    if (groups->model_count > MOST_VALUES)
        fprintf(out, ", and %zu more", groups->model_count - MOST_VALUES);
    put_values(out, groups, "policy");
    for (size_t i = 0; i < groups->key_count; i++) put_values(out, groups, groups->keys[i]);
    fprintf(out, "<dt>runs<dd>%zu<dt>seeds<dd>%zu", report->summaries->count, seeds);
    sf_html_element(out, "<dt>from<dd>", sf_database_path(report->database),
                    ", read by Sofrito " SF_VERSION "</dl>\n");
}

static void put_warning(void *out, const char *message) {
    sf_html_element(out, "<p class=\"warning\">Warning: ", message, "</p>\n");
}

static bool put_answer(FILE *out, const sf_page_answer *answer, sf_error *error) {
    sf_html_element(out, "<section class=\"answer\"><h2>", answer->headline, "</h2>\n");
    bool ok = !answer->table || sf_html_table(out, answer->table, error);
    sf_html_element(out, "<pre>", answer->listing, "</pre>\n");
    sf_html_element(out, "<p class=\"lines\">", answer->details, "</p>\n");
    fputs("</section>\n", out);
    return ok;
}

static bool put_opening(FILE *out, const sf_page_report *report, const sf_groups *groups,
                        sf_error *error) {
    char *caption = sf_caption(groups);
    if (!caption) return sf_no_memory(error);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width\">\n",
          out);
    sf_html_element(out, "<title>", caption, "</title>\n<style>\n");
    bool ok = sf_html_include(out, ".css", error);
    sf_html_element(out, "</style>\n<h1>", caption, "</h1>\n");
    free(caption);
    put_setup(out, report, groups);
    for (size_t i = 0; ok && i < report->answer_count; i++)
        ok = put_answer(out, &report->answers[i], error);
    sf_summaries_warn(report->summaries, &(sf_warnings){put_warning, out});
    return ok;
}

// The data's "<" is escaped, so that no name can end its element.
static bool put_plots(FILE *out, const sf_page_report *report, const sf_groups *groups,
                      const sf_warnings *warnings, sf_error *error) {
    sf_capture data;
    if (!sf_capture_begin(&data, error)) return false;
    sf_json json = sf_json_begin(data.file, false);
    sf_json_object(&json, NULL);
    sf_error undrawn;
    if (!sf_page_plots(&json, report, groups, &undrawn)) {
        sf_warn(warnings, "the page lacks plots: %s", undrawn.message);
        sf_html_element(out, "<p class=\"warning\">Plots are missing: ", undrawn.message, "</p>\n");
    }
    sf_json_object_end(&json);
    bool ok = sf_json_end(&json, error);
    ok = sf_capture_end(&data, error) && ok;
    fprintf(out, "%s<script id=\"data\" type=\"application/json\">", plots_section);
    for (size_t i = 0; ok && i < data.length; i++) {
        if (data.text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(data.text[i], out);
    }
    fputs("</script>\n", out);
    free(data.text);
    return ok;
}

static bool put_groups(FILE *out, const sf_groups *groups, sf_report_layout layout, bool by_model,
                       sf_error *error) {
    sf_table table = {0};
    layout.by_model = by_model;
    sf_report_groups(groups, &layout, &table);
    bool ok = sf_html_table(out, &table, error);
    sf_table_free(&table);
    return ok;
}

static bool put_summary(FILE *out, const sf_page_report *report, const sf_groups *groups,
                        sf_error *error) {
    sf_capture notes;
    fputs("<section id=\"summary\"><h2>Summary</h2>\n", out);
    if (!put_groups(out, groups, report->layout, false, error) || !sf_capture_begin(&notes, error))
        return false;
    sf_report_footnotes(notes.file, groups);
    bool ok = sf_html_capture(out, "<p class=\"note lines\">", &notes, "</p>\n", error);
    if (ok && groups->model_count > 1 && groups->model_count * groups->count <= MOST_MODEL_ROWS) {
        fputs("<details><summary>by model</summary>\n", out);
        ok = put_groups(out, groups, report->layout, true, error);
        fputs("</details>\n", out);
    }
    fputs("</section>\n", out);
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
    bool ok = sf_html_table(out, &table, error);
    fputs("</details>\n", out);
    sf_table_free(&table);
    return ok;
}

static bool put_run(FILE *out, const sf_summary *summary, bool open, sf_error *error) {
    sf_capture kept;
    if (!sf_capture_begin(&kept, error)) return false;
    sf_report_heading(kept.file, &summary->run);
    if (!sf_html_capture(out, open ? "<details open><summary>" : "<details><summary>", &kept,
                         "</summary>\n", error))
        return false;
    sf_table table = {0};
    sf_report_models(summary, &table);
    bool ok = sf_html_table(out, &table, error);
    sf_table_free(&table);
    if (ok && summary->all.tokens.applies) {
        sf_table tokens = {0};
        sf_report_tokens(summary, &tokens);
        ok = sf_html_table(out, &tokens, error);
        sf_table_free(&tokens);
    }
    if (ok && summary->gpus) {
        sf_table gpus = {0};
        sf_report_gpus(summary, &gpus);
        ok = sf_html_table(out, &gpus, error);
        sf_table_free(&gpus);
    }
    if (!ok || !sf_capture_begin(&kept, error)) return false;
    sf_report_remarks(kept.file, summary);
    ok = sf_html_capture(out, "<p class=\"note lines\">", &kept, "</p>\n", error) &&
         put_options(out, &summary->run.options, error);
    fputs("</details>\n", out);
    return ok;
}

static bool put_runs(FILE *out, const sf_summaries *summaries, sf_error *error) {
    bool ok = true;
    fputs("<section><h2>Runs</h2>\n", out);
    for (size_t i = 0; ok && i < summaries->count && i < MOST_RUN_SECTIONS; i++)
        ok = put_run(out, &summaries->items[i], summaries->count <= 3, error);
    if (summaries->count > MOST_RUN_SECTIONS)
        fprintf(out, "<p class=\"note\">and %zu more</p>\n", summaries->count - MOST_RUN_SECTIONS);
    fputs("</section>\n", out);
    return ok;
}

bool sf_report_html(FILE *out, const sf_page_report *report, const sf_warnings *warnings,
                    sf_error *error) {
    sf_groups groups;
    bool ok = sf_groups_make(report->summaries->items, report->summaries->count, &groups, error) &&
              put_opening(out, report, &groups, error) &&
              put_plots(out, report, &groups, warnings, error) &&
              put_summary(out, report, &groups, error) && put_runs(out, report->summaries, error);
    sf_groups_free(&groups);
    fputs("<script>\n", out);
    ok = ok && sf_html_include(out, ".js", error);
    fputs("</script>\n</html>\n", out);
    return ok;
}

#include "cli/report_page.h"

#include "analysis/baseline.h"
#include "analysis/report/answers.h"
#include "analysis/report/page/html.h"
#include "analysis/report/page/page.h"
#include "base/output.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ANSWERS = 5 };

typedef struct opening {
    sf_page_answer answers[MOST_ANSWERS];
    char *texts[MOST_ANSWERS], *listing; // what the answers point into
    size_t count;
    sf_table capacities;
} opening;

// The text's first line is the headline.
static bool end_answer(opening *page, sf_capture *text, sf_page_answer answer, sf_error *error) {
    bool ok = sf_capture_end(text, error);
    char *end = ok ? strchr(text->text, '\n') : NULL;
    if (end) *end++ = '\0';
    answer.headline = text->text;
    answer.details = end && *end ? end : NULL;
    page->texts[page->count] = text->text;
    page->answers[page->count++] = answer;
    return ok;
}

static bool add_plan(opening *page, const sf_stored_plan *plan, sf_error *error) {
    sf_capture text;
    if (!sf_capture_begin(&text, error)) return false;
    fputs(plan->findings, text.file);
    if (!end_answer(page, &text, (sf_page_answer){0}, error)) return false;
    // The file's opening comment repeats the findings.
    const char *keys = plan->workload_text ? strstr(plan->workload_text, "\n[workload]") : NULL;
    if (keys)
        page->answers[page->count++] =
            (sf_page_answer){.headline = "The plan, as a workload file", .listing = keys + 1};
    return true;
}

static bool add_capacities(opening *page, const sf_judged_runs *all, const sf_answers *stored,
                           sf_error *error) {
    sf_capture text;
    if (!sf_capture_begin(&text, error)) return false;
    sf_print_capacities(text.file, stored, &page->capacities);
    sf_judged_runs_print_doubts(text.file, all);
    return end_answer(page, &text, (sf_page_answer){.table = &page->capacities}, error);
}

static bool passes(const sf_judged_runs *all, const sf_group *group) {
    for (size_t i = 0; i < group->count; i++)
        if (all->verdicts[group->runs[i] - all->runs.items].answer != SF_PASS) return false;
    return true;
}

static bool print_passing(FILE *out, const sf_judged_runs *all, const sf_groups *groups,
                          sf_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < groups->count; i++) {
        if (!passes(all, &groups->items[i])) continue;
        const sf_stored_run *run = sf_group_run(&groups->items[i]);
        char *label = sf_run_label(run->policy, run, groups, NULL);
        if (!label) return sf_no_memory(error);
        fprintf(out, "%s%s", count++ ? "; " : "These pass with every seed: ", label);
        free(label);
    }
    fputs(count ? ".\n" : "No setting passes with every seed.\n", out);
    size_t failures = 0;
    for (size_t i = 0; i < all->runs.count; i++) failures += all->verdicts[i].answer == SF_FAIL;
    if (all->passes < all->runs.count)
        fprintf(out, "Runs that fail: %zu. Runs that are inconclusive: %zu.\n", failures,
                all->runs.count - all->passes - failures);
    sf_judged_runs_print_obstacles(out, all);
    return true;
}

static bool list_verdicts(opening *page, const sf_verdicts *verdicts, sf_error *error) {
    sf_capture listing;
    if (!sf_capture_begin(&listing, error)) return false;
    bool ok = sf_verdicts_print(listing.file, verdicts, error);
    ok = sf_capture_end(&listing, error) && ok;
    page->listing = listing.text;
    return ok;
}

static bool add_verdict(opening *page, const sf_judged_runs *all, const sf_groups *groups,
                        sf_error *error) {
    sf_capture text;
    if (!sf_capture_begin(&text, error)) return false;
    bool one = all->runs.count == 1;
    if (one)
        fprintf(text.file, "The verdict is \"%s\" on ", sf_answer_name(all->verdicts->answer));
    else
        fprintf(text.file, "%zu of %zu runs pass ", all->passes, all->runs.count);
    for (size_t i = 0; i < all->objectives->count; i++)
        fprintf(text.file, "%s%s", i ? " and " : "", all->objectives->items[i].text);
    fputc('\n', text.file);
    bool ok = one ? list_verdicts(page, all->verdicts, error)
                  : print_passing(text.file, all, groups, error);
    return end_answer(page, &text, (sf_page_answer){.listing = page->listing}, error) && ok;
}

static bool add_best(opening *page, const sf_groups *groups, sf_error *error) {
    sf_capture text;
    if (!sf_capture_begin(&text, error)) return false;
    bool ok = sf_print_best(text.file, groups, error);
    return end_answer(page, &text, (sf_page_answer){0}, error) && ok;
}

// `streams` is what a server does without a scheduler. Else it is the first policy that ran.
static void choose_baseline(sf_summaries *runs) {
    const char *spec = runs->items->run.policy;
    bool several = false;
    for (size_t i = runs->count; i-- > 0;) {
        const char *policy = runs->items[i].run.policy;
        several |= strcmp(policy, runs->items->run.policy) != 0;
        if (strncmp(policy, "streams:", strlen("streams:")) == 0 || strcmp(policy, "streams") == 0)
            spec = policy;
    }
    sf_error ambiguous;
    if (several && !sf_pair_with_baseline(runs, spec, NULL, &ambiguous))
        for (size_t i = 0; i < runs->count; i++) runs->items[i].baseline = NULL;
}

static bool add_answers(opening *page, sf_judged_runs *all, const sf_answers *stored, bool judged,
                        sf_error *error) {
    bool searched = stored->capacity_count > 0;
    bool paired = sf_have_baseline(all->runs.items, all->runs.count);
    if (!searched && !paired) choose_baseline(&all->runs);
    sf_groups groups;
    bool ok = sf_groups_make(all->runs.items, all->runs.count, &groups, error) &&
              (!stored->plan.findings || add_plan(page, &stored->plan, error)) &&
              (!searched || add_capacities(page, all, stored, error)) &&
              (!judged || add_verdict(page, all, &groups, error)) &&
              ((page->count > 0 && !paired) || add_best(page, &groups, error));
    sf_groups_free(&groups);
    return ok;
}

// `values_ns` has room for each objective's value in each run.
static void describe_objectives(const sf_judged_runs *all, sf_page_objective *objectives,
                                double *values_ns) {
    for (size_t i = 0; i < all->objectives->count; i++) {
        const sf_objective *each = &all->objectives->items[i];
        objectives[i] =
            (sf_page_objective){each->text, each->model, each->series == SF_SERIES_LATENCY,
                                (double)each->limit_ns, values_ns};
        for (size_t run = 0; run < all->runs.count; run++)
            *values_ns++ = all->verdicts[run].items[i].measured.value_ns;
    }
}

static bool save(const char *path, const sf_page_report *report, sf_error *error) {
    sf_output output;
    return sf_output_open(path, &output, error) &&
           sf_output_close(&output, sf_report_html(output.file, report, &sf_cli_warnings, error),
                           error);
}

bool sf_write_report_page(const char *path, sf_database *database, sf_judged_runs *all,
                          const sf_answers *stored, bool asked_for, sf_error *error) {
    size_t count = all->objectives->count;
    bool judged = count > 0 && (asked_for || stored->capacity_count == 0);
    sf_page_objective *objectives = calloc(count + 1, sizeof *objectives);
    double *values_ns = calloc(count * all->runs.count + 1, sizeof *values_ns);
    opening page = {0};
    bool ok = objectives && values_ns ? add_answers(&page, all, stored, judged, error)
                                      : sf_no_memory(error);
    if (ok) describe_objectives(all, objectives, values_ns);
    sf_report_layout layout = judged ? sf_judged_layout(all, false) : (sf_report_layout){0};
    ok = ok && save(path,
                    &(sf_page_report){database, &all->runs, layout, page.answers, page.count,
                                      objectives, count},
                    error);
    for (size_t i = 0; i < page.count; i++) free(page.texts[i]);
    free(page.listing);
    sf_table_free(&page.capacities);
    free(objectives);
    free(values_ns);
    return ok;
}

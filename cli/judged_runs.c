#include "cli/judged_runs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool sf_judge_runs(sf_judged_runs *all, sf_database *database, sf_error *error) {
    all->verdicts = calloc(all->runs.count + 1, sizeof *all->verdicts);
    if (!all->verdicts) return sf_no_memory(error);
    for (size_t i = 0; i < all->runs.count; i++) {
        sf_verdicts *own = &all->verdicts[i];
        *own = (sf_verdicts){all->objectives, &all->runs.items[i]};
        if (all->objectives->count > 0 && !sf_verdicts_reach(own, database, error)) return false;
        all->passes += own->answer == SF_PASS;
    }
    return true;
}

static const sf_verdicts *verdicts_of(const sf_judged_runs *all, const sf_summary *run) {
    return &all->verdicts[run - all->runs.items];
}

// The worst of the seeds' verdicts.
static void add_verdict(const sf_judged_runs *all, const sf_group *group, size_t objective,
                        sf_table *table) {
    size_t counts[SF_FAIL + 1] = {0};
    for (size_t i = 0; i < group->count; i++)
        counts[verdicts_of(all, group->runs[i])->items[objective].answer]++;
    sf_answer worst = SF_FAIL;
    while (counts[worst] == 0) worst--;
    if (counts[worst] == group->count)
        sf_table_cell(table, "%s",
                      sf_verdict_name(&verdicts_of(all, group->runs[0])->items[objective]));
    else
        sf_table_cell(table, "%s in %zu of %zu", sf_answer_name(worst), counts[worst],
                      group->count);
}

// A model's row has only the verdicts on that model.
static void add_columns(void *context, const sf_group *group, const char *model, sf_table *table) {
    const sf_judged_runs *all = context;
    for (size_t i = 0; i < all->objectives->count; i++) {
        const sf_objective *objective = &all->objectives->items[i];
        if (!group)
            sf_table_column(table, objective->text, SF_LEFT);
        else if (!model || (objective->model && strcmp(model, objective->model) == 0))
            add_verdict(all, group, i, table);
        else
            sf_table_cell(table, "%s", "");
    }
}

static void add_members(void *all, const sf_summary *run, sf_json *json) {
    sf_verdicts_members(json, verdicts_of(all, run));
}

static const char *verdict_of(void *all, const sf_summary *run) {
    return sf_answer_name(verdicts_of(all, run)->answer);
}

sf_report_layout sf_judged_layout(sf_judged_runs *all, bool by_model) {
    if (all->objectives->count == 0) return (sf_report_layout){by_model};
    return (sf_report_layout){by_model, add_columns, add_members, verdict_of, all};
}

static void note_too_few_jobs(FILE *out, const sf_judged_runs *all, size_t objective) {
    for (size_t i = 0; i < all->runs.count; i++) {
        const sf_verdict *verdict = &all->verdicts[i].items[objective];
        if (verdict->measured.jobs >= verdict->least_jobs) continue;
        fprintf(out,
                "too few jobs: %s needs %" PRId64 " to pass, and run %" PRId64 " has %" PRId64 "\n",
                all->objectives->items[objective].text, verdict->least_jobs,
                all->runs.items[i].run.id, verdict->measured.jobs);
        return;
    }
}

void sf_judged_runs_print_doubts(FILE *out, const sf_judged_runs *all) {
    for (size_t i = 0; all->objectives->count > 0 && i < all->runs.count; i++) {
        const sf_doubts *doubts = &all->verdicts[i].items->doubts;
        sf_doubts_print(out, doubts);
        if (doubts->count > 0) return;
    }
}

void sf_judged_runs_print_obstacles(FILE *out, const sf_judged_runs *all) {
    sf_judged_runs_print_doubts(out, all);
    for (size_t i = 0; i < all->objectives->count; i++) note_too_few_jobs(out, all, i);
}

bool sf_judged_runs_print(FILE *out, sf_judged_runs *all, bool json, bool by_model,
                          sf_error *error) {
    const sf_summaries *runs = &all->runs;
    sf_report_layout layout = sf_judged_layout(all, by_model);
    if (json) return sf_report_json_array(out, runs->items, runs->count, &layout, error);
    if (runs->count == 0) return true;
    if (runs->count == 1)
        return sf_report_table(out, runs->items, 1, error) &&
               sf_verdicts_print(out, all->verdicts, error);
    if (!sf_report_pooled(out, runs->items, runs->count, &layout, error)) return false;
    sf_judged_runs_print_obstacles(out, all);
    if (all->objectives->count > 0)
        fprintf(out, "%zu of %zu runs pass\n", all->passes, runs->count);
    return true;
}

void sf_judged_runs_free(sf_judged_runs *all) {
    for (size_t i = 0; all->verdicts && i < all->runs.count; i++) free(all->verdicts[i].items);
    free(all->verdicts);
    sf_summaries_free(&all->runs);
}

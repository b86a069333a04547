#include "cli/sweep_report.h"

#include "analysis/report/report.h"
#include "cli/cli.h"
#include "cli/verdicts.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct report {
    const sf_objectives *objectives;
    sf_summaries runs;
    sf_verdicts *verdicts; // of each run
    size_t passes;
} report;

static bool judge(report *all, sf_database *database, const sf_grid *grid, const sf_swept *swept,
                  sf_error *error) {
    all->verdicts = calloc(all->runs.count + 1, sizeof *all->verdicts);
    if (!all->verdicts) return sf_no_memory(error);
    for (size_t i = 0; i < all->runs.count; i++) {
        sf_verdicts *own = &all->verdicts[i];
        *own = (sf_verdicts){all->objectives, &all->runs.items[i]};
        if (all->objectives->count > 0 &&
            !sf_verdicts_reach(own, database, grid->cells[swept->cells[i]].allowance, error))
            return false;
        all->passes += own->answer == SF_PASS;
    }
    return true;
}

// The worst of the seeds' verdicts.
static void add_verdict(const report *all, const sf_group *group, size_t objective,
                        sf_table *table) {
    size_t counts[SF_FAIL + 1] = {0};
    for (size_t i = 0; i < group->count; i++)
        counts[all->verdicts[group->runs[i] - all->runs.items].items[objective].answer]++;
    sf_answer worst = SF_FAIL;
    while (counts[worst] == 0) worst--;
    if (counts[worst] == group->count)
        sf_table_cell(table, "%s", sf_answer_name(worst));
    else
        sf_table_cell(table, "%s in %zu of %zu", sf_answer_name(worst), counts[worst],
                      group->count);
}

static void add_verdicts(void *context, const sf_group *group, sf_table *table) {
    const report *all = context;
    for (size_t i = 0; i < all->objectives->count; i++) {
        if (group)
            add_verdict(all, group, i, table);
        else
            sf_table_column(table, all->objectives->items[i].text, SF_LEFT);
    }
}

static void note_too_few_jobs(const report *all, size_t objective) {
    for (size_t i = 0; i < all->runs.count; i++) {
        const sf_verdict *verdict = &all->verdicts[i].items[objective];
        if (verdict->measured.jobs >= verdict->least_jobs) continue;
        printf("too few jobs: %s needs %" PRId64 " to pass, and run %" PRId64 " has %" PRId64 "\n",
               all->objectives->items[objective].text, verdict->least_jobs,
               all->runs.items[i].run.id, verdict->measured.jobs);
        return;
    }
}

static bool print_table(report *all, sf_error *error) {
    const sf_summaries *runs = &all->runs;
    if (runs->count == 0) return true;
    if (runs->count == 1)
        return sf_report_table(stdout, runs->items, 1, error) &&
               sf_verdicts_print(stdout, all->verdicts, error);
    sf_report_layout layout = {.add_columns = add_verdicts, .context = all};
    if (!sf_report_pooled(stdout, runs->items, runs->count, &layout, error)) return false;
    for (size_t i = 0; i < all->objectives->count; i++) note_too_few_jobs(all, i);
    if (all->objectives->count > 0) printf("%zu of %zu runs pass\n", all->passes, runs->count);
    return true;
}

static bool print_json(const report *all, sf_error *error) {
    sf_json json = sf_json_begin(stdout, true);
    sf_json_array(&json, NULL);
    for (size_t i = 0; i < all->runs.count; i++) {
        sf_json_object(&json, NULL);
        sf_report_members(&json, &all->runs.items[i]);
        sf_verdicts_members(&json, &all->verdicts[i]);
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    return sf_json_end(&json, error);
}

int sf_sweep_report(const sf_run_options *options, const sf_grid *grid, const sf_swept *swept) {
    sf_error error;
    report all = {&options->grid.objectives};
    sf_database *database = sf_database_open(options->database, SF_DATABASE_READ, &error);
    bool ok = database &&
              sf_summaries_add(&all.runs, database, swept->runs.items, swept->runs.count, &error) &&
              judge(&all, database, grid, swept, &error) &&
              (options->json ? print_json(&all, &error) : print_table(&all, &error));
    int status = !ok                           ? sf_cli_fail(&error)
                 : all.passes < all.runs.count ? SF_EXIT_SLO
                                               : SF_EXIT_DONE;
    for (size_t i = 0; all.verdicts && i < all.runs.count; i++) free(all.verdicts[i].items);
    free(all.verdicts);
    sf_summaries_free(&all.runs);
    sf_database_close(database);
    return status;
}

#include "analysis/baseline.h"
#include "analysis/jobs.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/report_page.h"
#include "cli/selection.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_JSON = 256, KEY_CSV, KEY_HTML, KEY_BY_MODEL, KEY_BASELINE, KEY_SLO };

typedef struct request {
    const char *path, *page, *baseline;
    sf_objectives objectives;
    sf_selection selection;
    int format; // the key of its flag, or 0 for a table
    bool by_model;
} request;

static const struct argp_option options[] = {
    {"json", KEY_JSON, 0, 0, "Print a JSON array, with an object for each run"},
    {"csv", KEY_CSV, 0, 0, "Print CSV, with a row for each run"},
    {"html", KEY_HTML, "FILE", 0, "Write one self-contained page, with the answer and plots"},
    {"by-model", KEY_BY_MODEL, 0, 0, "Give each model a row, in the table or the CSV"},
    {"baseline", KEY_BASELINE, "SPEC", 0,
     "Give each figure as a ratio to this policy's, on the same jobs"},
    {"slo", KEY_SLO, "OBJECTIVE", 0,
     "Judge each run, as `run --slo` does, and exit with status 3 unless all pass; repeats"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    sf_error error;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &asked->selection; break;
    case KEY_BY_MODEL: asked->by_model = true; break;
    case KEY_BASELINE: asked->baseline = argument; break;
    case KEY_SLO:
        if (!sf_objectives_add(&asked->objectives, argument, &error))
            argp_error(state, "--slo: %s", error.message);
        break;
    case KEY_JSON:
    case KEY_CSV:
    case KEY_HTML:
        if (asked->format && asked->format != key)
            argp_error(state, "give only one of --json, --csv and --html");
        asked->format = key;
        asked->page = argument;
        break;
    case ARGP_KEY_ARG:
        if (asked->path) argp_error(state, "give one database; `sofrito merge` joins several");
        asked->path = argument;
        break;
    case ARGP_KEY_NO_ARGS: asked->path = SF_USUAL_DATABASE; break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    options, parse, "[DB]",
    "Print the latency, throughput and fairness of the latest experiment's runs. DB "
    "is " SF_USUAL_DATABASE " unless you name another."
    "\vExamples:\n  sofrito report --where policy=srpt --by-model\n"
    "  sofrito report --baseline streams --slo 'p99<20ms' --html report.html",
    sf_cli_selection_flags};

static bool check_objective(const sf_objective *objective, const sf_summaries *runs,
                            sf_error *error) {
    sf_suggestion suggestion = {.typed = objective->model};
    bool named = false;
    for (size_t i = 0; i < runs->count; i++) {
        const sf_stored_run *run = &runs->items[i].run;
        for (int32_t model = 0; model < run->model_count; model++) {
            const char *name = run->models[model].name;
            if (objective->model) sf_suggest(&suggestion, name);
            if (objective->model && strcmp(name, objective->model) != 0) continue;
            if (sf_has_series(run, model, objective->series)) return true;
            named = true;
        }
    }
    if (named || !objective->model) return sf_refuse_series(objective, error);
    return sf_bad_input(error, "%.200s: no selected run has the model \"%.200s\"%s",
                        objective->text, objective->model, suggestion.text);
}

static bool read_runs(const request *asked, sf_database *database, sf_summaries *runs,
                      sf_error *error) {
    if (!sf_cli_summarize(database, &asked->selection, runs, error)) return false;
    for (size_t i = 0; i < asked->objectives.count; i++)
        if (!check_objective(&asked->objectives.items[i], runs, error)) return false;
    return !asked->baseline ||
           sf_pair_with_baseline(runs, asked->baseline, &sf_cli_warnings, error);
}

// Runs that were chosen by other means take the answers of the experiment that they share, if any.
static bool read_answers(const request *asked, sf_database *database, const sf_summaries *runs,
                         sf_answers *stored, sf_error *error) {
    char *selected = NULL;
    if (!sf_selected_experiment(database, &asked->selection, &selected, error)) return false;
    const char *name = selected ? selected : runs->items->run.experiment;
    for (size_t i = 0; !selected && name && i < runs->count; i++)
        if (strcmp(runs->items[i].run.experiment, name) != 0) name = NULL;
    bool ok = !name || sf_answers_read(database, name, stored, error);
    free(selected);
    return ok;
}

// Without --slo, the page shows the objectives that the experiment was run with.
static bool write_page(request *asked, sf_database *database, sf_judged_runs *all,
                       sf_error *error) {
    sf_answers stored = {0};
    bool asked_for = asked->objectives.count > 0;
    bool ok = read_answers(asked, database, &all->runs, &stored, error);
    for (size_t i = 0; ok && !asked_for && i < stored.objective_count; i++)
        ok = sf_objectives_add(&asked->objectives, stored.objectives[i], error);
    ok = ok && sf_judge_runs(all, database, error) &&
         sf_write_report_page(asked->page, database, all, &stored, asked_for, error);
    if (ok) sf_warn(&sf_cli_notes, "wrote %s", asked->page);
    sf_answers_free(&stored);
    return ok;
}

static bool print(const request *asked, sf_judged_runs *all, sf_error *error) {
    if (asked->format != KEY_JSON) sf_summaries_warn(&all->runs, &sf_cli_warnings);
    if (asked->format != KEY_CSV)
        return sf_judged_runs_print(stdout, all, asked->format == KEY_JSON, asked->by_model, error);
    sf_report_layout layout = sf_judged_layout(all, asked->by_model);
    return sf_report_csv(stdout, all->runs.items, all->runs.count, &layout, error);
}

int sf_command_report(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    sf_error error;
    sf_judged_runs all = {&asked.objectives};
    sf_database *database = sf_database_open(asked.path, SF_DATABASE_READ, &error);
    bool gated = asked.objectives.count > 0;
    bool ok = database && read_runs(&asked, database, &all.runs, &error) &&
              (asked.page ? write_page(&asked, database, &all, &error)
                          : sf_judge_runs(&all, database, &error) && print(&asked, &all, &error));
    int status = !ok                                    ? sf_cli_fail(&error)
                 : gated && all.passes < all.runs.count ? SF_EXIT_SLO
                                                        : SF_EXIT_DONE;
    sf_database_close(database);
    sf_judged_runs_free(&all);
    sf_objectives_free(&asked.objectives);
    sf_cli_selection_free(&asked.selection);
    return status;
}

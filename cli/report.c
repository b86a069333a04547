#include "analysis/report/report.h"
#include "base/output.h"
#include "cli/cli.h"
#include "cli/selection.h"

enum { KEY_JSON = 256, KEY_CSV, KEY_HTML, KEY_BY_MODEL };

typedef struct request {
    const char *path, *page;
    sf_selection selection;
    int format; // the key of its flag, or 0 for a table
    bool by_model;
} request;

static const struct argp_option options[] = {
    {"json", KEY_JSON, 0, 0, "Print a JSON array, with an object for each run"},
    {"csv", KEY_CSV, 0, 0, "Print CSV, with a row for each run"},
    {"html", KEY_HTML, "FILE", 0, "Write one self-contained page, with plots"},
    {"by-model", KEY_BY_MODEL, 0, 0, "Give each model a row, in the table or the CSV"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT: state->child_inputs[0] = &asked->selection; break;
    case KEY_BY_MODEL: asked->by_model = true; break;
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
    case ARGP_KEY_NO_ARGS: argp_error(state, "name a run database, such as sofrito.db"); break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    options, parse, "DB",
    "Print the latency, throughput and fairness of the latest experiment's runs."
    "\vExample:\n  sofrito report sofrito.db --where policy=srpt --by-model",
    sf_cli_selection_flags};

static void repeat_warnings(const sf_summaries *summaries) {
    for (size_t i = 0; i < summaries->count; i++) {
        const sf_stored_run *run = &summaries->items[i].run;
        for (size_t k = 0; k < run->warning_count; k++)
            if (!sf_is_repeated_warning(summaries->items, i, run->warnings[k]))
                sf_warn(&sf_cli_warnings, "run %lld: %s", (long long)run->id, run->warnings[k]);
    }
}

static bool write_page(const char *path, sf_database *database, const sf_summaries *summaries,
                       sf_error *error) {
    sf_output output;
    if (!sf_output_open(path, &output, error)) return false;
    bool ok = sf_report_html(output.file, database, summaries, &sf_cli_warnings, error);
    ok = sf_output_close(&output, ok, error);
    if (ok) sf_warn(&sf_cli_notes, "wrote %s", path);
    return ok;
}

static bool print(const request *asked, const sf_summaries *summaries, sf_error *error) {
    const sf_summary *items = summaries->items;
    size_t count = summaries->count;
    if (asked->format == KEY_JSON) return sf_report_json_array(stdout, items, count, error);
    repeat_warnings(summaries);
    if (asked->format == KEY_CSV)
        return sf_report_csv(stdout, items, count, asked->by_model, error);
    if (asked->by_model && count > 1)
        return sf_report_pooled(stdout, items, count, &(sf_report_layout){.by_model = true}, error);
    return sf_report_table(stdout, items, count, error);
}

int sf_command_report(int argc, char **argv) {
    request asked = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &asked);
    sf_error error;
    sf_summaries summaries = {0};
    sf_database *database = sf_database_open(asked.path, SF_DATABASE_READ, &error);
    bool ok = database && sf_cli_summarize(database, &asked.selection, &summaries, &error) &&
              (asked.page ? write_page(asked.page, database, &summaries, &error)
                          : print(&asked, &summaries, &error));
    sf_database_close(database);
    sf_summaries_free(&summaries);
    sf_cli_selection_free(&asked.selection);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

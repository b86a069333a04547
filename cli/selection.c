#include "cli/selection.h"

#include "base/array.h"
#include "base/units.h"
#include "database/detail.h"

#include <stdlib.h>

enum { KEY_EXPERIMENT = 0x1000, KEY_ALL, KEY_RUN, KEY_WHERE, KEY_PARTIAL, KEY_FROM, KEY_UNTIL };

static const struct argp_option options[] = {
    {"experiment", KEY_EXPERIMENT, "NAME", 0, "This experiment"},
    {"all", KEY_ALL, 0, 0, "Every experiment"},
    {"run", KEY_RUN, "N", 0, "This run; repeats"},
    {"where", KEY_WHERE, "KEY=VALUE", 0,
     "Runs with this policy, backend, seed, rate or other option. Every key must match; repeat a "
     "key to take several values"},
    {"partial", KEY_PARTIAL, 0, 0, "Running, interrupted and failed runs too"},
    {0},
};

// Unlike other settings, these keep a key that repeats.
static bool add_where(sf_settings *where, const char *pair, sf_error *error) {
    sf_settings one = {0};
    bool ok = sf_settings_parse(&one, pair, error) &&
              (SF_RESERVE(where->items, where->capacity, where->count + 1) || sf_no_memory(error));
    if (ok) where->items[where->count++] = one.items[--one.count];
    sf_settings_free(&one);
    return ok;
}

static error_t parse(int key, char *argument, struct argp_state *state) {
    sf_selection *selection = state->input;
    sf_error error;
    int64_t run;
    switch (key) {
    case KEY_EXPERIMENT: selection->experiment = argument; break;
    case KEY_ALL: selection->all = true; break;
    case KEY_PARTIAL: selection->partial = true; break;
    case KEY_WHERE:
        if (!add_where(&selection->where, argument, &error))
            argp_error(state, "--where: %s", error.message);
        break;
    case KEY_RUN:
        if (!sf_parse_integer(argument, &run, &error) ||
            !sf_run_ids_add(&selection->runs, run, &error))
            argp_error(state, "--run: %s", error.message);
        break;
    case ARGP_KEY_END:
        if (selection->all && selection->experiment)
            argp_error(state, "give --all or --experiment, not both");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {options, parse};

const struct argp_child sf_cli_selection_flags[] = {{&parser, 0, "Choosing runs:", 1}, {0}};

static const struct argp_option window_options[] = {
    {"from", KEY_FROM, "TIME", 0, "Start this long into the run, such as 20ms"},
    {"until", KEY_UNTIL, "TIME", 0, "End this long into the run"},
    {0},
};

static error_t parse_window(int key, char *argument, struct argp_state *state) {
    sf_time_range *window = state->input;
    sf_error error;
    switch (key) {
    case ARGP_KEY_INIT: *window = SF_WHOLE_RUN; break;
    case KEY_FROM:
    case KEY_UNTIL:
        if (!sf_parse_duration(argument, key == KEY_FROM ? &window->from_ns : &window->until_ns,
                               &error))
            argp_error(state, "--%s: %s", key == KEY_FROM ? "from" : "until", error.message);
        break;
    case ARGP_KEY_END:
        if (window->from_ns >= window->until_ns)
            argp_error(state, "--from must come before --until");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp window_parser = {window_options, parse_window};

const struct argp_child sf_cli_selection_and_window_flags[] = {
    {&parser, 0, "Choosing runs:", 1}, {&window_parser, 0, "Choosing a window of time:", 2}, {0}};

void sf_cli_selection_free(sf_selection *selection) {
    free(selection->runs.items);
    sf_settings_free(&selection->where);
}

static void print_note(void *context, const char *message) {
    (void)context;
    fprintf(stderr, "%s\n", message);
}

const sf_warnings sf_cli_notes = {print_note, NULL};

bool sf_cli_summarize(sf_database *database, const sf_selection *selection, sf_summaries *summaries,
                      sf_error *error) {
    sf_run_ids ids = {0};
    bool ok = sf_runs_select(database, selection, &ids, &sf_cli_notes, error) &&
              sf_summaries_add(summaries, database, ids.items, ids.count, error);
    free(ids.items);
    return ok;
}

// sofrito capacity
#include "testbed/objectives/capacity.h"

#include "analysis/json.h"
#include "analysis/report/table.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/run_options.h"
#include "testbed/objectives/experiment.h"

#include <math.h>
#include <stdlib.h>

enum { DEFAULT_SEEDS = 5 };

static error_t parse_option(int key, char *text, struct argp_state *state) {
    (void)text;
    sf_run_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[2] = options;
        break;
    case ARGP_KEY_END:
        if (options->objectives.count == 0) argp_error(state, "give an objective: --slo 'p99<5ms'");
        if (options->grid.seeds < 2) argp_error(state, "an interval needs --seeds 2 or more");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp command = {
    .parser = parse_option,
    .doc =
        "Find, for each policy, the highest rate that meets every objective, with a 95% "
        "confidence interval. Each rate is tried with five seeds, unless --seeds says otherwise, "
        "and with as many jobs as the percentiles need.\v"
        "Example:\n"
        "  sofrito capacity light --policy streams --policy srpt \\\n"
        "      --slo 'p99<10ms' --slo 'resnet18.p99<2ms'",
    .children =
        (const struct argp_child[]){{&sf_run_argp}, {&sf_grid_argp}, {&sf_objectives_argp}, {0}},
};

static double jobs_of(sf_capacity found) {
    return found.probe ? (double)found.probe->jobs : NAN;
}

static void add_row(sf_table *table, const sf_settings *vary, const sf_run_request *request,
                    const sf_cell_search *cell) {
    sf_table_cell(table, "%s", request->policy);
    for (size_t i = 0; i < vary->count; i++) {
        const char *value = sf_settings_get(&request->varied, vary->items[i].key);
        sf_table_cell(table, "%s", value ? value : "-");
    }
    sf_capacity found = sf_search_result(&cell->search);
    if (cell->failed || found.rate == 0) {
        sf_table_cell(table, "%s", cell->failed ? "failed" : "none");
        sf_table_cell(table, "-");
    } else {
        sf_table_cell(table, "%.10g", found.rate);
        sf_table_cell(table, "%.10g to %.10g", found.low, found.high);
    }
    sf_table_cell(table, "%s", found.limited_by && !cell->failed ? found.limited_by : "-");
    sf_table_real(table, jobs_of(found), 0);
}

static bool print_doubts(const sf_capacity_plan *plan, sf_error *error) {
    sf_settings all = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->grid->count; i++)
        ok = sf_settings_put_all(&all, &plan->cells[i].doubts, error);
    for (size_t i = 0; i < all.count; i++) printf("in doubt: %s\n", all.items[i].key);
    sf_settings_free(&all);
    return ok;
}

static bool print_table(const sf_capacity_plan *plan, const sf_settings *vary, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "policy", SF_LEFT);
    for (size_t i = 0; i < vary->count; i++) sf_table_column(&table, vary->items[i].key, SF_RIGHT);
    sf_table_column(&table, "capacity/s", SF_RIGHT);
    sf_table_column(&table, "95% interval", SF_RIGHT);
    sf_table_column(&table, "limited by", SF_LEFT);
    sf_table_column(&table, "jobs/run", SF_RIGHT);
    for (size_t i = 0; i < plan->grid->count; i++)
        add_row(&table, vary, &plan->grid->cells[i].request, &plan->cells[i]);
    if (!sf_table_print(&table, stdout, error)) return false;
    if (plan->grid->cells[0].request.backend == SF_BACKEND_SIM)
        puts("an interval leaves out the simulator's error; `run --slo` allows for it");
    return print_doubts(plan, error);
}

static void write_cell(sf_json *json, const sf_run_request *request, const sf_cell_search *cell,
                       int64_t seeds) {
    sf_capacity found = sf_cell_capacity(cell);
    sf_json_object(json, NULL);
    sf_json_text(json, "backend", sf_backend_names[request->backend]);
    sf_json_text(json, "policy", request->policy);
    sf_json_object(json, "varied");
    for (size_t i = 0; i < request->varied.count; i++)
        sf_json_text(json, request->varied.items[i].key, request->varied.items[i].value);
    sf_json_object_end(json);
    sf_json_real(json, "capacity", found.rate);
    sf_json_real(json, "low", found.low);
    sf_json_real(json, "high", found.high);
    sf_json_text(json, "limited_by", found.limited_by);
    sf_json_real(json, "jobs", jobs_of(found));
    sf_json_integer(json, "seeds", seeds);
    sf_json_array(json, "doubts");
    for (size_t i = 0; i < cell->doubts.count; i++)
        sf_json_text(json, NULL, cell->doubts.items[i].key);
    sf_json_array_end(json);
    sf_json_object_end(json);
}

static bool print_json(const sf_capacity_plan *plan, sf_error *error) {
    sf_json json = sf_json_begin(stdout, true);
    sf_json_array(&json, NULL);
    for (size_t i = 0; i < plan->grid->count; i++)
        write_cell(&json, &plan->grid->cells[i].request, &plan->cells[i], plan->grid->seeds);
    sf_json_array_end(&json);
    return sf_json_end(&json, error);
}

static int status_of(const sf_capacity_plan *plan) {
    bool any_met = false;
    for (size_t i = 0; i < plan->grid->count; i++) {
        if (plan->cells[i].failed) return SF_EXIT_FAILED;
        any_met |= sf_search_result(&plan->cells[i].search).rate > 0;
    }
    return any_met ? SF_EXIT_DONE : SF_EXIT_SLO;
}

static int search(const sf_run_options *options, sf_grid *grid, sf_capacity_plan *plan,
                  const char *experiment) {
    sf_runner_config config = {options->database, experiment, options->workers,
                               .observer = sf_console_observer(false)};
    sf_error error;
    sf_runner *runner = sf_runner_open(grid, &config, &error);
    if (!runner) return sf_cli_fail(&error);
    sf_console_begin();
    bool ok = sf_capacity_search(plan, runner, options->database, &sf_console_warnings, &error);
    sf_tally tally = sf_runner_tally(runner);
    sf_runner_close(runner);
    sf_console_end();

    ok =
        ok && sf_store_capacities(options->database, experiment, plan, &error) &&
        (options->json ? print_json(plan, &error) : print_table(plan, &options->grid.vary, &error));
    int status = ok ? status_of(plan) : sf_cli_fail(&error);
    sf_print_tally(&config, tally);
    if (ok && tally.finished > 0)
        sf_suggest_next("plot latency-throughput", options->database, "-o latency.png");
    return status;
}

int sf_cli_capacity(int argc, char **argv) {
    sf_run_options options = sf_run_options_begin(SF_LOG_JOBS);
    options.grid.seeds = DEFAULT_SEEDS;
    argp_parse(&command, argc, argv, 0, NULL, &options);
    sf_error error;
    sf_grid grid;
    sf_capacity_plan plan = {0};
    char *experiment = NULL;
    if (sf_grid_load(&options.grid, &grid, &sf_console_warnings, &error) &&
        sf_capacity_prepare(&plan, &grid, &options.objectives, &sf_console_warnings, &error))
        experiment = sf_begin_asking(options.database, options.experiment, plan.objectives,
                                     plan.identity, &error);
    int status = experiment ? search(&options, &grid, &plan, experiment) : sf_cli_fail(&error);
    free(experiment);
    sf_capacity_plan_free(&plan);
    sf_grid_free(&grid);
    sf_run_options_free(&options);
    return status;
}

#include "cli/run_options.h"

#include "base/array.h"
#include "base/options.h"
#include "gpu_backend/gpu.h"
#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POLICY = 0x100,
    BACKEND,
    DEVICE,
    CONNECTIONS,
    GPU_INDEX,
    SET,
    LOG,
    LOG_WINDOW,
    DATABASE,
    EXPERIMENT,
    JSON,
    VARY,
    SEEDS,
    WORKERS,
    SLO,
};

sf_capturer sf_cli_capturer;

sf_run_options sf_run_options_begin(sf_log_level level) {
    return (sf_run_options){
        .grid.run = {.capturer = sf_cli_capturer, .scope = {level, 0, SF_NEVER}},
        .grid.seeds = 1,
        .database = "sofrito.db",
    };
}

void sf_cli_require(bool ok, const struct argp_state *state, const char *flag,
                    const sf_error *error) {
    if (!ok) argp_error(state, "%s%s%s", flag ? flag : "", flag ? ": " : "", error->message);
}

int64_t sf_cli_count(const struct argp_state *state, const char *flag, const char *text,
                     int64_t most) {
    sf_option option = {flag, SF_OPTION_INTEGER, .min = 1, .max = (double)most};
    int64_t count = 0;
    sf_error error;
    sf_cli_require(sf_option_set(&option, &count, text, &error), state, NULL, &error);
    return count;
}

static int choose(const struct argp_state *state, const char *flag, const char *text,
                  const char *const *choices) {
    sf_option option = {flag, SF_OPTION_CHOICE, .choices = choices};
    int index = 0;
    sf_error error;
    sf_cli_require(sf_option_set(&option, &index, text, &error), state, NULL, &error);
    return index;
}

static bool parse_window(const char *text, sf_log_scope *scope, sf_error *error) {
    *scope = (sf_log_scope){scope->level, 0, SF_NEVER};
    return sf_parse_window(text, &scope->from_ns, &scope->until_ns, error);
}

static bool parse_key(sf_settings *keys, const char *pair, sf_error *error) {
    sf_settings one = {0};
    bool ok = sf_settings_parse(&one, pair, error) &&
              sf_keys_put(keys, one.items->key, one.items->value, error);
    sf_settings_free(&one);
    return ok;
}

static bool add_policy(sf_run_options *options, const char *spec, sf_error *error) {
    sf_grid_request *grid = &options->grid;
    if (grid->policy_count > 0 && !options->takes_several)
        return sf_bad_input(error, "this command takes one; `sofrito sweep` takes several");
    if (!SF_RESERVE(options->policies, options->policy_capacity, grid->policy_count + 1))
        return sf_no_memory(error);
    options->policies[grid->policy_count++] = grid->run.policy = spec;
    grid->policies = options->policies;
    return true;
}

static const char *not_empty(const struct argp_state *state, const char *flag, const char *text) {
    if (!*text) argp_error(state, "%s is empty", flag);
    return text;
}

static error_t parse_run_option(int key, char *text, struct argp_state *state) {
    static const char *const levels[] = {"jobs", "slices", "kernels", "blocks", NULL};
    sf_run_options *options = state->input;
    sf_run_request *run = &options->grid.run;
    sf_error error;
    switch (key) {
    case POLICY:
        sf_cli_require(add_policy(options, text, &error), state, "--policy", &error);
        break;
    case BACKEND: run->backend = choose(state, "--backend", text, sf_backend_names); break;
    case DEVICE:
        sf_cli_require(
            sf_keys_put(&run->keys, "device", not_empty(state, "--device", text), &error), state,
            NULL, &error);
        break;
    case CONNECTIONS:
        sf_cli_require(sf_keys_put(&run->keys, "connections", text, &error), state, NULL, &error);
        break;
    case GPU_INDEX:
        sf_cli_require(
            sf_keys_put(&run->keys, "gpu_index", not_empty(state, "--gpu-index", text), &error),
            state, NULL, &error);
        break;
    case SET: sf_cli_require(parse_key(&run->keys, text, &error), state, "--set", &error); break;
    case LOG: run->scope.level = choose(state, "--log", text, levels); break;
    case LOG_WINDOW:
        sf_cli_require(parse_window(text, &run->scope, &error), state, "--log-window", &error);
        break;
    case DATABASE: options->database = not_empty(state, "--db", text); break;
    case EXPERIMENT: options->experiment = not_empty(state, "--experiment", text); break;
    case JSON: options->json = true; break;
    case ARGP_KEY_ARG:
        if (run->workload) argp_error(state, "\"%s\" is one argument too many", text);
        run->workload = text;
        break;
    case ARGP_KEY_END:
        if (!run->workload)
            argp_error(state, "name a workload: a file, or an example such as light");
        run->default_policy = !run->policy;
        if (!run->policy) sf_cli_require(add_policy(options, "srpt", &error), state, NULL, &error);
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void list_keys(FILE *out, const char *backend, const sf_option *table) {
    for (; table->name; table++)
        fprintf(out, "\n  %s.%s%s%s\n      %s", backend, table->name, table->initial ? "=" : "",
                table->initial ? table->initial : "", table->help);
}

static char *describe_keys(int key, const char *text, void *input) {
    (void)input;
    char *described = NULL;
    size_t length;
    FILE *out = key == ARGP_KEY_HELP_POST_DOC ? open_memstream(&described, &length) : NULL;
    if (!out) return (char *)text;
    fputs(text, out);
    list_keys(out, "sim", sf_sim_options);
    list_keys(out, "gpu", sf_gpu_options);
    fclose(out);
    return described;
}

static const struct argp_option run_flags[] = {
    {.doc = "What runs:", .group = 1},
    {"policy", POLICY, "SPEC",
     .doc = "NAME[:OPTION=VALUE,...]; NAME may be a .c or .so file (the workload's, or srpt)"},
    {"backend", BACKEND, "sim|gpu",
     .doc = "simulate, or use the real GPU (sim, but gpu for record)"},
    {"device", DEVICE, "NAME|FILE", .doc = "the GPU's description (h200)"},
    {"connections", CONNECTIONS, "N", .doc = "hardware queues (32)"},
    {"gpu-index", GPU_INDEX, "I", .doc = "only this GPU of a fleet, with the jobs routed to it"},
    {"set", SET, "KEY=VALUE", .doc = "override a key; repeats, and the last wins"},
    {.doc = "What is kept:", .group = 2},
    {"db", DATABASE, "FILE", .doc = "the run database to add to (sofrito.db)"},
    {"experiment", EXPERIMENT, "NAME", .doc = "in place of the next number"},
    {"log", LOG, "LEVEL", .doc = "jobs, slices, kernels or blocks (slices; jobs for several runs)"},
    {"log-window", LOG_WINDOW, "FROM..UNTIL", .doc = "log more than jobs only then: 1s..1.01s"},
    {"json", JSON, .doc = "print JSON in place of a table"},
    {0},
};

const struct argp sf_run_argp = {
    run_flags,
    parse_run_option,
    "WORKLOAD",
    "\vWORKLOAD is a file, or one of `sofrito list examples`. A KEY is a key of [workload] (rate), "
    "MODEL.KEY (resnet18.priority), a policy's option (threshold or policy.threshold), device, "
    "connections, or one of:",
    .help_filter = describe_keys,
};

// A key that is varied twice takes the values of both.
static bool add_axis(sf_settings *vary, const char *pair, sf_error *error) {
    sf_settings one = {0};
    if (!sf_settings_parse(&one, pair, error)) return false;
    const char *earlier = sf_settings_get(vary, one.items->key);
    char *values =
        sf_format("%s%s%s", earlier ? earlier : "", earlier ? "," : "", one.items->value);
    bool ok = values ? sf_settings_put(vary, one.items->key, values, error) : sf_no_memory(error);
    free(values);
    sf_settings_free(&one);
    return ok;
}

static error_t parse_grid_option(int key, char *text, struct argp_state *state) {
    sf_run_options *options = state->input;
    sf_error error;
    switch (key) {
    case ARGP_KEY_INIT: options->takes_several = true; break;
    case VARY:
        sf_cli_require(add_axis(&options->grid.vary, text, &error), state, "--vary", &error);
        break;
    case SEEDS: options->grid.seeds = sf_cli_count(state, "--seeds", text, 100000); break;
    case WORKERS: options->workers = (int32_t)sf_cli_count(state, "--workers", text, 1000); break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option grid_flags[] = {
    {.doc = "Several runs (--policy repeats):", .group = 3},
    {"vary", VARY, "KEY=VALUES",
     .doc = "a list of values and ranges: 1,2,5 or 1..8 or 500..4000:500 or 50us..1ms:x2 or "
            "1..2:lin5 or 0.01..100:log9; repeats, giving every combination"},
    {"seeds", SEEDS, "N", .doc = "repeat each run with N seeds, counting from the workload's"},
    {"workers", WORKERS, "N", .doc = "simulations at a time (one for each core)"},
    {0},
};

const struct argp sf_grid_argp = {grid_flags, parse_grid_option};

static bool suits_objectives(const void *objectives, const sf_workload *workload, sf_error *error) {
    return sf_objectives_check(objectives, workload, error);
}

static error_t parse_objective(int key, char *text, struct argp_state *state) {
    sf_run_options *options = state->input;
    sf_error error;
    if (key != SLO) return ARGP_ERR_UNKNOWN;
    options->grid.check = suits_objectives;
    options->grid.check_context = &options->objectives;
    sf_cli_require(sf_objectives_add(&options->objectives, text, &error), state, "--slo", &error);
    return 0;
}

static const struct argp_option objective_flags[] = {
    {"slo", SLO, "OBJECTIVE",
     .doc = SF_OBJECTIVE_FORM
     ", in quotes; STATISTIC is mean, max or a percentile such as p99.9; repeats"},
    {0},
};

const struct argp sf_objectives_argp = {objective_flags, parse_objective};

void sf_run_options_free(sf_run_options *options) {
    sf_objectives_free(&options->objectives);
    sf_run_request_free(&options->grid.run);
    sf_settings_free(&options->grid.vary);
    free(options->policies);
}

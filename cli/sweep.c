// sofrito sweep
#include "analysis/json.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/sweep_report.h"
#include "testbed/objectives/experiment.h"
#include "testbed/sweep/slurm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SHARD = SF_CLI_OWN_KEYS, SLURM };

typedef struct sweep_options {
    sf_run_options run;
    sf_shard shard;
    const char *slurm;
    const char **arguments; // those typed, with NULL in place of --slurm and its value
} sweep_options;

static sf_shard parse_shard(const struct argp_state *state, const char *text) {
    const char *slash = strchr(text, '/');
    if (!slash) argp_error(state, "--shard takes I/N, such as 1/4");
    char index[32];
    snprintf(index, sizeof index, "%.*s", (int)strcspn(text, "/"), text);
    int64_t count = sf_cli_count(state, "--shard I/N: N", slash ? slash + 1 : "", 1000000);
    return (sf_shard){(int32_t)sf_cli_count(state, "--shard I/N: I", index, count), (int32_t)count};
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
    sweep_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[2] = &options->run;
        break;
    case SHARD: options->shard = parse_shard(state, text); break;
    case SLURM:
        options->slurm = text;
        options->arguments[state->next - 1] = NULL;
        if (text == state->argv[state->next - 1]) options->arguments[state->next - 2] = NULL;
        break;
    case ARGP_KEY_END:
        if (options->slurm && options->shard.count > 1)
            argp_error(state, "--slurm makes the shards; --slurm '--array=1-8' makes eight");
        if (options->slurm && options->run.objectives.count > 0)
            argp_error(state,
                       "--slurm gives no verdicts. Submit the sweep without --slo; after the "
                       "merge, `sofrito report --slo` judges its runs");
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option flags[] = {
    {.doc = "Several machines:", .group = 4},
    {"shard", SHARD, "I/N",
     .doc = "only every Nth run, from the Ith; give each shard its own --db"},
    {"slurm", SLURM, "'SBATCH OPTIONS'",
     .doc = "submit the shards as a job array, and merge them when they end; --array=1-N makes N "
            "shards (16), and --wait waits"},
    {0},
};

static const struct argp command = {
    flags,
    parse_option,
    .doc = "Run a workload under each policy, for each combination of the varied keys, and print "
           "one table. Runs that the database has are not repeated, so the same command resumes an "
           "interrupted sweep. With --slo it gives verdicts too, and exits with status 3 unless "
           "every run passes.\v"
           "Examples:\n"
           "  sofrito sweep light --policy fifo --policy srpt --vary rate=500..4500:1000\n"
           "  sofrito sweep short-long --vary threshold=0.1..1e5:log7 --seeds 3",
    .children =
        (const struct argp_child[]){{&sf_run_argp}, {&sf_grid_argp}, {&sf_objectives_argp}, {0}},
};

static void suggest_after(const sweep_options *options) {
    const sf_settings *vary = &options->run.grid.vary;
    const char *database = options->run.database;
    if (options->shard.count > 1)
        sf_suggest_next("merge ALL.db", database, "OTHER-SHARDS.db...");
    else if (sf_settings_get(vary, "rate"))
        sf_suggest_next("plot latency-throughput", database, "-o latency.png");
    else if (sf_settings_get(vary, "threshold") || sf_settings_get(vary, "policy.threshold"))
        sf_suggest_next("plot fairness", database, "-o fairness.png");
    else
        sf_suggest_next("plot cdf", database, "-o cdf.png");
}

static int run_here(const sweep_options *options, sf_grid *grid, const char *experiment) {
    sf_runner_config config = {options->run.database, experiment, options->run.workers,
                               options->shard.index, sf_console_observer(true)};
    sf_error error;
    sf_runner *runner = sf_runner_open(grid, &config, &error);
    if (!runner) return sf_cli_fail(&error);
    sf_run_ids runs;
    sf_console_begin();
    bool ok = sf_sweep(runner, grid, options->shard, &runs, &error);
    sf_tally tally = sf_runner_tally(runner);
    sf_runner_close(runner);
    sf_console_end();

    int status = ok ? sf_sweep_report(&options->run, &runs) : sf_cli_fail(&error);
    bool printed = status == SF_EXIT_DONE || status == SF_EXIT_SLO;
    sf_print_tally(&config, tally);
    if (printed && runs.count > 0) suggest_after(options);
    free(runs.items);
    return printed && tally.failed ? SF_EXIT_FAILED : status;
}

static int report_merged(const sweep_options *options, const char *experiment) {
    sf_error error;
    sf_run_ids runs = {0};
    sf_database *database = sf_database_open(options->run.database, SF_DATABASE_READ, &error);
    bool ok =
        database && sf_runs_select(database, &(sf_selection){experiment}, &runs, NULL, &error);
    sf_database_close(database);
    int status = ok ? sf_sweep_report(&options->run, &runs) : sf_cli_fail(&error);
    if (status == SF_EXIT_DONE) suggest_after(options);
    free(runs.items);
    return status;
}

static bool print_submitted(const sweep_options *options, const sf_slurm_jobs *jobs,
                            const char *experiment, sf_error *error) {
    if (!options->run.json) {
        printf("Submitted %d shards as job %" PRId64 "; job %" PRId64
               " then merges them into %s, as "
               "experiment %s.\nScripts and logs: %s\n",
               jobs->shards, jobs->array, jobs->merge, options->run.database, experiment,
               jobs->folder);
        if (*jobs->cluster) printf("Cluster: %s\n", jobs->cluster);
        return true;
    }
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "experiment", experiment);
    sf_json_integer(&json, "shards", jobs->shards);
    sf_json_integer(&json, "array_job", jobs->array);
    sf_json_integer(&json, "merge_job", jobs->merge);
    if (*jobs->cluster) sf_json_text(&json, "cluster", jobs->cluster);
    sf_json_text(&json, "folder", jobs->folder);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static int run_on_slurm(const sweep_options *options, const sf_grid *grid, const char *experiment) {
    // Under Python, this program is the interpreter.
    const char *python = getenv("SOFRITO_PYTHON");
    char *self = realpath("/proc/self/exe", NULL);
    sf_slurm_request request = {
        options->slurm,
        python && sf_cli_capturer.capture ? (const char *[]){python, "-m", "sofrito", NULL}
                                          : (const char *[]){self ? self : "sofrito", NULL},
        options->arguments,
        options->run.database,
        experiment,
        grid->identity,
        (int64_t)grid->count * grid->seeds,
    };
    sf_slurm_jobs jobs;
    sf_error error;
    bool ok = sf_slurm_submit(&request, &jobs, &sf_cli_warnings, &error) &&
              (jobs.waited || print_submitted(options, &jobs, experiment, &error));
    if (ok && !jobs.waited) sf_suggest_next("report", options->run.database, "# after the merge");
    free(jobs.folder);
    free(self);
    if (!ok) return sf_cli_fail(&error);
    return jobs.waited ? report_merged(options, experiment) : SF_EXIT_DONE;
}

// Leaves `arguments` as the shards need them.
static bool parse_arguments(int argc, char **argv, sweep_options *options, sf_error *error) {
    options->arguments = calloc((size_t)argc, sizeof *options->arguments);
    if (!options->arguments) return sf_no_memory(error);
    memcpy(options->arguments, argv, (size_t)argc * sizeof *argv);
    argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, options);
    int kept = 0;
    for (int i = 1; i < argc; i++)
        if (options->arguments[i]) options->arguments[kept++] = options->arguments[i];
    options->arguments[kept] = NULL;
    return true;
}

int sf_cli_sweep(int argc, char **argv) {
    sweep_options options = {sf_run_options_begin(SF_LOG_JOBS), .shard = {1, 1}};
    sf_error error;
    sf_grid grid = {0};
    char *experiment = NULL;
    if (parse_arguments(argc, argv, &options, &error) &&
        sf_grid_load(&options.run.grid, &grid, &sf_console_warnings, &error)) {
        sf_forecast_warn(&grid.forecast, &options.run.grid.run, &sf_console_warnings);
        experiment = sf_begin_asking(options.run.database, options.run.experiment,
                                     &options.run.objectives, grid.identity, &error);
    }
    int status = !experiment     ? sf_cli_fail(&error)
                 : options.slurm ? run_on_slurm(&options, &grid, experiment)
                                 : run_here(&options, &grid, experiment);
    free(experiment);
    free(options.arguments);
    sf_grid_free(&grid);
    sf_run_options_free(&options.run);
    return status;
}

// sofrito replay: recorded launches through the simulated GPU.
#include "sim/replay.h"
#include "analysis/json.h"
#include "analysis/report/table.h"
#include "base/units.h"
#include "cli/cli.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_DEVICE = 256, KEY_CONNECTIONS, KEY_CSV, KEY_JSON };

typedef struct arguments {
    const char *path, *device;
    int64_t connections;
    int format; // KEY_CSV, KEY_JSON or 0
} arguments;

typedef struct replayed {
    sf_block_trace trace;
    sf_prediction *predictions; // of each kernel
    sf_replay_score *scores;    // of each scenario
    sf_replay_score overall;
} replayed;

static bool replay_all(const sf_device *device, int32_t connections, replayed *result,
                       sf_error *error) {
    const sf_block_trace *trace = &result->trace;
    result->predictions = calloc(trace->kernel_count, sizeof *result->predictions);
    result->scores = calloc(trace->scenario_count, sizeof *result->scores);
    if (!result->predictions || !result->scores) return sf_no_memory(error);
    for (size_t i = 0; i < trace->scenario_count; i++) {
        const sf_scenario *scenario = &trace->scenarios[i];
        sf_prediction *predictions = &result->predictions[scenario->kernels - trace->kernels];
        if (!sf_replay(device, connections, scenario, predictions, error) ||
            !sf_score_replay(scenario, 1, predictions, &result->scores[i], error))
            return false;
    }
    return sf_score_replay(trace->scenarios, trace->scenario_count, result->predictions,
                           &result->overall, error);
}

static void print_csv(const replayed *result) {
    puts("scenario,kernel,start_ns,end_ns");
    const sf_prediction *prediction = result->predictions;
    for (size_t i = 0; i < result->trace.scenario_count; i++) {
        const sf_scenario *scenario = &result->trace.scenarios[i];
        for (size_t kernel = 0; kernel < scenario->kernel_count; kernel++, prediction++) {
            if (strpbrk(scenario->name, ",\"\r\n"))
                csv_fwrite(stdout, scenario->name, strlen(scenario->name));
            else
                fputs(scenario->name, stdout);
            printf(",%" PRId64 ",%" PRId64 ",%" PRId64 "\n", scenario->kernels[kernel].number,
                   prediction->start_ns, prediction->end_ns);
        }
    }
}

static void add_errors(sf_json *json, size_t kernels, const sf_replay_score *score) {
    sf_json_integer(json, "kernels", (int64_t)kernels);
    sf_json_real(json, "makespan_error", score->makespan_error);
    sf_json_real(json, "median_error", score->median_error);
    sf_json_real(json, "mean_error", score->mean_error);
}

static bool print_json(const replayed *result, sf_error *error) {
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    add_errors(&json, result->trace.kernel_count, &result->overall);
    sf_json_array(&json, "scenarios");
    for (size_t i = 0; i < result->trace.scenario_count; i++) {
        const sf_scenario *scenario = &result->trace.scenarios[i];
        sf_json_object(&json, NULL);
        sf_json_text(&json, "scenario", scenario->name);
        sf_json_integer(&json, "recorded_ns", result->scores[i].recorded_ns);
        sf_json_integer(&json, "predicted_ns", result->scores[i].predicted_ns);
        add_errors(&json, scenario->kernel_count, &result->scores[i]);
        sf_json_object_end(&json);
    }
    sf_json_array_end(&json);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static void add_row(sf_table *table, const char *name, size_t kernels,
                    const sf_replay_score *score) {
    sf_table_cell(table, "%s", name);
    sf_table_cell(table, "%zu", kernels);
    sf_table_real(table, (double)score->recorded_ns / SF_US, 1);
    sf_table_real(table, (double)score->predicted_ns / SF_US, 1);
    sf_table_cell(table, "%.2f%%", 100 * score->makespan_error);
    sf_table_cell(table, "%.2f%%", 100 * score->median_error);
    sf_table_cell(table, "%.2f%%", 100 * score->mean_error);
}

static bool print_table(const replayed *result, sf_error *error) {
    static const char *const headings[] = {
        "kernels",     "recorded us", "predicted us", "makespan error", "kernel median",
        "kernel mean", NULL};
    sf_table table = {0};
    sf_table_column(&table, "scenario", SF_LEFT);
    for (size_t i = 0; headings[i]; i++) sf_table_column(&table, headings[i], SF_RIGHT);
    const sf_block_trace *trace = &result->trace;
    for (size_t i = 0; i < trace->scenario_count; i++)
        add_row(&table, trace->scenarios[i].name, trace->scenarios[i].kernel_count,
                &result->scores[i]);
    if (trace->scenario_count > 1) add_row(&table, "all", trace->kernel_count, &result->overall);
    return sf_table_print(&table, stdout, error);
}

static bool replay_file(const arguments *given, const sf_device *device, sf_error *error) {
    replayed result = {0};
    bool ok = sf_block_trace_read(given->path, &result.trace, error) &&
              (replay_all(device, (int32_t)given->connections, &result, error) ||
               sf_fail_at(error, "%s", given->path));
    if (ok && given->format == KEY_CSV)
        print_csv(&result);
    else if (ok)
        ok = given->format == KEY_JSON ? print_json(&result, error) : print_table(&result, error);
    sf_block_trace_free(&result.trace);
    free(result.predictions);
    free(result.scores);
    return ok;
}

static error_t parse_argument(int key, char *text, struct argp_state *state) {
    arguments *given = state->input;
    switch (key) {
    case KEY_DEVICE: given->device = text; break;
    case KEY_CONNECTIONS:
        if (!sf_parse_integer(text, &given->connections, &(sf_error){0}) ||
            given->connections < 1 || given->connections > 32)
            argp_error(state, "--connections takes a number from 1 to 32, not \"%s\"", text);
        break;
    case KEY_CSV:
    case KEY_JSON:
        if (given->format && given->format != key) argp_error(state, "choose --csv or --json");
        given->format = key;
        break;
    case ARGP_KEY_ARG:
        if (given->path) argp_error(state, "give one block trace");
        given->path = text;
        break;
    case ARGP_KEY_NO_ARGS: argp_error(state, "give a block trace to replay"); break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

int sf_replay_command(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"device", KEY_DEVICE, "NAME|FILE", 0, "The GPU to simulate (h200)"},
        {"connections", KEY_CONNECTIONS, "N", 0, "Hardware queues, as in the recording (32)"},
        {"csv", KEY_CSV, NULL, 0, "Print each kernel's predicted times, on the clock of launch_ns"},
        {"json", KEY_JSON, NULL, 0, "Print the errors as JSON"},
        {0},
    };
    static const struct argp argp = {
        options, parse_argument, "BLOCKS.csv",
        "Launch a block trace's kernels on the simulated GPU, each block with its recorded "
        "duration, and give the error against the recording: in each scenario's makespan, and in "
        "each kernel's time from its launch to its end."
        "\vThe file has a row for each block, with the columns scenario, kernel, stream, priority, "
        "launch_ns, blocks, threads, regs, smem, block, start_ns and end_ns.\n\n"
        "Example:\n  sofrito replay mix.csv.gz --connections 8"};
    arguments given = {.device = "h200", .connections = 32};
    argp_parse(&argp, argc, argv, 0, NULL, &given);
    sf_error error;
    sf_device device;
    bool ok = sf_device_load(given.device, &device, &error) && replay_file(&given, &device, &error);
    sf_device_free(&device);
    return ok ? SF_EXIT_DONE : sf_cli_fail(&error);
}

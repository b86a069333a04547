// sofrito check-policy
#include "cli/cli.h"

#include "analysis/json.h"
#include "analysis/report/table.h"
#include "base/units.h"
#include "testbed/check/check.h"

#include <inttypes.h>

enum { OPTION_SEEDS = 256, OPTION_WORKLOAD, OPTION_DEVICE, OPTION_JSON };

typedef struct arguments {
    sf_check_request request;
    const char *device;
    bool json;
} arguments;

static const struct {
    const char *key, *title;
} faults[SF_FAULT_COUNT] = {
    [SF_FAULT_CRASH] = {"crash", "crashes"},
    [SF_FAULT_ENDLESS_LOOP] = {"endless_loop", "endless loops"},
    [SF_FAULT_ENDLESS_WAKE_UPS] = {"endless_wake_ups", "endless wake-ups"},
    [SF_FAULT_STALL] = {"stall", "stalls"},
    [SF_FAULT_INVALID_CHOICE] = {"invalid_choice", "invalid choices"},
    [SF_FAULT_STALE_RANK] = {"stale_rank", "stale ranks"},
    [SF_FAULT_NON_DETERMINISM] = {"non_determinism", "non-determinism"},
    [SF_FAULT_STARVATION] = {"starvation", "starvation"},
};

static error_t parse(int key, char *value, struct argp_state *state) {
    arguments *given = state->input;
    sf_error error;
    switch (key) {
    case OPTION_SEEDS:
        if (!sf_parse_integer(value, &given->request.seeds, &error) || given->request.seeds < 1)
            argp_error(state, "--seeds takes a whole number, 1 or more");
        return 0;
    case OPTION_WORKLOAD: given->request.workload = value; return 0;
    case OPTION_DEVICE: given->device = value; return 0;
    case OPTION_JSON: given->json = true; return 0;
    case ARGP_KEY_ARG:
        if (given->request.spec) argp_error(state, "give one policy");
        given->request.spec = value;
        return 0;
    case ARGP_KEY_NO_ARGS: argp_error(state, "name a policy, such as ./mine.c"); return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"seeds", OPTION_SEEDS, "N", 0, "Seeds of each workload (3)"},
            {"workload", OPTION_WORKLOAD, "WORKLOAD", 0,
             "Check on this one, in place of those that ship"},
            {"device", OPTION_DEVICE, "NAME|FILE", 0, "The simulated device (h200)"},
            {"json", OPTION_JSON, 0, 0, "Print one JSON document"},
            {0},
        },
    .parser = parse,
    .args_doc = "SPEC",
    .doc = "Simulate a policy on seeded workloads, and report crashes, endless loops and wake-ups, "
           "stalls, invalid choices, stale ranks, non-determinism, starvation and the time that a "
           "decision takes. The exit status is 1 for any fault but starvation, which some policies "
           "allow by design.\vExample:\n  sofrito check-policy ./mine.c:slots=4",
};

static bool passed(const sf_policy_report *report) {
    for (int fault = 0; fault < SF_FAULT_COUNT; fault++)
        if (report->findings[fault].found && fault != SF_FAULT_STARVATION) return false;
    return true;
}

static bool print_json(const char *spec, const sf_policy_report *report, sf_error *error) {
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    sf_json_text(&json, "policy", spec);
    sf_json_bool(&json, "passed", passed(report));
    sf_json_integer(&json, "runs", report->runs);
    sf_json_integer(&json, "finished_runs", report->finished_runs);
    sf_json_integer(&json, "jobs", report->jobs);
    sf_json_integer(&json, "dropped", report->dropped_jobs);
    sf_json_integer(&json, "decisions", report->decisions);
    sf_json_real(&json, "ns_per_decision", report->ns_per_decision);
    sf_json_object(&json, "findings");
    for (int fault = 0; fault < SF_FAULT_COUNT; fault++) {
        const sf_finding *finding = &report->findings[fault];
        if (!finding->found) continue;
        sf_json_object(&json, faults[fault].key);
        sf_json_text(&json, "detail", finding->detail);
        sf_json_text(&json, "workload", finding->workload);
        sf_json_integer(&json, "seed", finding->seed);
        sf_json_object_end(&json);
    }
    sf_json_object_end(&json);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static bool print_table(const sf_policy_report *report, sf_error *error) {
    sf_table table = {0};
    sf_table_column(&table, "check", SF_LEFT);
    sf_table_column(&table, "result", SF_LEFT);
    for (int fault = 0; fault < SF_FAULT_COUNT; fault++) {
        sf_table_cell(&table, "%s", faults[fault].title);
        sf_table_cell(&table, "%s",
                      report->findings[fault].found
                          ? (fault == SF_FAULT_STARVATION ? "warning" : "FAILED")
                      : report->finished_runs ? "none"
                                              : "unknown");
    }
    if (!sf_table_print(&table, stdout, error)) return false;
    printf("\n%" PRId64 " of %" PRId64 " runs finished", report->finished_runs, report->runs);
    if (report->decisions)
        printf(": %" PRId64 " jobs, %" PRId64 " dropped; %.0f ns per decision, with the dispatcher",
               report->jobs, report->dropped_jobs, report->ns_per_decision);
    puts(".");
    for (int fault = 0; fault < SF_FAULT_COUNT; fault++) {
        const sf_finding *finding = &report->findings[fault];
        if (finding->found)
            printf("\n%s: %s\n  seen in %s with seed=%" PRId64 "\n", faults[fault].title,
                   finding->detail, finding->workload, finding->seed);
    }
    return true;
}

int sf_check_policy_command(int argc, char **argv) {
    arguments given = {.request.seeds = 3, .device = "h200"};
    argp_parse(&parser, argc, argv, 0, NULL, &given);
    sf_error error;
    sf_device device;
    if (!sf_device_load(given.device, &device, &error)) return sf_cli_fail(&error);
    sf_policy_report report;
    bool ok = sf_check_policy(&given.request, &device, &report, &error) &&
              (given.json ? print_json(given.request.spec, &report, &error)
                          : print_table(&report, &error));
    sf_device_free(&device);
    if (!ok) return sf_cli_fail(&error);
    return passed(&report) ? SF_EXIT_DONE : SF_EXIT_FAILED;
}

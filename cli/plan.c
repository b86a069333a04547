// sofrito plan
#include "analysis/report/page/html.h"
#include "base/output.h"
#include "base/shell.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/plan_findings.h"
#include "cli/run_options.h"
#include "testbed/plan/experiment.h"
#include "testbed/plan/plan_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_SEEDS = 3 };

typedef struct plan_options {
    sf_run_options run;
    const char *output; // or NULL
} plan_options;

// The search takes a while, so a file that cannot be written is refused before it.
static void check_output(const struct argp_state *state, const plan_options *options) {
    struct stat plan, workload;
    if (stat(options->output, &plan) == 0 && stat(options->run.grid.run.workload, &workload) == 0 &&
        plan.st_dev == workload.st_dev && plan.st_ino == workload.st_ino)
        argp_error(state, "-o %s would replace the workload; name another file", options->output);
    // Opening a link or a pipe would already write to it.
    if (lstat(options->output, &plan) == 0 && !S_ISREG(plan.st_mode) && !S_ISDIR(plan.st_mode))
        return;
    sf_output output;
    sf_error error;
    sf_cli_require(sf_output_open(options->output, &output, &error), state, "-o", &error);
    sf_output_close(&output, false, &error);
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
    plan_options *options = state->input;
    const sf_grid_request *grid = &options->run.grid;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[2] = &options->run;
        break;
    case 'o': options->output = text; break;
    case ARGP_KEY_END:
        if (options->run.objectives.count == 0)
            argp_error(state, "give an objective: --slo 'p99<5ms'");
        if (grid->vary.count > 0)
            argp_error(state, "a plan varies the keys itself; --set fixes one");
        if (grid->run.backend != SF_BACKEND_SIM)
            argp_error(state, "a plan is simulated; check it live with `sofrito run PLAN --backend "
                              "gpu --gpu-index I`");
        if (options->output) check_output(state, options);
        break;
    default: return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp command = {
    (const struct argp_option[]){{"output", 'o', "FILE", .doc = "write the plan, a workload file"},
                                 {0}},
    parse_option,
    .doc =
        "Find the fewest GPUs that meet every objective, and choose the placement, policy, batch "
        "limits, replicas, priorities and reserved SMs. A key that the workload or --set gives "
        "stays as it is, and --policy gives the policies to choose from. The plan is checked on "
        "three fresh seeds, unless --seeds says otherwise. With no plan, the status is 3.\v"
        "Example:\n"
        "  sofrito plan mix.ini --slo 'chat.ttft.p95<500ms' --slo 'embed.p99<20ms' \\\n"
        "      -o plan.ini",
    .children =
        (const struct argp_child[]){{&sf_run_argp}, {&sf_grid_argp}, {&sf_objectives_argp}, {0}},
};

// The device, and the simulator's options, are no keys of a workload file.
static void print_command(FILE *out, const plan_options *options, const sf_setup *setup) {
    fputs("sofrito run ", out);
    sf_shell_print(out, options->output ? options->output : "PLAN.ini");
    const sf_settings *keys = &setup->request->keys;
    for (size_t i = 0; i < keys->count; i++) {
        sf_key_owner owner = sf_key_find(keys->items[i].key, setup->spec).owner;
        if (owner == SF_KEY_WORKLOAD || owner == SF_KEY_POLICY) continue;
        fprintf(out, owner == SF_KEY_MACHINE ? " --%s " : " --set %s=", keys->items[i].key);
        sf_shell_print(out, keys->items[i].value);
    }
    for (size_t i = 0; i < options->run.objectives.count; i++) {
        fputs(" --slo ", out);
        sf_shell_print(out, options->run.objectives.items[i].text);
    }
    fputc('\n', out);
}

// The plan, loaded once more, and the texts that are made of it.
typedef struct presentation {
    const plan_options *options;
    sf_plan_findings findings;
    sf_run_request request;
    sf_setup setup;
    sf_stored_plan stored;
} presentation;

static bool load_plan(presentation *p, sf_error *error) {
    sf_plan_problem *problem = p->findings.planner->problem;
    if (!sf_candidate_request(problem, &p->findings.plan->best.candidate, &p->request, error) ||
        !sf_grid_keep_keys(&p->request, error) ||
        !sf_setup_load(&p->request, &problem->grid.inputs, &p->setup, &sf_console_warnings, error))
        return false;
    p->findings.workload = &p->setup.workload;
    p->stored.gpus = p->setup.workload.gpus;
    p->findings.policy = p->stored.policy = sf_plan_policy(&p->setup);
    return p->stored.policy || sf_no_memory(error);
}

static bool write_findings(presentation *p, sf_error *error) {
    sf_capture text;
    if (!sf_capture_begin(&text, error)) return false;
    sf_plan_print_findings(text.file, &p->findings);
    bool ok = sf_capture_end(&text, error);
    p->stored.findings = text.text;
    return ok;
}

static void print_as_comments(FILE *out, const char *lines) {
    for (const char *line = lines; *line;) {
        size_t length = strcspn(line, "\r\n");
        fprintf(out, "; %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static bool write_workload(presentation *p, sf_error *error) {
    sf_capture head, text;
    if (!sf_capture_begin(&head, error)) return false;
    fprintf(head.file, "%sTo run it, and judge it again:\n  ", p->stored.findings);
    print_command(head.file, p->options, &p->setup);
    bool ok = sf_capture_end(&head, error) && sf_capture_begin(&text, error);
    if (ok) {
        sf_settings chosen = {0};
        print_as_comments(text.file, head.text);
        fputc('\n', text.file);
        ok = sf_candidate_keys(p->findings.planner->problem, &p->findings.plan->best.candidate,
                               &chosen, error) &&
             sf_plan_file_write(text.file, &p->setup, &chosen,
                                p->options->output ? p->options->output : "PLAN.ini", error);
        ok = sf_capture_end(&text, error) && ok;
        p->stored.workload_text = text.text;
        sf_settings_free(&chosen);
    }
    free(head.text);
    return ok;
}

static bool save(const char *path, const char *text, sf_error *error) {
    sf_output output;
    if (!sf_output_open(path, &output, error)) return false;
    fputs(text, output.file);
    return sf_output_close(&output, true, error);
}

static bool print(const presentation *p, sf_error *error) {
    if (!p->options->run.json) {
        fputs(p->stored.findings, stdout);
        return !p->findings.workload || sf_plan_print_tables(stdout, &p->findings, error);
    }
    sf_json json = sf_json_begin(stdout, true);
    sf_json_object(&json, NULL);
    sf_plan_members(&json, &p->findings);
    sf_json_text(&json, "findings", p->stored.findings);
    sf_json_text(&json, "workload_text", p->stored.workload_text);
    sf_json_object_end(&json);
    return sf_json_end(&json, error);
}

static void suggest_next(const presentation *p) {
    fflush(stdout);
    if (!p->options->output) {
        fputs("The same command with -o FILE writes the plan, and repeats no run.\n", stderr);
        return;
    }
    fputs("Next: ", stderr);
    print_command(stderr, p->options, &p->setup);
}

static bool present(const plan_options *options, const sf_planner *planner,
                    const sf_fleet_plan *plan, const sf_plan_experiments *names) {
    sf_error *error = planner->error;
    presentation p = {options, {planner, plan}};
    bool found = plan->outcome == SF_PLAN_FOUND;
    bool ok =
        (!found || load_plan(&p, error)) && write_findings(&p, error) &&
        (!found || write_workload(&p, error)) && sf_plan_store(planner, plan, &p.stored, names) &&
        (!found || !options->output || save(options->output, p.stored.workload_text, error)) &&
        print(&p, error);
    if (ok && found) suggest_next(&p);
    sf_stored_plan_free(&p.stored);
    sf_setup_free(&p.setup);
    sf_run_request_free(&p.request);
    return ok;
}

static int search(const plan_options *options, sf_plan_problem *problem,
                  const sf_plan_experiments *names) {
    sf_runner_config config = {names->database, names->search, options->run.workers,
                               .observer = sf_console_observer(false)};
    // What is amiss with a candidate that is passed over is of no interest.
    config.observer.warnings = NULL;
    sf_error error;
    sf_planner planner = {problem, sf_plan_trials_open(problem, &config, &error),
                          options->run.grid.seeds, &error};
    if (!planner.trials) return sf_cli_fail(&error);
    sf_fleet_plan plan;
    sf_console_begin();
    bool ok = sf_plan_find(&planner, &plan);
    sf_console_end();
    sf_print_tally(&config, sf_plan_trials_tally(planner.trials));
    ok = ok && present(options, &planner, &plan, names);
    sf_plan_trials_close(planner.trials);
    if (!ok) return sf_cli_fail(&error);
    return plan.outcome == SF_PLAN_FOUND ? SF_EXIT_DONE : SF_EXIT_SLO;
}

int sf_cli_plan(int argc, char **argv) {
    plan_options options = {sf_run_options_begin(SF_LOG_JOBS)};
    sf_run_options *run = &options.run;
    run->grid.seeds = DEFAULT_SEEDS;
    argp_parse(&command, argc, argv, 0, NULL, &options);
    sf_error error;
    sf_plan_problem problem;
    sf_plan_experiments names = {run->database};
    bool ok = sf_plan_problem_load(&problem, &run->grid, &run->objectives, &error) &&
              sf_plan_experiments_begin(&names, &problem, run->experiment, &error);
    int status = ok ? search(&options, &problem, &names) : sf_cli_fail(&error);
    sf_plan_experiments_free(&names);
    sf_plan_problem_free(&problem);
    sf_run_options_free(run);
    return status;
}

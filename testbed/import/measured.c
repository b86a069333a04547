#include "testbed/import/measured.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/shipped.h"
#include "database/runs.h"
#include "testbed/run/alone.h"
#include "testbed/run/identity.h"
#include "testbed/run/run.h"
#include "workloads/loader.h"

#include <inttypes.h>
#include <stdlib.h>

// The benchmarks' ttfts, e2els and itls are these stems in seconds.
enum { TTFT, FIRST_TOKEN, FIRST_STEP, LATENCY, E2EL, FINISH, ITL, UNITS = 4 };

#define IN_EACH_UNIT(stem) \
    stem "_ns" SF_TIME, stem "_us" SF_TIME, stem "_ms" SF_TIME, stem "_s" SF_TIME

static const char *const time_columns[] = {IN_EACH_UNIT("ttft"),       IN_EACH_UNIT("first_token"),
                                           IN_EACH_UNIT("first_step"), IN_EACH_UNIT("latency"),
                                           IN_EACH_UNIT("e2el"),       IN_EACH_UNIT("finish"),
                                           IN_EACH_UNIT("itl"),        NULL};

// The first of the stems from `first` to `last` that the request has, as a time since its arrival.
static int64_t time_of(sf_request_row row, int first, int last) {
    for (int column = first * UNITS; column < (last + 1) * UNITS; column++) {
        int64_t ns = sf_request_value(row.trace, row.request, (size_t)column);
        int stem = column / UNITS;
        bool is_clock = stem == FIRST_TOKEN || stem == FIRST_STEP || stem == FINISH;
        if (ns == SF_NO_VALUE) continue;
        // A clock's reading of 0 stands for none, as in a request that failed.
        if (is_clock) return ns == 0 ? 0 : ns - (row.trace->origin_ns + row.request->arrival_ns);
        return ns;
    }
    return SF_NO_VALUE;
}

static bool take_times(sf_request_row row, bool has_steps, sf_job_row *job, sf_error *error) {
    int64_t first_ns = time_of(row, TTFT, FIRST_STEP), all_ns = time_of(row, LATENCY, FINISH);
    int64_t later_ns = job->steps > 1 ? time_of(row, ITL, ITL) : 0;
    if (all_ns == SF_NO_VALUE && first_ns != SF_NO_VALUE && later_ns != SF_NO_VALUE)
        all_ns = first_ns + later_ns;
    if (all_ns == SF_NO_VALUE || all_ns == 0) {
        job->outcome = SF_OUTCOME_FAILED;
        job->steps = 0;
        return true;
    }
    if (all_ns < 0 || (first_ns != SF_NO_VALUE && (first_ns < 0 || first_ns > all_ns)))
        return sf_bad_input(error,
                            "request %" PRId64 " does not arrive, have its first token and finish "
                            "in that order; check the units and the origins of its times",
                            job->source_row + 1);
    job->finish_ns = job->arrival_ns + all_ns;
    if (first_ns != SF_NO_VALUE || !has_steps)
        job->first_step_ns = has_steps ? job->arrival_ns + first_ns : job->finish_ns;
    return true;
}

static sf_job_row row_of(const sf_arrival *arrival, int64_t number, const sf_model *model) {
    sf_job_row job = {
        .job = number,
        .model = arrival->model,
        .steps = model->tokens ? arrival->tokens.output : arrival->phase_count == 0,
        .arrival_ns = arrival->arrival_ns,
        .start_ns = SF_ABSENT,
        .first_step_ns = SF_ABSENT,
        .finish_ns = arrival->arrival_ns,
        .deadline_ns =
            model->deadline_ns == SF_NEVER ? SF_ABSENT : arrival->arrival_ns + model->deadline_ns,
        .source_row = arrival->source_row,
        .batch = SF_ABSENT,
        .prompt_tokens = arrival->tokens.prompt,
    };
    for (int32_t i = 0; i < arrival->phase_count; i++) job.steps += arrival->phases[i].steps;
    return job;
}

// The workload's requests are some of those of `times`, in the same order.
static bool take_jobs(sf_measured_run *run, const sf_arrival_trace *times, sf_error *error) {
    const sf_workload *workload = &run->setup.workload;
    sf_arrivals *arrivals = sf_arrivals_open(workload, error);
    const sf_request *request = times->requests, *end = request + times->request_count;
    bool ok = arrivals, has_ends = false;
    sf_arrival arrival;
    for (int64_t number = 0; ok && sf_arrivals_next(arrivals, &arrival); number++) {
        const sf_model *model = &workload->models[arrival.model];
        sf_job_row job = row_of(&arrival, number, model);
        while (request < end && request->source_row != arrival.source_row) request++;
        ok = (request < end || sf_bad_input(error, "the file changed while it was read")) &&
             take_times((sf_request_row){times, request}, job.steps > 1, &job, error) &&
             (SF_RESERVE(run->jobs, run->capacity, run->count + 1) || sf_no_memory(error));
        if (ok) run->jobs[run->count++] = job;
        has_ends |= job.outcome == SF_OUTCOME_DONE;
    }
    sf_arrivals_close(arrivals);
    return ok &&
           (has_ends || sf_bad_input(error, "no request has an end; the log needs a column such as "
                                            "finish_us or latency_ms, or a benchmark's ttfts and "
                                            "itls, which it saves only in its detailed results"));
}

static bool put_key(sf_settings *keys, const char *model, const char *key, const char *value,
                    sf_error *error) {
    char *name = model ? sf_format("%s.%s", model, key) : sf_format("%s", key);
    bool ok = name ? sf_keys_put(keys, name, value, error) : sf_no_memory(error);
    free(name);
    return ok;
}

// Has the workload, or one model, play the log at its own times.
static bool load_with_log(sf_measured_run *run, const sf_run_request *request, const char *model,
                          const sf_warnings *warnings, sf_error *error) {
    sf_settings *keys = &run->request.keys;
    return sf_run_request_copy(&run->request, request, error) &&
           put_key(keys, model, "arrivals", run->log, error) &&
           put_key(keys, model, "rate", "", error) && put_key(keys, model, "overlay", "", error) &&
           sf_setup_load(&run->request, &run->inputs, &run->setup, warnings, error) &&
           (run->setup.workload.gpu_index == SF_WHOLE_FLEET ||
            sf_bad_input(error, "a log is of all the workload's GPUs; remove gpu_index"));
}

// Gives the name of the model whose own arrivals the log replaces, if it is not the workload's.
static bool find_owner(const sf_run_request *request, sf_inputs *inputs, char **owner,
                       sf_error *error) {
    sf_sections sections = {0};
    char *path = sf_shipped_find("examples", request->workload, ".ini", error);
    const char *text = path ? sf_inputs_text(inputs, path, error) : NULL;
    bool ok = text && sf_sections_read(&sections, path, text, error);
    for (size_t i = 0; ok && i < sections.models.count; i++) {
        const sf_section *model = &sections.models.items[i];
        if (!sf_has_own_arrivals(model)) continue;
        ok = sections.models.count == 1
                 ? (*owner = sf_format("%s", model->name)) || sf_no_memory(error)
                 : sf_refuse(model, NULL, error,
                             "model \"%.200s\" has arrivals of its own, but the log must hold the "
                             "jobs of all the models; give `arrivals` only in [workload]",
                             model->name);
    }
    sf_sections_free(&sections);
    free(path);
    return ok;
}

static void warn_of_losses(const sf_measured_run *run, size_t requests,
                           const sf_warnings *warnings) {
    const sf_workload *workload = &run->setup.workload;
    if (run->count < requests)
        sf_warn(warnings,
                "only %zu of the log's %zu requests are taken, because of the workload's `jobs`, "
                "`duration`, `busiest` or `unmatched`",
                run->count, requests);
    if (workload->gpus > 1)
        sf_warn(warnings, "the log does not say which GPU ran a job, so all count under the first");
}

static bool read_times(sf_measured_run *run, const sf_warnings *warnings, sf_error *error) {
    const sf_workload *workload = &run->setup.workload;
    const sf_section *section = workload->models->arrivals ? workload->sections->models.items
                                                           : &workload->sections->workload;
    char *path = sf_entry_path(section, sf_section_find(section, "arrivals"), run->log);
    sf_settings keys = {0};
    sf_arrival_trace times = {0};
    bool ok = (path || sf_no_memory(error)) &&
              sf_section_select(section, sf_arrival_trace_keys, &keys, error) &&
              sf_arrival_trace_read(path, &keys, time_columns, &times, NULL, error) &&
              (take_jobs(run, &times, error) || sf_fail_at(error, "%s", path));
    if (ok) warn_of_losses(run, times.request_count, warnings);
    sf_arrival_trace_free(&times);
    sf_settings_free(&keys);
    free(path);
    return ok;
}

bool sf_measured_run_load(const char *log, const sf_run_request *request, sf_measured_run *run,
                          const sf_warnings *warnings, sf_error *error) {
    *run = (sf_measured_run){log};
    char *owner = NULL;
    bool ok = find_owner(request, &run->inputs, &owner, error) &&
              load_with_log(run, request, owner, warnings, error) &&
              read_times(run, warnings, error);
    free(owner);
    return ok;
}

static sf_run_log *open_log(const sf_measured_run *run, const char *database,
                            const char *experiment, const sf_run_model *models, sf_error *error) {
    const sf_setup *setup = &run->setup;
    const sf_workload *workload = &setup->workload;
    const sf_run_header header = {
        .experiment = experiment,
        .backend = sf_backend_names[SF_BACKEND_GPU],
        .execution = SF_IMPORTED,
        .device = setup->device.name,
        .gpu = "another server",
        .policy = run->request.policy,
        .workload = run->request.workload,
        .workload_text = workload->text,
        .seed = workload->seed,
        .rate = workload->rate,
        .warmup = workload->warmup,
        .scope = {SF_LOG_JOBS, 0, SF_NEVER},
        .options = &setup->options,
        .inputs = &setup->inputs,
        .pairing = setup->pairing,
        .identity = sf_hash_text(setup->identity, SF_IMPORTED),
        .models = models,
        .model_count = workload->model_count,
    };
    return sf_run_log_open(database, &header, false, error);
}

static bool write_jobs(const sf_measured_run *run, sf_run_log *log, sf_error *error) {
    sf_event_sink sink = sf_run_log_sink(log);
    bool ok = true;
    for (size_t i = 0; ok && i < run->count; i++)
        ok = sink.put(sink.context, &(sf_event){SF_EVENT_JOB, .job = run->jobs[i]}, error);
    sf_error later;
    return sf_run_log_close(log, ok ? NULL : error->message, ok ? error : &later) && ok;
}

// The models have no profiles there, and their times alone are the simulator's.
bool sf_measured_run_store(sf_measured_run *run, const char *database, const char *experiment,
                           int64_t *id, sf_error *error) {
    const sf_workload *workload = &run->setup.workload;
    sf_run_model *models = calloc((size_t)workload->model_count, sizeof *models);
    bool ok = (models || sf_no_memory(error)) && sf_identify(&run->setup, error);
    for (int32_t i = 0; ok && i < workload->model_count; i++) {
        models[i].name = workload->models[i].name;
        ok = sf_simulate_alone(&workload->models[i], 1, &run->setup.device, &models[i].alone_ns,
                               error);
    }
    char *begun = ok ? sf_begin_experiment_at(database, experiment, 0, error) : NULL;
    sf_run_log *log = begun ? open_log(run, database, begun, models, error) : NULL;
    if (log) *id = sf_run_log_id(log);
    ok = log && write_jobs(run, log, error);
    free(begun);
    free(models);
    return ok;
}

void sf_measured_run_free(sf_measured_run *run) {
    free(run->jobs);
    sf_setup_free(&run->setup);
    sf_inputs_free(&run->inputs);
    sf_run_request_free(&run->request);
}

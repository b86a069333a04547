#include "serve/shm/load.h"

#include "base/array.h"
#include "base/hash.h"
#include "testbed/run/run.h"

#include <inttypes.h>
#include <sofrito/client.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AWAKE_NS (150 * SF_US)   // a sleep may overrun, so the end of a gap is spent awake
#define PATIENCE_NS (50 * SF_MS) // between looks at `stop`

typedef struct loading {
    const sf_load_config *config;
    sf_play_control *control;
    sf_workload workload;
    sf_arrivals *arrivals;
    sf_client *client;
    int32_t *served; // the server's index for each of the workload's models
    sf_run_log *log;

    sf_job_row *rows, **free_rows; // one for each place in the client's queue
    int32_t free_count, queue_size;
    int64_t origin_ns, jobs;
    int64_t full_until_ns, held_jobs; // jobs that arrived while the queue was full
} loading;

static int64_t now_ns(const loading *load) {
    return sf_clock_ns() - load->origin_ns;
}

static bool lose_server(const loading *load, sf_error *error) {
    return sf_fail(error, "server \"%s\": %s", load->config->server,
                   sf_client_failure(load->client));
}

static bool choose_steps(loading *load, const sf_arrival *arrival, sf_client_job *job,
                         sf_error *error) {
    const sf_model *model = &load->workload.models[arrival->model];
    sf_job_row *row = job->user;
    row->steps = model->steps.term_count == 0;
    for (int32_t i = 0; i < model->steps.term_count; i++) {
        sf_phase phase = arrival->phase_count ? arrival->phases[i] : model->steps.typical[i];
        int32_t size = (int32_t)sf_min(model->steps.uses[phase.profile].size, INT32_MAX);
        if (sf_client_choose(load->client, job, i, size, phase.steps) != SF_CLIENT_OK)
            return sf_bad_input(error, "model \"%.200s\": a server takes no job of %d steps",
                                model->name, phase.steps);
        row->steps += phase.steps;
    }
    return true;
}

static bool submit(loading *load, const sf_arrival *arrival, sf_error *error) {
    int64_t allowed_ns = load->workload.models[arrival->model].deadline_ns;
    sf_job_row *row = load->free_rows[--load->free_count];
    *row = (sf_job_row){
        .job = load->jobs++,
        .model = arrival->model,
        .arrival_ns = arrival->arrival_ns,
        .start_ns = SF_ABSENT,
        .first_step_ns = SF_ABSENT,
        .deadline_ns = allowed_ns == SF_NEVER ? SF_ABSENT : arrival->arrival_ns + allowed_ns,
        .source_row = arrival->source_row,
    };
    load->held_jobs += arrival->arrival_ns < load->full_until_ns;
    sf_client_job *job;
    sf_client_acquire(load->client, load->served[arrival->model], &job);
    job->user = row;
    return choose_steps(load, arrival, job, error) &&
           (sf_client_submit(load->client, job) == SF_CLIENT_OK || lose_server(load, error));
}

static bool log_outcome(loading *load, sf_client_job *job, sf_client_status status,
                        sf_error *error) {
    sf_job_row *row = job->user;
    row->finish_ns = now_ns(load);
    if (status == SF_CLIENT_OK)
        row->first_step_ns = row->finish_ns - (job->latency_ns - job->first_step_ns);
    else
        row->steps = 0;
    row->outcome = status == SF_CLIENT_OK         ? SF_OUTCOME_DONE
                   : status == SF_CLIENT_DROPPED  ? SF_OUTCOME_DROPPED
                   : status == SF_CLIENT_REJECTED ? SF_OUTCOME_REJECTED
                                                  : SF_OUTCOME_FAILED;
    if (load->free_count == 0) load->full_until_ns = row->finish_ns;
    load->free_rows[load->free_count++] = row;
    sf_client_release(load->client, job);
    sf_arrivals_finished(load->arrivals, row->model, row->finish_ns);
    atomic_fetch_add_explicit(&load->control->finished_jobs, 1, memory_order_relaxed);
    sf_event_sink sink = sf_run_log_sink(load->log);
    return sink.put(sink.context, &(sf_event){SF_EVENT_JOB, .job = *row}, error) &&
           (status != SF_CLIENT_GONE || lose_server(load, error));
}

static bool wait_until(loading *load, int64_t until_ns, sf_error *error) {
    int64_t timeout_ns = sf_clamp(until_ns - now_ns(load) - AWAKE_NS, 0, PATIENCE_NS);
    sf_client_job *job;
    sf_client_status status = sf_client_wait_any(load->client, &job, timeout_ns);
    if (status == SF_CLIENT_MISUSE && timeout_ns > 0) usleep((useconds_t)(timeout_ns / SF_US));
    return !job || log_outcome(load, job, status, error);
}

static bool play(loading *load, sf_error *error) {
    load->origin_ns = sf_clock_ns();
    while (!atomic_load_explicit(&load->control->stop, memory_order_relaxed)) {
        int64_t next_ns = load->free_count > 0 ? sf_arrivals_peek(load->arrivals) : SF_NEVER;
        if (next_ns == SF_NEVER && load->free_count == load->queue_size) return true;
        sf_arrival arrival;
        bool is_due = next_ns <= now_ns(load) && sf_arrivals_next(load->arrivals, &arrival);
        if (!(is_due ? submit(load, &arrival, error) : wait_until(load, next_ns, error)))
            return false;
    }
    sf_error_set(error, SF_ERROR_INTERRUPTED, "interrupted");
    return false;
}

static bool has_same_terms(const sf_served_model *model, const sf_steps *steps) {
    bool same = model->term_count == steps->term_count;
    for (int32_t i = 0; same && i < steps->term_count; i++)
        same = strcmp(model->term_names[i], steps->terms[i].name) == 0;
    return same;
}

static bool find_models(loading *load, sf_run_model *logged, sf_error *error) {
    for (int32_t i = 0; i < load->workload.model_count; i++) {
        const char *name = load->workload.models[i].name;
        load->served[i] = sf_client_find_model(load->client, name);
        const sf_served_model *model = sf_client_model(load->client, load->served[i]);
        if (!model)
            return sf_bad_input(error,
                                "server \"%s\" has no model \"%.200s\"; use the workload that it "
                                "serves, or leave the model out with --set '%.200s.share=0'",
                                load->config->server, name, name);
        if (!has_same_terms(model, &load->workload.models[i].steps))
            return sf_bad_input(error, "model \"%.200s\" has other `steps` on server \"%s\"", name,
                                load->config->server);
        logged[i] = (sf_run_model){name, model->alone_ns};
    }
    return true;
}

static sf_run_header header_of(const loading *load) {
    const sf_server_info *server = sf_client_server(load->client);
    const sf_workload *workload = &load->workload;
    uint64_t unique = sf_hash_unique(SF_HASH_START);
    return (sf_run_header){
        .backend = server->backend,
        .execution = server->execution,
        .device = server->device,
        .policy = server->policy,
        .workload = load->config->workload,
        .workload_text = workload->text,
        .seed = workload->seed,
        .rate = workload->rate,
        .closed = workload->closed,
        .warmup = workload->warmup,
        .scope = {SF_LOG_JOBS, 0, SF_NEVER},
        .scratch = load->config->destination.scratch,
        .pairing = unique,
        .identity = unique,
        .model_count = workload->model_count,
    };
}

static bool open_log(loading *load, const sf_run_model *models, sf_error *error) {
    const sf_destination *to = &load->config->destination;
    sf_settings options = {0}, inputs = {0};
    char *experiment = NULL;
    if (sf_workload_describe(&load->workload, &options, &inputs, error) &&
        sf_settings_put(&options, "server", load->config->server, error) &&
        (experiment = sf_begin_experiment_at(to->database, to->experiment, 0, error))) {
        sf_run_header header = header_of(load);
        header.experiment = experiment;
        header.options = &options;
        header.inputs = &inputs;
        header.models = models;
        load->log = sf_run_log_open(to->database, &header, true, error);
    }
    free(experiment);
    sf_settings_free(&options);
    sf_settings_free(&inputs);
    return load->log;
}

static bool prepare(loading *load, sf_error *error) {
    size_t models = (size_t)load->workload.model_count;
    load->queue_size = sf_client_server(load->client)->queue_size;
    load->rows = calloc((size_t)load->queue_size, sizeof *load->rows);
    load->free_rows = calloc((size_t)load->queue_size, sizeof *load->free_rows);
    load->served = calloc(models, sizeof *load->served);
    sf_run_model *logged = calloc(models, sizeof *logged);
    bool ok = ((load->rows && load->free_rows && load->served && logged) || sf_no_memory(error)) &&
              find_models(load, logged, error) && open_log(load, logged, error);
    for (; ok && load->free_count < load->queue_size; load->free_count++)
        load->free_rows[load->free_count] = &load->rows[load->free_count];
    free(logged);
    return ok;
}

static bool play_and_close(loading *load, const sf_warnings *warnings, sf_error *error) {
    for (size_t i = 0; i < load->workload.caveats.count; i++)
        sf_run_log_warn(load->log, load->workload.caveats.items[i].key);
    bool ok = play(load, error);
    sf_error note;
    sf_error_set(&note, SF_ERROR_NONE,
                 "%" PRId64 " of %" PRId64
                 " jobs waited in the client, whose queue holds %d; their "
                 "latencies include that; see --queue, and the server's --client-memory",
                 load->held_jobs, load->jobs, load->queue_size);
    if (load->held_jobs > 0) {
        sf_run_log_warn(load->log, note.message);
        sf_warn(warnings, "%s", note.message);
    }
    return sf_run_log_close(load->log, ok ? NULL : error->message, ok ? error : &note) && ok;
}

bool sf_load(const sf_load_config *config, sf_play_control *control, int64_t *id,
             const sf_warnings *warnings, sf_error *error) {
    loading load = {config, control};
    sf_inputs inputs = sf_setup_inputs(NULL); // only the server needs the models' code
    bool loaded = sf_workload_load_from(&inputs, config->workload, config->keys, &load.workload,
                                        warnings, error);
    bool ok = loaded && (load.arrivals = sf_arrivals_open(&load.workload, error)) &&
              (load.client = sf_client_open(config->server, config->queue_size, error)) &&
              prepare(&load, error);
    *id = ok ? sf_run_log_id(load.log) : 0;
    ok = ok && play_and_close(&load, warnings, error);
    sf_client_close(load.client);
    if (load.arrivals) sf_arrivals_close(load.arrivals);
    if (loaded) sf_workload_free(&load.workload);
    sf_inputs_free(&inputs);
    free(load.served);
    free(load.free_rows);
    free(load.rows);
    return ok;
}

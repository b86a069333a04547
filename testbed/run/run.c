#include "testbed/run/run.h"

#include "testbed/run/alone.h"
#include "testbed/run/basis.h"

#include <stdlib.h>

char *sf_begin_experiment_at(const char *database, const char *name, uint64_t key,
                             sf_error *error) {
    sf_database *opened = sf_database_open(database, SF_DATABASE_WRITE, error);
    if (!opened) return NULL;
    char *experiment = sf_experiment_begin(opened, name, key, error);
    sf_database_close(opened);
    return experiment;
}

static void keep_warning(void *context, const char *message) {
    sf_run *run = context;
    sf_error ignored;
    if (run->log)
        sf_run_log_warn(run->log, message);
    else
        sf_settings_put(&run->early_warnings, message, "", &ignored);
    sf_warn(run->listener, "%s", message);
}

static void warn_of_stand_ins(const sf_setup *setup, const sf_warnings *warnings) {
    int32_t count = 0;
    for (int32_t i = 0; i < setup->workload.model_count; i++)
        count += setup->workload.models[i].torch && !setup->workload.models[i].supplied &&
                 sf_workload_runs(&setup->workload, &setup->workload.models[i]);
    if (count > 0 && setup->request->backend == SF_BACKEND_GPU)
        sf_warn(warnings,
                "stand-in kernels run in place of %d PyTorch model%s; `python3 -m sofrito` takes "
                "the same arguments and runs the real ones",
                count, count == 1 ? "" : "s");
}

static sf_run_header header_of(const sf_setup *setup, const sf_runtime *runtime,
                               sf_destination destination) {
    const sf_run_request *request = setup->request;
    return (sf_run_header){
        .experiment = destination.experiment,
        .backend = sf_backend_names[request->backend],
        .execution = sf_runtime_backend(runtime)->execution,
        .device = setup->device.name,
        .gpu = sf_runtime_backend(runtime)->gpu,
        .policy = request->policy,
        .workload = request->workload,
        .workload_text = setup->workload.text,
        .seed = setup->workload.seed,
        .rate = setup->workload.rate,
        .closed = setup->workload.closed,
        .warmup = setup->workload.warmup,
        .scope = request->scope,
        .max_bytes = destination.max_bytes,
        .scratch = destination.scratch,
        .options = &setup->options,
        .varied = &request->varied,
        .inputs = &setup->inputs,
        .pairing = setup->pairing,
        .identity = setup->identity,
        .model_count = setup->workload.model_count,
        .partitions = setup->workload.partitions,
        .partition_count = setup->workload.partition_count,
    };
}

static bool open_log(sf_run *run, const sf_setup *setup, const sf_runtime *runtime,
                     sf_destination destination, sf_error *error) {
    const sf_model *models = setup->workload.models;
    sf_run_header header = header_of(setup, runtime, destination);
    sf_run_model *logged = calloc((size_t)header.model_count, sizeof *logged);
    int64_t *alone_ns = run->alone_ns = calloc((size_t)header.model_count, sizeof *alone_ns);
    if (!logged || !alone_ns) {
        sf_no_memory(error);
    } else if (sf_simulate_alone(models, header.model_count, &setup->device, alone_ns, error)) {
        for (int32_t i = 0; i < header.model_count; i++)
            logged[i] = (sf_run_model){
                .name = models[i].name,
                .alone_ns = alone_ns[i],
                .profiles = models[i].profiles,
                .profile_names = models[i].profile_names,
                .profile_count = models[i].profile_count,
                .batch_sizes = models[i].batch_sizes,
            };
        header.models = logged;
        bool threaded = destination.threaded || sf_runtime_backend(runtime)->live;
        run->log = sf_run_log_open(destination.database, &header, threaded, error);
    }
    free(logged);
    return run->log;
}

static void log_warnings(sf_run_log *log, const sf_settings *messages) {
    for (size_t i = 0; i < messages->count; i++) sf_run_log_warn(log, messages->items[i].key);
}

sf_dispatcher *sf_run_open_dispatcher(const sf_setup *setup, sf_runtime *runtime, sf_error *error) {
    sf_dispatcher_config config = {
        .models = setup->workload.models,
        .model_count = setup->workload.model_count,
        .device = &setup->device,
        .spec = setup->spec,
        .backend = sf_runtime_backend(runtime),
        .scope = setup->request->scope,
        .partitions = setup->workload.partitions,
        .partition_count = setup->workload.partition_count,
    };
    return sf_dispatcher_open(&config, error);
}

bool sf_run_open(sf_run *run, const sf_setup *setup, sf_runtime *runtime,
                 sf_destination destination, const sf_warnings *warnings, sf_error *error) {
    *run = (sf_run){.warnings = {keep_warning, run}, .setup = setup, .listener = warnings};
    warn_of_stand_ins(setup, &run->warnings);
    bool ok = sf_run_gpus_open(&run->gpus, setup, runtime, error) &&
              open_log(run, setup, runtime, destination, error);
    if (ok) run->dispatcher = run->gpus.fleet.gpus->dispatcher;
    if (ok && !setup->request->outside_jobs) log_warnings(run->log, &setup->workload.caveats);
    if (ok) log_warnings(run->log, &run->early_warnings);
    sf_settings_free(&run->early_warnings);
    if (!ok) sf_run_gpus_close(&run->gpus);
    if (!ok) free(run->alone_ns);
    return ok;
}

bool sf_run_close(sf_run *run, bool ok, sf_error *error) {
    int64_t stalled_ns = sf_run_log_delay_ns(run->log);
    if (stalled_ns > 0)
        sf_warn(&run->warnings,
                "dispatch paused for %s while the log caught up, which adds to latencies; choose a "
                "coarser --log, a --log-window or a faster disk",
                sf_rough_duration(stalled_ns).text);
    sf_basis_store(run->log, &run->gpus);
    sf_run_gpus_close(&run->gpus);
    sf_error later;
    ok = sf_run_log_close(run->log, ok ? NULL : error->message, ok ? error : &later) && ok;
    free(run->alone_ns);
    return ok;
}

bool sf_run_open_workload(sf_run *run, const sf_setup *setup, sf_runtime *runtime,
                          sf_destination destination, const sf_warnings *warnings,
                          sf_error *error) {
    bool whole = setup->workload.gpu_index == SF_WHOLE_FLEET;
    sf_arrivals *arrivals = whole ? sf_arrivals_open(&setup->workload, error) : NULL;
    sf_routing *routing = whole ? NULL : sf_routing_find(setup, error);
    if ((arrivals || routing) && sf_run_open(run, setup, runtime, destination, warnings, error)) {
        run->arrivals = arrivals;
        run->routing = routing;
        return true;
    }
    sf_arrivals_close(arrivals);
    sf_routing_free(routing);
    return false;
}

// Slowdown compares latencies with the time alone of the same jobs, not of those to be expected.
static bool revise_alone(const sf_run *run, sf_error *error) {
    const sf_workload *workload = &run->setup->workload;
    bool has_steps = false;
    for (int32_t i = 0; i < workload->model_count; i++)
        has_steps |= workload->models[i].steps.term_count > 0 || workload->models[i].tokens;
    if (!has_steps || !run->arrivals) return true;
    sf_run_log_revise_alone(run->log, run->alone_ns, workload->model_count);
    return sf_revise_alone(workload, run->arrivals, &run->setup->device, run->alone_ns, error);
}

bool sf_run_play(sf_run *run, sf_play_control *control, sf_error *error) {
    bool ok =
        sf_run_gpus_play(&run->gpus, run->arrivals, run->routing ? &run->routing->share : NULL,
                         sf_run_log_sink(run->log), control, &run->warnings, error) &&
        revise_alone(run, error);
    sf_arrivals_close(run->arrivals);
    ok = sf_run_close(run, ok, error);
    sf_routing_free(run->routing);
    return ok;
}

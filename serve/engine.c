#include "serve/engine.h"

#include <stdlib.h>

bool sf_engine_load(sf_engine *engine, const sf_run_request *request, const sf_warnings *warnings,
                    sf_error *error) {
    engine->request = *request;
    engine->request.outside_jobs = true;
    engine->inputs = sf_setup_inputs(&engine->request);
    if (!sf_run_request_settle(&engine->request, &engine->inputs, error) ||
        !sf_setup_load(&engine->request, &engine->inputs, &engine->setup, warnings, error))
        return false;
    engine->runtime = sf_runtime_open(&engine->setup, warnings, error);
    const sf_workload *workload = &engine->setup.workload;
    return engine->runtime && sf_runtime_load(engine->runtime, &engine->setup, error) &&
           sf_metrics_init(&engine->metrics, workload->models, workload->model_count, error);
}

bool sf_engine_open(sf_engine *engine, sf_destination destination, const sf_warnings *warnings,
                    sf_error *error) {
    if (!destination.database) {
        engine->run = (sf_run){sf_run_open_dispatcher(&engine->setup, engine->runtime, error),
                               .warnings = *warnings};
        return engine->run.dispatcher;
    }
    engine->experiment =
        sf_begin_experiment_at(destination.database, destination.experiment, 0, error);
    destination.experiment = engine->experiment;
    destination.threaded = true;
    sf_setup_disown_arrivals(&engine->setup);
    return engine->experiment &&
           sf_run_open(&engine->run, &engine->setup, engine->runtime, destination, warnings, error);
}

bool sf_engine_close(sf_engine *engine, bool ok, sf_error *error) {
    if (engine->run.log) return sf_run_close(&engine->run, ok, error);
    sf_dispatcher_close(engine->run.dispatcher);
    return ok;
}

void sf_engine_free(sf_engine *engine) {
    if (engine->runtime) sf_runtime_close(engine->runtime);
    sf_metrics_free(&engine->metrics);
    sf_setup_free(&engine->setup);
    sf_inputs_free(&engine->inputs);
    free(engine->experiment);
}

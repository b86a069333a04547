#include "testbed/objectives/experiment.h"

#include "database/answers.h"
#include "testbed/run/run.h"

#include <stdlib.h>

// Adds the objectives to `answers`, which it then empties.
static bool store(const char *path, const char *experiment, const sf_objectives *objectives,
                  sf_answers *answers, sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_WRITE, error);
    bool ok = database;
    for (size_t i = 0; ok && i < objectives->count; i++)
        ok = sf_answers_add_objective(answers, objectives->items[i].text, error);
    ok = ok && sf_answers_write(database, experiment, answers, error);
    sf_database_close(database);
    sf_answers_free(answers);
    return ok;
}

char *sf_begin_asking(const char *database, const char *name, const sf_objectives *objectives,
                      uint64_t key, sf_error *error) {
    char *experiment = sf_begin_experiment_at(database, name, key, error);
    if (!experiment || objectives->count == 0 ||
        store(database, experiment, objectives, &(sf_answers){0}, error))
        return experiment;
    free(experiment);
    return NULL;
}

static char *label_of(const sf_settings *varied) {
    char *label = sf_format("%s", "");
    for (size_t i = 0; label && i < varied->count; i++) {
        const sf_setting *own = &varied->items[i];
        char *longer = sf_format("%s%s%s=%s", label, i ? " " : "", own->key, own->value);
        free(label);
        label = longer;
    }
    return label;
}

static bool add_capacity(sf_answers *answers, const sf_run_request *request, sf_capacity found,
                         sf_error *error) {
    sf_stored_capacity stored = {
        .backend = (char *)sf_backend_names[request->backend],
        .policy = (char *)request->policy,
        .varied = label_of(&request->varied),
        .rate = found.rate,
        .low = found.low,
        .high = found.high,
        .limited_by = (char *)found.limited_by,
    };
    bool ok = stored.varied ? sf_answers_add_capacity(answers, stored, error) : sf_no_memory(error);
    free(stored.varied);
    return ok;
}

bool sf_store_capacities(const char *database, const char *experiment, const sf_capacity_plan *plan,
                         sf_error *error) {
    sf_answers answers = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->grid->count; i++)
        ok = add_capacity(&answers, &plan->grid->cells[i].request,
                          sf_cell_capacity(&plan->cells[i]), error);
    ok = ok && store(database, experiment, plan->objectives, &answers, error);
    sf_answers_free(&answers);
    return ok;
}

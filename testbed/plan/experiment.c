#include "testbed/plan/experiment.h"

#include "base/hash.h"
#include "testbed/objectives/experiment.h"
#include "testbed/run/identity.h"
#include "testbed/run/run.h"

#include <stdlib.h>

bool sf_plan_experiments_begin(sf_plan_experiments *names, sf_plan_problem *problem,
                               const char *name, sf_error *error) {
    if (!sf_identify(&problem->setup, error)) return false;
    uint64_t key =
        sf_hash_integer(sf_hash_text(problem->setup.identity, "plan"), problem->request->seeds);
    for (size_t i = 0; i < problem->objectives->count; i++)
        key = sf_hash_text(key, problem->objectives->items[i].text);
    for (size_t i = 0; i < problem->policy_count; i++)
        key = sf_hash_text(key, problem->policies[i]);
    problem->grid.identity = key;
    names->plan = sf_begin_experiment_at(names->database, name, key, error);
    if (!names->plan) return false;
    char *search = sf_format("%s-search", names->plan);
    if (!search) return sf_no_memory(error);
    names->search = sf_begin_asking(names->database, search, problem->objectives, 0, error);
    free(search);
    return names->search;
}

static bool store(sf_database *database, const char *experiment, const sf_plan_trial **trials,
                  int64_t count, const sf_stored_plan *stored, sf_error *error) {
    for (int64_t i = 0; i < count; i++)
        if (trials[i]->run && !sf_experiment_include(database, experiment, trials[i]->run, error))
            return false;
    return sf_plan_write(database, experiment, stored, error);
}

// The trials have all been run. Beginning the experiment again makes it the latest.
bool sf_plan_store(const sf_planner *planner, const sf_fleet_plan *plan,
                   const sf_stored_plan *stored, const sf_plan_experiments *names) {
    sf_error *error = planner->error;
    const sf_plan_problem *problem = planner->problem;
    int64_t seeds = plan->best.accepted ? 1 + planner->check_seeds : 1;
    const sf_plan_trial **trials = calloc((size_t)seeds, sizeof(sf_plan_trial *));
    if (!trials) return sf_no_memory(error);
    char *name =
        sf_plan_trials_run(planner->trials, &plan->best.candidate, 1, 0, seeds, trials, error)
            ? sf_begin_asking(names->database, names->plan, problem->objectives,
                              problem->grid.identity, error)
            : NULL;
    sf_database *database =
        name ? sf_database_open(names->database, SF_DATABASE_WRITE, error) : NULL;
    bool ok = database && store(database, name, trials, seeds, stored, error);
    sf_database_close(database);
    free(name);
    free((void *)trials);
    return ok;
}

void sf_plan_experiments_free(sf_plan_experiments *names) {
    free(names->plan);
    free(names->search);
}

// What an experiment asked, and what its searches found. Verdicts are not stored, since
// they follow from the objectives and the runs.
#ifndef SF_DATABASE_ANSWERS_H
#define SF_DATABASE_ANSWERS_H

#include "database/database.h"

#include <stddef.h>

// In jobs per second. The rates are NAN if a run of the search failed.
typedef struct sf_stored_capacity {
    char *backend, *policy;
    char *varied;     // the varied keys, as in "sigma=2 slots=4"; "" if there are none
    double rate;      // 0 if no rate meets the objectives
    double low, high; // its 95% interval; `high` may be INFINITY
    char *limited_by; // an objective or "overload"; NULL if a run failed
} sf_stored_capacity;

// With no plan, only `findings` is set, and says why.
typedef struct sf_stored_plan {
    int64_t gpus;
    char *policy;
    char *findings; // a sentence to a line; the first is a headline
    char *workload_text;
} sf_stored_plan;

typedef struct sf_answers {
    sf_stored_plan plan; // {0} unless the experiment is a plan's
    char **objectives;   // as they were typed
    size_t objective_count, objective_room;
    sf_stored_capacity *capacities;
    size_t capacity_count, capacity_room;
} sf_answers;

// These copy what they are given. Start from {0}.
bool sf_answers_add_objective(sf_answers *answers, const char *text, sf_error *error);
bool sf_answers_add_capacity(sf_answers *answers, sf_stored_capacity capacity, sf_error *error);

// Replaces the experiment's answers.
bool sf_answers_write(sf_database *database, const char *experiment, const sf_answers *answers,
                      sf_error *error);

// Adds a plan to them.
bool sf_plan_write(sf_database *database, const char *experiment, const sf_stored_plan *plan,
                   sf_error *error);

void sf_stored_plan_free(sf_stored_plan *plan);

// An experiment with none gives {0}. Free `answers` after a failure too.
bool sf_answers_read(sf_database *database, const char *experiment, sf_answers *answers,
                     sf_error *error);

void sf_answers_free(sf_answers *answers);

#endif

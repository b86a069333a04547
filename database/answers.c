#include "database/answers.h"

#include "base/array.h"
#include "database/sql.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Puts a copy in place of the text, unless it is NULL.
static bool take_copy(char **text) {
    return !*text || (*text = strdup(*text));
}

bool sf_answers_add_objective(sf_answers *answers, const char *text, sf_error *error) {
    size_t count = answers->objective_count;
    if (!SF_RESERVE(answers->objectives, answers->objective_room, count + 1) ||
        !(answers->objectives[count] = strdup(text)))
        return sf_no_memory(error);
    answers->objective_count++;
    return true;
}

bool sf_answers_add_capacity(sf_answers *answers, sf_stored_capacity capacity, sf_error *error) {
    if (!SF_RESERVE(answers->capacities, answers->capacity_room, answers->capacity_count + 1))
        return sf_no_memory(error);
    sf_stored_capacity *own = &answers->capacities[answers->capacity_count++];
    *own = capacity;
    char **texts[] = {&own->backend, &own->policy, &own->varied, &own->limited_by};
    bool ok = true;
    for (size_t i = 0; i < SF_COUNT(texts); i++) ok &= take_copy(texts[i]);
    return ok || sf_no_memory(error);
}

static bool insert_capacity(sf_database *database, const char *experiment, size_t position,
                            const sf_stored_capacity *own, sf_error *error) {
    return sf_sql_insert(database,
                         "capacity_rows(experiment, position, backend, policy, varied, rate, low,"
                         " high, limited_by)",
                         SF_VALUES(SF_TEXT(experiment), SF_INT(position), SF_TEXT(own->backend),
                                   SF_TEXT(own->policy), SF_TEXT(own->varied), SF_REAL(own->rate),
                                   SF_REAL(own->low), SF_REAL(own->high), SF_TEXT(own->limited_by)),
                         error);
}

bool sf_answers_write(sf_database *database, const char *experiment, const sf_answers *answers,
                      sf_error *error) {
    if (!sf_sql_begin(database, error)) return false;
    const sf_value *name = SF_VALUES(SF_TEXT(experiment));
    bool ok =
        sf_sql_run(database, "DELETE FROM objective_rows WHERE experiment = ?1", name, error) &&
        sf_sql_run(database, "DELETE FROM capacity_rows WHERE experiment = ?1", name, error) &&
        sf_sql_run(database, "DELETE FROM plan_rows WHERE experiment = ?1", name, error);
    for (size_t i = 0; ok && i < answers->objective_count; i++)
        ok = sf_sql_insert(
            database, "objective_rows(experiment, position, objective)",
            SF_VALUES(SF_TEXT(experiment), SF_INT(i), SF_TEXT(answers->objectives[i])), error);
    for (size_t i = 0; ok && i < answers->capacity_count; i++)
        ok = insert_capacity(database, experiment, i, &answers->capacities[i], error);
    return sf_sql_end(database, ok, error);
}

bool sf_plan_write(sf_database *database, const char *experiment, const sf_stored_plan *plan,
                   sf_error *error) {
    return sf_sql_begin(database, error) &&
           sf_sql_end(
               database,
               sf_sql_run(database, "REPLACE INTO plan_rows VALUES(?1, nullif(?2, 0), ?3, ?4, ?5)",
                          SF_VALUES(SF_TEXT(experiment), SF_INT(plan->gpus), SF_TEXT(plan->policy),
                                    SF_TEXT(plan->findings), SF_TEXT(plan->workload_text)),
                          error),
               error);
}

static bool read_plan(sf_database *database, const sf_value *name, sf_stored_plan *plan,
                      sf_error *error) {
    sf_query query = sf_query_open(
        database,
        "SELECT gpus, policy, findings, workload_text FROM plan_rows WHERE experiment = ?1", name,
        error);
    char **texts[] = {&plan->policy, &plan->findings, &plan->workload_text};
    if (sf_query_next(&query)) {
        plan->gpus = sf_query_integer(&query, 0);
        for (int i = 0; query.ok && i < (int)SF_COUNT(texts); i++)
            query.ok = sf_query_is_null(&query, i + 1) ||
                       (*texts[i] = strdup(sf_query_text(&query, i + 1))) || sf_no_memory(error);
    }
    return sf_query_close(&query);
}

void sf_stored_plan_free(sf_stored_plan *plan) {
    free(plan->policy);
    free(plan->findings);
    free(plan->workload_text);
}

static double real_of(const sf_query *query, int column) {
    return sf_query_is_null(query, column) ? NAN : sqlite3_column_double(query->row, column);
}

static sf_stored_capacity capacity_of(const sf_query *query) {
    return (sf_stored_capacity){
        .backend = (char *)sf_query_text(query, 0),
        .policy = (char *)sf_query_text(query, 1),
        .varied = (char *)sf_query_text(query, 2),
        .rate = real_of(query, 3),
        .low = real_of(query, 4),
        .high = real_of(query, 5),
        .limited_by = sf_query_is_null(query, 6) ? NULL : (char *)sf_query_text(query, 6),
    };
}

bool sf_answers_read(sf_database *database, const char *experiment, sf_answers *answers,
                     sf_error *error) {
    *answers = (sf_answers){0};
    const sf_value *name = SF_VALUES(SF_TEXT(experiment));
    sf_query query = sf_query_open(
        database, "SELECT objective FROM objective_rows WHERE experiment = ?1 ORDER BY position",
        name, error);
    while (sf_query_next(&query))
        query.ok = sf_answers_add_objective(answers, sf_query_text(&query, 0), error);
    if (!sf_query_close(&query) || !read_plan(database, name, &answers->plan, error)) return false;
    query = sf_query_open(database,
                          "SELECT backend, policy, varied, rate, low, high, limited_by"
                          " FROM capacity_rows WHERE experiment = ?1 ORDER BY position",
                          name, error);
    while (sf_query_next(&query))
        query.ok = sf_answers_add_capacity(answers, capacity_of(&query), error);
    return sf_query_close(&query);
}

void sf_answers_free(sf_answers *answers) {
    for (size_t i = 0; i < answers->objective_count; i++) free(answers->objectives[i]);
    for (size_t i = 0; i < answers->capacity_count; i++) {
        sf_stored_capacity *own = &answers->capacities[i];
        free(own->backend);
        free(own->policy);
        free(own->varied);
        free(own->limited_by);
    }
    sf_stored_plan_free(&answers->plan);
    free(answers->objectives);
    free(answers->capacities);
    *answers = (sf_answers){0};
}

#include "database/sql.h"

#include <stdlib.h>

// ?1 is the name asked for, and ?2 the key.
#define CHOSEN_NAME                                                                        \
    "coalesce(?1, (SELECT name FROM experiment_rows WHERE key = ?2 ORDER BY latest DESC)," \
    " (SELECT coalesce(max(CAST(name AS INTEGER)), 0) + 1 FROM experiment_rows"            \
    "  WHERE name NOT GLOB '*[^0-9]*' AND length(name) < 19))"

#define NEXT_LATEST "(SELECT coalesce(max(latest), 0) + 1 FROM main.experiment_rows)"

char *sf_experiment_begin(sf_database *database, const char *name, uint64_t key, sf_error *error) {
    if (name && !*name) {
        sf_error_set(error, SF_ERROR_INPUT, "an experiment's name cannot be empty");
        return NULL;
    }
    if (!sf_sql_begin(database, error)) return NULL;
    sf_query query =
        sf_query_open(database,
                      "REPLACE INTO experiment_rows(name, latest, key) VALUES(" CHOSEN_NAME
                      ", " NEXT_LATEST ", ?2) RETURNING name",
                      SF_VALUES(SF_TEXT(name), key ? SF_INT(key) : SF_NULL), error);
    char *chosen = sf_query_next(&query) ? sf_query_copy(&query, 0) : NULL;
    if (sf_sql_end(database, sf_query_close(&query), error)) return chosen;
    free(chosen);
    return NULL;
}

bool sf_experiment_include(sf_database *database, const char *experiment, int64_t run,
                           sf_error *error) {
    const sf_value *values = SF_VALUES(SF_TEXT(experiment), SF_INT(run));
    return sf_sql_run(
               database,
               "INSERT OR IGNORE INTO main.experiment_rows(name, latest) VALUES(?1, " NEXT_LATEST
               ")",
               values, error) &&
           sf_sql_run(database,
                      "INSERT OR IGNORE INTO main.member_rows(experiment, run) VALUES(?1, ?2)",
                      values, error);
}

#include "database/steps.h"

#include "database/sql.h"

// The models that have steps, the best source first. ?1 is the name that is wanted.
#define SOURCES                                                                                \
    "WITH source AS (SELECT run, model, name, gpu FROM run_rows JOIN model_rows m ON run = id" \
    " WHERE finished AND EXISTS(SELECT 1 FROM step_rows WHERE run = id AND model = m.model))"  \
    " SELECT run, model, gpu, name = ?1 OR (SELECT count(DISTINCT name) FROM source) = 1,"     \
    " (SELECT group_concat(DISTINCT name) FROM source) FROM source"                            \
    " ORDER BY name = ?1 DESC, run DESC"

static bool read_samples(const sf_query *source, sf_step_samples *samples) {
    sf_query query = sf_query_open(
        source->database,
        "SELECT prefill_tokens, prefill_context, decodes, decode_context, duration_ns"
        " FROM step_rows WHERE run = ? AND model = ? LIMIT 1000000",
        SF_VALUES(SF_INT(sf_query_integer(source, 0)), SF_INT(sf_query_integer(source, 1))),
        source->error);
    while (sf_query_next(&query)) {
        sf_step_sample sample = {sf_query_integer(&query, 0), sf_query_integer(&query, 1),
                                 sf_query_integer(&query, 2), sf_query_integer(&query, 3),
                                 sf_query_integer(&query, 4)};
        query.ok = sf_step_samples_add(samples, sample, query.error) ||
                   sf_fail_at(query.error, "%s", source->database->path);
    }
    return sf_query_close(&query);
}

bool sf_recorded_steps_read(const char *path, const char *model, sf_step_samples *samples,
                            sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_query source = sf_query_open(database, SOURCES, SF_VALUES(SF_TEXT(model)), error);
    if (!sf_query_next(&source)) {
        source.ok =
            source.ok && sf_bad_input(error, "%s: has no finished run of a token model", path);
    } else if (!sf_query_integer(&source, 3)) {
        source.ok =
            sf_bad_input(error, "%s: has no steps of \"%.200s\"; name the model as one of: %.500s",
                         path, model, sf_query_text(&source, 4));
    } else {
        samples->recorded_on = sf_query_copy(&source, 2);
        source.ok = source.ok && read_samples(&source, samples);
    }
    bool ok = sf_query_close(&source);
    sf_database_close(database);
    return ok;
}

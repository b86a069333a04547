#include "database/recorded.h"

#include "base/array.h"
#include "database/sql.h"

#include <stdlib.h>

typedef struct source {
    int64_t run, model, profile, content;
} source;

#define PROFILES                                                                           \
    " FROM run_rows JOIN model_rows m ON m.run = id JOIN profile_rows p USING(run, model)" \
    " WHERE finished"

// ?1 is the model's name, and ?2 the profile's.
#define NAMED " AND m.name = coalesce(?1, m.name) AND p.name = coalesce(?2, p.name)"

// Format 1 has no batches.
#define SIZE "coalesce(batch_size, 1)"

static bool check_names(sf_database *database, const sf_value *names, sf_error *error) {
    int64_t matches;
    if (!sf_sql_integer(database,
                        "SELECT count(*) FROM (SELECT DISTINCT m.name, p.name" PROFILES NAMED ")",
                        names, &matches, error))
        return false;
    if (matches == 1) return true;
    sf_query query = sf_query_open(database,
                                   "SELECT coalesce(group_concat(name, ', '), 'no finished run')"
                                   " FROM (SELECT DISTINCT m.name || iif(p.name = '', '',"
                                   " ' (' || p.name || ')') AS name" PROFILES ")",
                                   NULL, error);
    if (sf_query_next(&query))
        sf_bad_input(error, "%s: %s%s; set profile_model (and profile_name) to one of: %.1000s",
                     database->path, matches ? "has several profiles" : "has no such profile of ",
                     matches || !names[0].text ? "" : names[0].text, sf_query_text(&query, 0));
    sf_query_close(&query);
    return false;
}

#define SIZES "SELECT DISTINCT " SIZE " AS size" PROFILES NAMED " ORDER BY size"

static bool refuse_size(sf_database *database, const sf_value *names, sf_error *error) {
    sf_query query =
        sf_query_open(database, "SELECT group_concat(size, ', ') FROM (" SIZES ")", names, error);
    if (sf_query_next(&query))
        sf_bad_input(error,
                     "%s: has no profile of that model for a batch of %lld; its sizes are %.500s",
                     database->path, (long long)names[2].integer, sf_query_text(&query, 0));
    sf_query_close(&query);
    return false;
}

static bool find_source(sf_database *database, const sf_value *names, source *found,
                        sf_profile *profile, sf_error *error) {
    sf_query query =
        sf_query_open(database,
                      "SELECT id, model, profile, content, assumed_grids,"
                      " iif(log >= 2, coalesce(gpu, recorded_on), recorded_on)" PROFILES NAMED
                      " AND ?3 IN (0, " SIZE ") ORDER BY " SIZE ", log >= 2 DESC, id DESC",
                      names, error);
    if (sf_query_next(&query)) {
        *found = (source){sf_query_integer(&query, 0), sf_query_integer(&query, 1),
                          sf_query_integer(&query, 2), sf_query_integer(&query, 3)};
        profile->assumed_grids = sf_query_integer(&query, 4);
        profile->recorded_on = sf_query_copy(&query, 5);
    } else if (query.ok) {
        query.ok = refuse_size(database, names, error);
    }
    return sf_query_close(&query);
}

// A stage's rows, from the steps that used the profile past the warm-up. ?1 to ?3 are the run,
// the model and the profile. A run that logs no slices has only first profiles.
#define STEPS_OF(table)                                                                         \
    " FROM job_rows j CROSS JOIN " table " k USING(run, job) WHERE run = ?1 AND model = ?2"     \
    " AND job >= (SELECT warmup FROM run_rows WHERE id = ?1) AND ?3 = coalesce((SELECT profile" \
    " FROM slice_rows s WHERE s.run = ?1 AND s.job = k.job AND s.step = k.step), 0)"

// Of each stage: its shape, its median duration, and the last step that has all its blocks.
// clang-format off
static const char stages_sql[] =
    "WITH ranked AS (SELECT stage, k.duration_ns AS ns, count(*) OVER (PARTITION BY stage) AS n,"
    "  row_number() OVER (PARTITION BY stage ORDER BY k.duration_ns) AS place"
    STEPS_OF("kernel_rows") "),"
    " medians AS (SELECT stage, ns FROM ranked WHERE place = (n + 1) / 2),"
    " traced AS (SELECT stage, job, step, count(*) AS blocks" STEPS_OF("block_rows")
    "  AND block >= 0 GROUP BY job, step, stage),"
    " whole AS (SELECT stage, blocks, max(job) AS job, step FROM traced GROUP BY stage, blocks)"
    " SELECT kind, name, coalesce(ns, duration_ns), blocks, threads, registers, shared_bytes,"
    "  iif(ns IS NULL AND job IS NULL, block_ns, 0), direction, bytes, job, step, stage,"
    "  confined FROM stage_rows LEFT JOIN medians USING(stage) LEFT JOIN whole USING(stage, blocks)"
    " WHERE content = ?4 ORDER BY stage";
// clang-format on

enum { JOB_COLUMN = 10, STEP_COLUMN, STAGE_COLUMN, CONFINED_COLUMN };

static bool read_block_trace(const sf_query *stage, int64_t run, int64_t *trace_ns,
                             int64_t blocks) {
    sf_query query =
        sf_query_open(stage->database,
                      "SELECT max(duration_ns, 1) FROM block_rows"
                      " WHERE run = ? AND job = ? AND step = ? AND stage = ? ORDER BY block",
                      SF_VALUES(SF_INT(run), SF_INT(sf_query_integer(stage, JOB_COLUMN)),
                                SF_INT(sf_query_integer(stage, STEP_COLUMN)),
                                SF_INT(sf_query_integer(stage, STAGE_COLUMN))),
                      stage->error);
    for (int64_t i = 0; i < blocks && sf_query_next(&query); i++)
        trace_ns[i] = sf_query_integer(&query, 0);
    return sf_query_close(&query);
}

static bool read_confined(const sf_query *stage, sf_confined_times *times) {
    sf_query query = sf_query_open(
        stage->database,
        "SELECT json_extract(value, '$.sms') AS sms, json_extract(value, '$.beside_copy'),"
        " json_extract(value, '$.duration_ns') AS ns FROM json_each(?) WHERE sms > 0 AND ns > 0",
        SF_VALUES(SF_TEXT(sf_query_text(stage, CONFINED_COLUMN))), stage->error);
    while (times->count < SF_MAX_CONFINED && sf_query_next(&query))
        times->items[times->count++] =
            (sf_confined_time){(int32_t)sf_query_integer(&query, 0), sf_query_integer(&query, 1),
                               sf_query_integer(&query, 2)};
    return sf_query_close(&query);
}

static bool add_stage(const sf_query *row, int64_t run, sf_profile *profile, sf_error *error) {
    sf_stage stage = {
        .kind = (sf_stage_kind)sf_query_integer(row, 0),
        .name = sf_query_text(row, 1),
        .duration_ns = sf_query_integer(row, 2),
        .blocks = sf_query_integer(row, 3),
        .threads = (int32_t)sf_query_integer(row, 4),
        .registers = (int32_t)sf_query_integer(row, 5),
        .shared_bytes = (int32_t)sf_query_integer(row, 6),
        .block_ns = sf_query_integer(row, 7),
        .direction = (sf_copy_direction)sf_query_integer(row, 8),
        .bytes = sf_query_integer(row, 9),
    };
    sf_confined_times confined = {0};
    if (!sf_query_is_null(row, CONFINED_COLUMN) && !read_confined(row, &confined)) return false;
    if (confined.count > 0) stage.confined = &confined;
    if (sf_query_is_null(row, JOB_COLUMN)) return sf_profile_add(profile, &stage, error);
    int64_t *trace_ns = calloc((size_t)stage.blocks, sizeof *trace_ns);
    if (!trace_ns) return sf_no_memory(error);
    stage.block_trace_ns = trace_ns;
    bool ok = read_block_trace(row, run, trace_ns, stage.blocks) &&
              sf_profile_add(profile, &stage, error);
    free(trace_ns);
    return ok;
}

static bool read_stages(sf_database *database, const source *from, sf_profile *profile,
                        sf_error *error) {
    sf_query query = sf_query_open(database, stages_sql,
                                   SF_VALUES(SF_INT(from->run), SF_INT(from->model),
                                             SF_INT(from->profile), SF_INT(from->content)),
                                   error);
    while (sf_query_next(&query)) query.ok = add_stage(&query, from->run, profile, error);
    return sf_query_close(&query);
}

// A run keeps what it knew of a model's memory among its options.
static bool read_memory(sf_database *database, const source *from, const char *key, int64_t *bytes,
                        sf_error *error) {
    return sf_sql_integer(
        database,
        "SELECT max(CAST(value AS INTEGER), 0) FROM setting_rows JOIN model_rows USING(run)"
        " WHERE run = ? AND model = ? AND kind = 'option' AND key = name || '.' || ?",
        SF_VALUES(SF_INT(from->run), SF_INT(from->model), SF_TEXT(key)), bytes, error);
}

bool sf_recorded_profile_read(const char *path, const sf_keys *keys, sf_profile *profile,
                              sf_error *error) {
    const char *model = keys->profile_model ? keys->profile_model : keys->model;
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    const sf_value *names =
        SF_VALUES(SF_TEXT(model), SF_TEXT(keys->profile_name), SF_INT(keys->profile_batch));
    source from = {0};
    bool ok = check_names(database, names, error) &&
              find_source(database, names, &from, profile, error) &&
              read_stages(database, &from, profile, error) &&
              read_memory(database, &from, "weights", &profile->weights_bytes, error) &&
              read_memory(database, &from, "replica_memory", &profile->replica_bytes, error);
    sf_database_close(database);
    return ok;
}

bool sf_recorded_batch_sizes(const char *path, const char *model, int32_t **sizes, int32_t *count,
                             sf_error *error) {
    *sizes = NULL;
    *count = 0;
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_query query = sf_query_open(database, SIZES, SF_VALUES(SF_TEXT(model), SF_NULL), error);
    for (size_t capacity = 0; sf_query_next(&query);) {
        if (SF_RESERVE(*sizes, capacity, *count + 1))
            (*sizes)[(*count)++] = (int32_t)sf_query_integer(&query, 0);
        else
            query.ok = sf_no_memory(error);
    }
    bool ok = sf_query_close(&query);
    sf_database_close(database);
    return ok;
}

bool sf_recorded_profile_names(const char *path, const char *model, sf_settings *names,
                               sf_error *error) {
    sf_database *database = sf_database_open(path, SF_DATABASE_READ, error);
    if (!database) return false;
    sf_query query =
        sf_query_open(database,
                      "SELECT p.name" PROFILES " AND m.name = ?1 AND id = (SELECT max(id)" PROFILES
                      " AND m.name = ?1) ORDER BY profile",
                      SF_VALUES(SF_TEXT(model)), error);
    while (sf_query_next(&query))
        query.ok = sf_settings_put(names, sf_query_text(&query, 0), "", error);
    bool ok = sf_query_close(&query);
    sf_database_close(database);
    return ok;
}

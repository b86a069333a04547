#include "database/header.h"

#include "base/hash.h"
#include "database/schema.h"
#include "database/sql.h"

static sf_value text_or_empty(const char *text) {
    return SF_TEXT(text ? text : "");
}

static bool write_run(sf_database *database, const sf_run_header *header, sf_error *error) {
    const sf_log_scope *scope = &header->scope;
    return sf_sql_run(
        database,
        "INSERT INTO run_rows(" SF_RUN_COLUMNS ") VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
        " ?, ?, ?, ?, 0, 0, 0, NULL)",
        SF_VALUES(text_or_empty(header->experiment), text_or_empty(header->backend),
                  text_or_empty(header->execution), text_or_empty(header->device),
                  SF_TEXT(header->gpu), text_or_empty(header->policy),
                  text_or_empty(header->workload), SF_TEXT(header->workload_text),
                  SF_INT(header->seed), SF_REAL(header->rate), SF_INT(header->closed),
                  SF_INT(header->warmup), SF_INT(scope->level), SF_INT(scope->from_ns),
                  scope->until_ns == INT64_MAX ? SF_NULL : SF_INT(scope->until_ns),
                  SF_TEXT(SF_VERSION), SF_INT(header->pairing), SF_INT(header->identity)),
        error);
}

static bool write_settings(sf_database *database, int64_t run, const char *kind,
                           const sf_settings *settings, sf_error *error) {
    sf_query query =
        sf_query_open(database, "INSERT INTO setting_rows VALUES(?, ?, ?, ?, ?)", NULL, error);
    for (size_t i = 0; settings && i < settings->count; i++) {
        const sf_setting *each = &settings->items[i];
        sf_query_bind(&query, SF_VALUES(SF_INT(run), SF_TEXT(kind), SF_INT(i), SF_TEXT(each->key),
                                        SF_TEXT(each->value)));
        sf_query_next(&query);
    }
    return sf_query_close(&query);
}

// The columns of stage_rows after its key.
#define STAGE_VALUES(stage)                                                                   \
    SF_INT((stage)->kind), SF_TEXT((stage)->name), SF_INT((stage)->duration_ns),              \
        SF_INT((stage)->blocks), SF_INT((stage)->threads), SF_INT((stage)->registers),        \
        SF_INT((stage)->shared_bytes), SF_INT((stage)->block_ns), SF_INT((stage)->direction), \
        SF_INT((stage)->bytes)

static uint64_t content_hash(const sf_profile *profile) {
    uint64_t hash = SF_HASH_START;
    for (int32_t i = 0; i < profile->stage_count; i++)
        for (const sf_value *value = SF_VALUES(STAGE_VALUES(&profile->stages[i])); value->type;
             value++)
            hash = sf_hash_text(sf_hash_integer(hash, value->integer), value->text);
    return hash;
}

static bool write_stages(sf_database *database, const sf_profile *profile, uint64_t content,
                         sf_error *error) {
    int64_t present;
    if (!sf_sql_integer(database, "SELECT 1 FROM stage_rows WHERE content = ?",
                        SF_VALUES(SF_INT(content)), &present, error))
        return false;
    if (present) return true;
    sf_query query = sf_query_open(
        database, "INSERT INTO stage_rows VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", NULL, error);
    for (int32_t i = 0; i < profile->stage_count; i++) {
        sf_query_bind(&query,
                      SF_VALUES(SF_INT(content), SF_INT(i), STAGE_VALUES(&profile->stages[i])));
        sf_query_next(&query);
    }
    return sf_query_close(&query);
}

static bool write_model(sf_database *database, int64_t run, int32_t index,
                        const sf_run_model *model, sf_error *error) {
    bool ok = sf_sql_run(
        database, "INSERT INTO model_rows VALUES(?, ?, ?, ?)",
        SF_VALUES(SF_INT(run), SF_INT(index), SF_TEXT(model->name), SF_INT(model->alone_ns)),
        error);
    for (int32_t i = 0; ok && i < model->profile_count; i++) {
        const sf_profile *profile = &model->profiles[i];
        const char *name = model->profile_names ? model->profile_names[i] : NULL;
        uint64_t content = content_hash(profile);
        ok = write_stages(database, profile, content, error) &&
             sf_sql_run(database, "INSERT INTO profile_rows VALUES(?, ?, ?, ?, ?, ?)",
                        SF_VALUES(SF_INT(run), SF_INT(index), SF_INT(i), text_or_empty(name),
                                  SF_TEXT(profile->recorded_on), SF_INT(content)),
                        error);
    }
    return ok;
}

bool sf_header_write(sf_database *database, const sf_run_header *header, int64_t *run,
                     sf_error *error) {
    bool ok = sf_sql_begin(database, error) && write_run(database, header, error);
    *run = sqlite3_last_insert_rowid(database->connection);
    ok = ok &&
         sf_experiment_include(database, text_or_empty(header->experiment).text, *run, error) &&
         write_settings(database, *run, "option", header->options, error) &&
         write_settings(database, *run, "varied", header->varied, error) &&
         write_settings(database, *run, "input", header->inputs, error);
    for (int32_t i = 0; ok && i < header->model_count; i++)
        ok = write_model(database, *run, i, &header->models[i], error);
    return sf_sql_end(database, ok, error);
}

#include "database/header.h"

#include "base/hash.h"
#include "database/sql.h"

#include <stdio.h>

static sf_value text_or_empty(const char *text) {
    return SF_TEXT(text ? text : "");
}

static bool write_run(sf_database *database, const sf_run_header *header, sf_error *error) {
    const sf_log_scope *scope = &header->scope;
    return sf_sql_insert(
        database,
        "run_rows(experiment, backend, execution, device, gpu, policy, workload, workload_text,"
        " seed, rate, closed, warmup, log, log_from_ns, log_until_ns, version, pairing, identity,"
        " digest, trimmed_jobs, finished)",
        SF_VALUES(text_or_empty(header->experiment), text_or_empty(header->backend),
                  text_or_empty(header->execution), text_or_empty(header->device),
                  SF_TEXT(header->gpu), text_or_empty(header->policy),
                  text_or_empty(header->workload), SF_TEXT(header->workload_text),
                  SF_INT(header->seed), SF_REAL(header->rate), SF_INT(header->closed),
                  SF_INT(header->warmup), SF_INT(scope->level), SF_INT(scope->from_ns),
                  scope->until_ns == INT64_MAX ? SF_NULL : SF_INT(scope->until_ns),
                  SF_TEXT(SF_VERSION), SF_INT(header->pairing), SF_INT(header->identity), SF_INT(0),
                  SF_INT(0), SF_INT(0)),
        error);
}

bool sf_settings_write(sf_database *database, int64_t run, const char *kind,
                       const sf_settings *settings, sf_error *error) {
    sf_query query =
        sf_insertion_open(database, "setting_rows(run, kind, position, key, value)", error);
    for (size_t i = 0; settings && i < settings->count; i++) {
        const sf_setting *each = &settings->items[i];
        sf_query_bind(&query, SF_VALUES(SF_INT(run), SF_TEXT(kind), SF_INT(i), SF_TEXT(each->key),
                                        SF_TEXT(each->value)));
        sf_query_next(&query);
    }
    return sf_query_close(&query);
}

typedef struct confined_text {
    char json[80 * SF_MAX_CONFINED];
} confined_text;

static const char *format_confined(const sf_confined_times *times, confined_text *text) {
    if (!times || times->count == 0) return NULL;
    size_t length = 0;
    for (int32_t i = 0; i < times->count; i++) {
        const sf_confined_time *time = &times->items[i];
        length += (size_t)snprintf(text->json + length, sizeof text->json - length,
                                   "%s{\"sms\":%d,\"beside_copy\":%d,\"duration_ns\":%lld}%s",
                                   i ? "," : "[", time->sms, time->beside_copy,
                                   (long long)time->duration_ns, i + 1 < times->count ? "" : "]");
    }
    return text->json;
}

// The columns of stage_rows after its key.
#define STAGE_COLUMNS                                                                          \
    "kind, name, duration_ns, blocks, threads, registers, shared_bytes, block_ns, direction, " \
    "bytes, confined"
#define STAGE_VALUES(stage, text)                                                             \
    SF_INT((stage)->kind), SF_TEXT((stage)->name), SF_INT((stage)->duration_ns),              \
        SF_INT((stage)->blocks), SF_INT((stage)->threads), SF_INT((stage)->registers),        \
        SF_INT((stage)->shared_bytes), SF_INT((stage)->block_ns), SF_INT((stage)->direction), \
        SF_INT((stage)->bytes), SF_TEXT(format_confined((stage)->confined, text))

static uint64_t content_hash(const sf_profile *profile) {
    uint64_t hash = SF_HASH_START;
    confined_text text;
    for (int32_t i = 0; i < profile->stage_count; i++)
        for (const sf_value *value = SF_VALUES(STAGE_VALUES(&profile->stages[i], &text));
             value->type; value++)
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
    sf_query query =
        sf_insertion_open(database, "stage_rows(content, stage, " STAGE_COLUMNS ")", error);
    confined_text text;
    for (int32_t i = 0; i < profile->stage_count; i++) {
        sf_query_bind(&query, SF_VALUES(SF_INT(content), SF_INT(i),
                                        STAGE_VALUES(&profile->stages[i], &text)));
        sf_query_next(&query);
    }
    return sf_query_close(&query);
}

static bool write_model(sf_database *database, int64_t run, int32_t index,
                        const sf_run_model *model, sf_error *error) {
    bool ok = sf_sql_insert(
        database, "model_rows(run, model, name, alone_ns)",
        SF_VALUES(SF_INT(run), SF_INT(index), SF_TEXT(model->name), SF_INT(model->alone_ns)),
        error);
    for (int32_t i = 0; ok && i < model->profile_count; i++) {
        const sf_profile *profile = &model->profiles[i];
        const char *name = model->profile_names ? model->profile_names[i] : NULL;
        uint64_t content = content_hash(profile);
        ok = write_stages(database, profile, content, error) &&
             sf_sql_insert(
                 database,
                 "profile_rows(run, model, profile, name, recorded_on, content, batch_size,"
                 " assumed_grids)",
                 SF_VALUES(SF_INT(run), SF_INT(index), SF_INT(i), text_or_empty(name),
                           SF_TEXT(profile->recorded_on), SF_INT(content),
                           SF_INT(model->batch_sizes ? model->batch_sizes[i] : 1),
                           SF_INT(profile->assumed_grids)),
                 error);
    }
    return ok;
}

static bool write_partition(sf_database *database, int64_t run, int32_t number,
                            const sf_partition *partition, sf_error *error) {
    return sf_sql_insert(database, "partition_rows(run, partition, name, first_sm, sms)",
                         SF_VALUES(SF_INT(run), SF_INT(number), SF_TEXT(partition->name),
                                   SF_INT(partition->first_sm), SF_INT(partition->sms)),
                         error);
}

bool sf_header_write(sf_database *database, const sf_run_header *header, int64_t *run,
                     sf_error *error) {
    bool ok = sf_sql_begin(database, error) && write_run(database, header, error);
    *run = sqlite3_last_insert_rowid(database->connection);
    ok = ok &&
         sf_experiment_include(database, text_or_empty(header->experiment).text, *run, error) &&
         sf_settings_write(database, *run, "option", header->options, error) &&
         sf_settings_write(database, *run, "varied", header->varied, error) &&
         sf_settings_write(database, *run, "input", header->inputs, error);
    for (int32_t i = 0; ok && i < header->model_count; i++)
        ok = write_model(database, *run, i, &header->models[i], error);
    for (int32_t i = 0; ok && i < header->partition_count; i++)
        ok = write_partition(database, *run, i + 1, &header->partitions[i], error);
    return sf_sql_end(database, ok, error);
}

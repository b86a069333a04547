#include "testbed/plan/plan_file.h"

#include "base/array.h"
#include "workloads/keys.h"
#include "workloads/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COMMENT_COLUMN = 28 };

static const struct {
    const char *key, *comment;
} comments[] = {
    {"gpus", "planned"},
    {"route", "planned: a job goes where its prompt is cached"},
    {"on", "planned: the GPUs that hold it"},
    {"max_batch", "planned: the most jobs in a batch"},
    {"max_batch_tokens", "planned: the most tokens in a step"},
    {"replicas", "planned: its batches under way on each GPU"},
    {"priority", "planned: higher goes first"},
    {"partition", "planned: it keeps off the reserved SMs"},
    {"jobs", "lengthened, so that the percentiles have enough jobs"},
    {"duration", "lengthened, so that the percentiles have enough jobs"},
};

char *sf_plan_policy(const sf_setup *setup) {
    const sf_settings *keys = &setup->request->keys;
    char *spec = strdup(setup->request->policy);
    for (size_t i = 0; spec && i < keys->count; i++) {
        sf_key key = sf_key_find(keys->items[i].key, setup->spec);
        if (key.owner != SF_KEY_POLICY) continue;
        char *before = spec;
        spec = sf_format("%s%c%s=%s", before, strchr(sf_skip_folder(before), ':') ? ',' : ':',
                         key.option->name, keys->items[i].value);
        free(before);
    }
    return spec;
}

static const char *comment_on(const sf_section *section, const char *key,
                              const sf_settings *chosen) {
    char *name = section->name ? sf_format("%s.%s", section->name, key) : strdup(key);
    bool is_chosen = name && sf_settings_get(chosen, name);
    free(name);
    for (size_t i = 0; is_chosen && i < SF_COUNT(comments); i++)
        if (strcmp(comments[i].key, key) == 0) return comments[i].comment;
    return NULL;
}

static void put_line(FILE *out, const char *key, const char *value, const char *comment) {
    const char *quote = !strpbrk(value, ";#") ? "" : strchr(value, '"') ? "'" : "\"";
    int length = fprintf(out, "%s = %s%s%s", key, quote, value, quote);
    if (comment) fprintf(out, "%*s ; %s", (int)sf_max(COMMENT_COLUMN - length, 0), "", comment);
    fputc('\n', out);
}

// The first `length` bytes of the value, as a path from `plan`, if they name a file; else NULL.
static char *relocate(const sf_section *section, const sf_entry *entry, size_t length,
                      const char *plan) {
    char *name = strndup(entry->value, length);
    char *from = name ? sf_entry_path(section, entry, name) : NULL;
    char *beside = name ? sf_path_beside(plan, name) : NULL;
    char *real = from ? realpath(from, NULL) : NULL,
         *other = beside ? realpath(beside, NULL) : NULL;
    bool is_same = real && other && strcmp(real, other) == 0;
    char *moved = real ? sf_format("%s%s", is_same ? name : real, entry->value + length) : NULL;
    free(name), free(from), free(beside), free(real), free(other);
    return moved;
}

static bool names_a_file(const char *key) {
    static const char *const keys[] = {"profile", "arrivals", "step_costs",
                                       "torch",   "plugin",   "policy"};
    for (size_t i = 0; i < SF_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0) return true;
    return sf_after_prefix(key, SF_PROFILE_PREFIX);
}

// A file's name may be followed by a colon, and a function or some options.
static void put_entry(FILE *out, const sf_section *section, const sf_entry *entry,
                      const char *comment, const char *plan) {
    const char *colon = strrchr(entry->value, ':');
    char *moved = NULL;
    if (names_a_file(entry->key)) {
        moved = relocate(section, entry, strlen(entry->value), plan);
        if (!moved && colon) moved = relocate(section, entry, (size_t)(colon - entry->value), plan);
    }
    put_line(out, entry->key, moved ? moved : entry->value, comment);
    free(moved);
}

// A `rate` that scaled the models' own can only be an override, so the file gives theirs.
static bool scales_own_rates(const sf_workload *workload) {
    const sf_entry *rate = sf_section_find(&workload->sections->workload, "rate");
    return rate && rate->line == 0 &&
           (workload->arrivals.jobs == 0 || workload->arrivals.kind == SF_CLOSED);
}

static void put_section(FILE *out, const sf_workload *workload, const sf_section *section,
                        const sf_settings *chosen, const char *plan) {
    int32_t index = section->name ? sf_workload_find_model(workload, section->name) : -1;
    const sf_model *model =
        index >= 0 && !sf_section_find(section, "sms") ? &workload->models[index] : NULL;
    bool scaled = scales_own_rates(workload);
    for (const sf_entry *entry = section->entries; entry < section->entries + section->count;
         entry++)
        if (!scaled || strcmp(entry->key, "rate") != 0)
            put_entry(out, section, entry, comment_on(section, entry->key, chosen), plan);
    if (!model) return;
    if (scaled && model->arrivals && !isnan(model->arrivals->rate))
        put_line(out, "rate", sf_real_text(model->arrivals->rate).text, NULL);
    if (model->says_max_batch && !sf_section_find(section, "max_batch"))
        put_line(out, "max_batch", "1", NULL);
}

bool sf_plan_file_write(FILE *out, const sf_setup *setup, const sf_settings *chosen,
                        const char *path, sf_error *error) {
    const sf_workload *workload = &setup->workload;
    const sf_sections *sections = workload->sections;
    sf_entry policy = {"policy", sf_plan_policy(setup)};
    if (!policy.value) return sf_no_memory(error);
    fputs("[workload]\n", out);
    put_section(out, workload, &sections->workload, chosen, path);
    put_entry(out, &sections->workload, &policy, "it runs unless --policy names another", path);
    free(policy.value);
    for (size_t i = 0; i < sections->partitions.count; i++) {
        fprintf(out, "\n[partition %s]\n", sections->partitions.items[i].name);
        put_section(out, workload, &sections->partitions.items[i], chosen, path);
    }
    for (size_t i = 0; i < sections->models.count; i++) {
        fprintf(out, "\n[model %s]\n", sections->models.items[i].name);
        put_section(out, workload, &sections->models.items[i], chosen, path);
    }
    return true;
}

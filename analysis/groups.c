#include "analysis/groups.h"

#include "analysis/fleet.h"
#include "analysis/group_order.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The hash of the input "workload" covers the seed, and nothing else that the rest do not.
// A sweep's shards may come from different builds.
static bool is_part_of_setup(const char *key) {
    return !sf_is_seed_key(key) && strcmp(key, "workload") != 0 && strcmp(key, "build") != 0;
}

static uint64_t hash_settings(uint64_t hash, const sf_settings *settings) {
    for (size_t i = 0; i < settings->count; i++) {
        const sf_setting *each = &settings->items[i];
        if (is_part_of_setup(each->key))
            hash = sf_hash_text(sf_hash_text(hash, each->key), each->value);
    }
    return hash;
}

static uint64_t setup_of(const sf_stored_run *run) {
    const char *texts[] = {run->policy, run->execution, run->device, run->gpu, run->workload};
    uint64_t hash = sf_hash_integer(SF_HASH_START, run->finished);
    for (size_t i = 0; i < SF_COUNT(texts); i++) hash = sf_hash_text(hash, texts[i]);
    return hash_settings(hash_settings(hash, &run->options), &run->inputs);
}

// A repeat of a seed is no new sample, and would narrow the interval unduly.
static bool can_join(const sf_group *group, uint64_t setup, int64_t seed) {
    if (group->setup != setup) return false;
    for (size_t i = 0; i < group->count; i++)
        if (group->runs[i]->run.seed == seed) return false;
    return true;
}

static bool add_models(sf_groups *groups, const sf_stored_run *run) {
    for (size_t i = 0; i < (size_t)run->model_count; i++) {
        const char *name = run->models[i].name;
        if (!sf_run_holds(run, (int32_t)i) || sf_settings_get(&groups->model_names, name)) continue;
        if (!sf_settings_put(&groups->model_names, name, "", &(sf_error){0})) return false;
        if (!SF_RESERVE(groups->models, groups->model_capacity, groups->model_count + 1))
            return false;
        groups->models[groups->model_count++] = name;
    }
    return true;
}

static bool add_run(sf_groups *groups, const sf_summary *summary) {
    uint64_t setup = setup_of(&summary->run);
    size_t i = 0;
    while (i < groups->count && !can_join(&groups->items[i], setup, summary->run.seed)) i++;
    if (i == groups->count) {
        if (!SF_RESERVE(groups->items, groups->capacity, i + 1)) return false;
        groups->items[groups->count++] = (sf_group){.setup = setup};
    }
    sf_group *group = &groups->items[i];
    if (!SF_RESERVE(group->runs, group->capacity, group->count + 1)) return false;
    group->runs[group->count++] = summary;
    return add_models(groups, &summary->run);
}

static const sf_stored_run *first_run(const sf_groups *groups, size_t index) {
    return sf_group_run(&groups->items[index]);
}

static bool add_key(sf_groups *groups, const char *key) {
    if (sf_is_seed_key(key)) return true;
    for (size_t i = 0; i < groups->key_count; i++)
        if (strcmp(groups->keys[i], key) == 0) return true;
    if (!SF_RESERVE(groups->keys, groups->key_capacity, groups->key_count + 1)) return false;
    char *copy = strdup(key);
    if (copy) groups->keys[groups->key_count++] = copy;
    return copy;
}

static bool differ_in(const sf_stored_run *a, const sf_stored_run *b, const char *key) {
    const char *first = sf_run_setting(a, key), *second = sf_run_setting(b, key);
    return strcmp(first ? first : "", second ? second : "") != 0;
}

static bool add_if_it_differs(sf_groups *groups, const char *key) {
    return !sf_groups_differ_in(groups, key) || add_key(groups, key);
}

// Whether some runs under the two names had the same jobs, as of a file and its copy elsewhere.
static bool name_one_workload(const sf_groups *groups, const char *first, const char *second) {
    for (size_t i = 0; i < groups->count; i++) {
        const sf_stored_run *a = first_run(groups, i);
        if (strcmp(a->workload, first) != 0) continue;
        for (size_t j = 0; j < groups->count; j++) {
            const sf_stored_run *b = first_run(groups, j);
            if (strcmp(b->workload, second) == 0 && !differ_in(a, b, "workload.hash")) return true;
        }
    }
    return false;
}

static bool have_one_workload(const sf_groups *groups) {
    for (size_t i = 1; i < groups->count; i++) {
        const char *name = first_run(groups, i)->workload;
        if (strcmp(name, first_run(groups, i - 1)->workload) != 0 &&
            !name_one_workload(groups, first_run(groups, 0)->workload, name))
            return false;
    }
    return true;
}

static bool add_plain_keys(sf_groups *groups) {
    bool ok = add_if_it_differs(groups, "execution") &&
              (have_one_workload(groups) || add_key(groups, "workload")) &&
              add_if_it_differs(groups, "device") &&
              add_if_it_differs(groups, "model"); // of a recording
    for (size_t i = 0; i < groups->count; i++) {
        const sf_settings *varied = &first_run(groups, i)->varied;
        for (size_t k = 0; ok && k < varied->count; k++) ok = add_key(groups, varied->items[k].key);
    }
    return ok && add_if_it_differs(groups, "rate");
}

static bool look_alike(const sf_groups *groups, const sf_stored_run *a, const sf_stored_run *b) {
    if (strcmp(a->policy, b->policy) != 0) return false;
    for (size_t i = 0; i < groups->key_count; i++)
        if (differ_in(a, b, groups->keys[i])) return false;
    return true;
}

static bool add_difference(sf_groups *groups, const sf_stored_run *a, const sf_stored_run *b) {
    for (size_t i = 0; i < a->options.count; i++) {
        const char *key = a->options.items[i].key;
        if (!sf_is_seed_key(key) && differ_in(a, b, key)) return add_key(groups, key);
    }
    if (differ_in(a, b, "gpu")) return add_key(groups, "gpu");
    if (differ_in(a, b, "workload")) return add_key(groups, "workload");
    for (size_t i = 0; i < a->inputs.count; i++) {
        const char *name = a->inputs.items[i].key;
        char key[256];
        snprintf(key, sizeof key, "%s%s", name, SF_HASH_ENDING);
        if (is_part_of_setup(name) && differ_in(a, b, key)) return add_key(groups, key);
    }
    return true;
}

bool sf_groups_make(const sf_summary *summaries, size_t count, sf_groups *groups, sf_error *error) {
    *groups = (sf_groups){0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) ok = add_run(groups, &summaries[i]);
    ok = ok && add_plain_keys(groups);
    for (size_t i = 0; i < groups->count; i++)
        for (size_t j = 0; ok && j < i; j++)
            if (groups->items[i].setup != groups->items[j].setup &&
                look_alike(groups, first_run(groups, i), first_run(groups, j)))
                ok = add_difference(groups, first_run(groups, i), first_run(groups, j));
    return (ok && sf_groups_sort(groups)) || sf_no_memory(error);
}

void sf_groups_free(sf_groups *groups) {
    for (size_t i = 0; i < groups->count; i++) free(groups->items[i].runs);
    free(groups->items);
    for (size_t i = 0; i < groups->key_count; i++) free(groups->keys[i]);
    free(groups->keys);
    free(groups->models);
    sf_settings_free(&groups->model_names);
    *groups = (sf_groups){0};
}

const sf_group *sf_group_of(const sf_groups *groups, const sf_summary *summary) {
    for (const sf_group *group = groups->items;; group++)
        for (size_t i = 0; i < group->count; i++)
            if (group->runs[i] == summary) return group;
}

sf_estimate sf_group_estimate(const sf_group *group, const char *model, sf_metric metric) {
    sf_moments moments = {0};
    for (size_t i = 0; i < group->count; i++)
        sf_moments_add(&moments, sf_metric_value(group->runs[i], model, metric));
    return sf_moments_estimate(&moments);
}

bool sf_group_is_overloaded(const sf_group *group) {
    size_t overloaded = 0;
    for (size_t i = 0; i < group->count; i++) overloaded += group->runs[i]->overloaded;
    return 2 * overloaded >= group->count;
}

bool sf_groups_differ_in(const sf_groups *groups, const char *key) {
    for (size_t i = 1; i < groups->count; i++)
        if (differ_in(first_run(groups, 0), first_run(groups, i), key)) return true;
    return false;
}

char *sf_run_label(const char *start, const sf_stored_run *run, const sf_groups *groups,
                   sf_key_filter *wanted) {
    char *label = strdup(start);
    for (size_t i = 0; label && i < groups->key_count; i++) {
        sf_short_text room;
        const char *key = groups->keys[i], *value = sf_brief_value(sf_run_setting(run, key), &room);
        if (!value || (wanted && !wanted(run, key)) || !sf_groups_differ_in(groups, key)) continue;
        const char *space = *label ? " " : "";
        char *longer = strcmp(key, "execution") == 0
                           ? sf_format("%s%s(%s)", label, space, value)
                           : sf_format("%s%s%s=%s", label, space, key, value);
        free(label);
        label = longer;
    }
    return label;
}

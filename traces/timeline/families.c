#include "traces/timeline/families.h"

#include "traces/timeline/iterations.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Trying a family takes a pass over the stages.
enum { MOST_TRIED = 8 };

static bool add_pattern(sf_families *families, const char *name, uint32_t *id, sf_error *error) {
    char *pattern = malloc(strlen(name) + 1);
    if (!pattern) return sf_no_memory(error);
    size_t length = 0;
    for (; *name; name++) {
        if (!isdigit((unsigned char)*name))
            pattern[length++] = *name;
        else if (!isdigit((unsigned char)name[1]))
            pattern[length++] = '*';
    }
    bool ok = sf_id_pool_add(&families->patterns, pattern, length, id, error);
    free(pattern);
    return ok;
}

static void count_range(sf_family *family, uint32_t id, const sf_range *range) {
    if (family->count == 0 || (family->on_gpu && !range->on_gpu))
        *family = (sf_family){id, .first_ns = INT64_MAX, INT64_MIN, .on_gpu = range->on_gpu};
    if (range->on_gpu != family->on_gpu) return;
    family->count++;
    family->total_ns += (double)(range->end_ns - range->start_ns);
    if (range->start_ns < family->first_ns) {
        family->first_ns = range->start_ns;
        family->first_label = range->label;
    }
    if (range->start_ns >= family->last_ns) {
        family->last_ns = range->start_ns;
        family->last_label = range->label;
    }
}

static int longest_first(const void *left, const void *right) {
    const sf_family *a = left, *b = right;
    if (a->total_ns != b->total_ns) return a->total_ns > b->total_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static uint32_t *family_of(const sf_families *families, uint32_t label) {
    return SF_SPOOL_ITEM(&families->of_label, uint32_t, label);
}

bool sf_families_find(const sf_timeline *timeline, sf_families *families, sf_error *error) {
    *families = (sf_families){0};
    if (!sf_spool_reserve(&families->of_label, timeline->labels.count * sizeof(uint32_t), error))
        return false;
    for (size_t i = 0; i < timeline->range_count; i++) {
        uint32_t label = sf_range_at(timeline, i)->label, id;
        if (*family_of(families, label)) continue;
        if (!add_pattern(families, sf_label_at(timeline, label), &id, error)) return false;
        *family_of(families, label) = id + 1;
    }
    families->items = calloc(families->patterns.count + 1, sizeof *families->items);
    if (!families->items) return sf_no_memory(error);
    families->count = families->patterns.count;
    for (size_t i = 0; i < timeline->range_count; i++) {
        const sf_range *range = sf_range_at(timeline, i);
        uint32_t id = *family_of(families, range->label) - 1;
        count_range(&families->items[id], id, range);
    }
    qsort(families->items, families->count, sizeof *families->items, longest_first);
    return true;
}

bool sf_family_varies(const sf_timeline *timeline, const sf_family *family) {
    return strcmp(sf_label_at(timeline, family->first_label),
                  sf_label_at(timeline, family->last_label)) != 0;
}

const char *sf_family_name(const sf_timeline *timeline, const sf_families *families,
                           const sf_family *family) {
    return sf_family_varies(timeline, family) ? sf_id_pool_at(&families->patterns, family->id)
                                              : sf_label_at(timeline, family->first_label);
}

void sf_families_free(sf_families *families) {
    free(families->items);
    sf_spool_free(&families->of_label);
    sf_id_pool_free(&families->patterns);
    *families = (sf_families){0};
}

typedef struct membership {
    const sf_families *families;
    uint32_t id;
} membership;

static bool is_member(const void *context, const sf_timeline *timeline, uint32_t label) {
    (void)timeline;
    const membership *wanted = context;
    return *family_of(wanted->families, label) == wanted->id + 1;
}

static bool names_a_part(const char *name) {
    return strcasestr(name, "layer") || strcasestr(name, "block") || strstr(name, "::");
}

static sf_evidence evidence_for(const char *name, size_t stages) {
    bool names_a_job = strcasestr(name, "iter") || strcasestr(name, "request") ||
                       (strcasestr(name, "batch") && !strcasestr(name, "norm")) ||
                       strncasecmp(name, "step", strlen("step")) == 0;
    return names_a_job ? (sf_evidence){stages - stages / 2}
                       : (sf_evidence){stages - stages / 10, .reach_the_end = true};
}

static bool try_families(sf_split *split, const sf_families *families, bool by_steps,
                         sf_error *error) {
    size_t stages = 0, tried = 0;
    for (size_t i = 0; i < split->timeline->activity_count; i++)
        stages += *sf_part_at(split, i) != 0;
    for (uint32_t i = 0; i < families->count && tried < MOST_TRIED && split->count == 0; i++) {
        const sf_family *family = &families->items[i];
        const char *pattern = sf_id_pool_at(&families->patterns, family->id);
        bool is_steps = strcmp(pattern, SF_PROFILER_STEP "*") == 0;
        if (is_steps != by_steps || (!is_steps && (family->count < 2 || names_a_part(pattern))))
            continue;
        sf_evidence needed = is_steps ? (sf_evidence){1} : evidence_for(pattern, stages);
        needed.are_whole_jobs = true;
        tried++;
        sf_label_test wanted = {is_member, &(membership){families, family->id}};
        if (!sf_split_by_ranges(split, wanted, needed, error)) return false;
    }
    return true;
}

bool sf_split_by_markers(sf_split *split, bool by_steps, sf_error *error) {
    split->count = 0;
    sf_families families;
    bool ok = sf_families_find(split->timeline, &families, error) &&
              (!by_steps || try_families(split, &families, true, error)) &&
              try_families(split, &families, false, error);
    sf_families_free(&families);
    return ok;
}

// Pools the runs that differ only in their seed, and finds the keys that tell the pools apart.
#ifndef SF_ANALYSIS_GROUPS_H
#define SF_ANALYSIS_GROUPS_H

#include "analysis/metrics.h"
#include "analysis/run_keys.h"

typedef struct sf_group {
    const sf_summary **runs; // at least one
    size_t count, capacity;
    uint64_t setup; // a hash of all but the seed
} sf_group;

// Points into the summaries. Groups are in the order of group_order.h.
typedef struct sf_groups {
    sf_group *items;
    size_t count, capacity;
    char **keys; // beside the policy: the varied keys, and what else differs
    size_t key_count, key_capacity;
    const char **models; // every name, once
    size_t model_count, model_capacity;
    sf_settings model_names; // the same as keys, to tell a new one
} sf_groups;

// Free `groups` after a failure too.
bool sf_groups_make(const sf_summary *summaries, size_t count, sf_groups *groups, sf_error *error);

void sf_groups_free(sf_groups *groups);

// `summary` is one of those that the groups were made of.
const sf_group *sf_group_of(const sf_groups *groups, const sf_summary *summary);

// The mean over the group's seeds.
sf_estimate sf_group_estimate(const sf_group *group, const char *model, sf_metric metric);

static inline const sf_stored_run *sf_group_run(const sf_group *group) {
    return &group->runs[0]->run;
}

// Whether at least half of its runs are.
bool sf_group_is_overloaded(const sf_group *group);

bool sf_groups_differ_in(const sf_groups *groups, const char *key);

typedef bool sf_key_filter(const sf_stored_run *run, const char *key);

// `start`, then the run's values of the keys in which the groups differ: "srpt sigma=2". `wanted`
// may be NULL. The caller frees the label. NULL if memory runs out.
char *sf_run_label(const char *start, const sf_stored_run *run, const sf_groups *groups,
                   sf_key_filter *wanted);

#endif

#include "analysis/baseline.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_same_text(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "") == 0;
}

// As in "streams:*.replicas=1". A policy's own options have no dot in their names.
static bool sets_model_keys(const char *spec) {
    for (const char *at = strchr(spec, ':'); at; at = strchr(at + 1, ','))
        if (at[strcspn(at, ".=")] == '.') return true;
    return false;
}

// One model key can change the defaults of others, so all but those that draw the jobs may differ.
static bool may_follow_spec(const sf_stored_run *run, const char *key) {
    static const char *const draw_jobs[] = {"share", "arrivals", "rate",     "sigma", "clients",
                                            "seed",  "jobs",     "duration", "steps", "match"};
    for (const char *dot = strchr(key, '.'); dot; dot = strchr(dot + 1, '.')) {
        char *name = strndup(key, (size_t)(dot - key));
        bool is_model = name && sf_settings_get(&run->model_names, name);
        free(name);
        if (!is_model) continue;
        for (size_t k = 0; k < SF_COUNT(draw_jobs); k++)
            if (strcmp(dot + 1, draw_jobs[k]) == 0) return false;
        return true;
    }
    return false;
}

// A file is told by its hash, not by the path that reached it.
static bool is_path_key(const char *key) {
    return strstr(key, ".profile") || strcmp(key, "device") == 0;
}

static bool has_options_of(const sf_stored_run *a, const sf_stored_run *b, bool model_keys) {
    for (size_t i = 0; i < b->options.count; i++) {
        const sf_setting *each = &b->options.items[i];
        if (!is_same_text(each->value, sf_settings_get(&a->options, each->key)) &&
            !sf_is_policy_key(b, each->key) && !is_path_key(each->key) &&
            !(model_keys && may_follow_spec(b, each->key)))
            return false;
    }
    return true;
}

static bool has_inputs_of(const sf_stored_run *a, const sf_stored_run *b, bool model_keys) {
    for (size_t i = 0; i < b->inputs.count; i++) {
        const sf_setting *each = &b->inputs.items[i];
        bool counts = strcmp(each->key, "policy") != 0 && strcmp(each->key, "build") != 0 &&
                      strcmp(each->key, "workload") != 0 &&
                      !(model_keys && may_follow_spec(b, each->key));
        if (counts && !is_same_text(each->value, sf_settings_get(&a->inputs, each->key)))
            return false;
    }
    return true;
}

bool sf_have_same_jobs(const sf_groups *groups, const sf_stored_run *a, const sf_stored_run *b) {
    if (a->seed != b->seed || !is_same_text(a->execution, b->execution) ||
        !is_same_text(a->gpu, b->gpu))
        return false;
    for (size_t i = 0; i < groups->key_count; i++) {
        const char *key = groups->keys[i];
        if (!sf_is_policy_key(a, key) && !sf_is_policy_key(b, key) &&
            !is_same_text(sf_run_setting(a, key), sf_run_setting(b, key)))
            return false;
    }
    bool model_keys = sets_model_keys(a->policy) || sets_model_keys(b->policy);
    return has_inputs_of(a, b, model_keys) && has_options_of(a, b, model_keys) &&
           has_options_of(b, a, model_keys);
}

// Whether `list`, as in ":a=1,b=2", holds the `length` bytes at `option`.
static bool lists_option(const char *list, const char *option, size_t length) {
    for (; list; list = strchr(list + 1, ','))
        if (strcspn(list + 1, ",") == length && memcmp(list + 1, option, length) == 0) return true;
    return false;
}

static bool has_option(const sf_stored_run *run, const char *option) {
    size_t length = strcspn(option, ","), name = strcspn(option, "=,");
    if (lists_option(strchr(run->policy, ':'), option, length)) return true;
    char key[256];
    snprintf(key, sizeof key, "%.*s", (int)name, option);
    const char *value = name < length ? sf_run_setting(run, key) : NULL;
    return value && strlen(value) == length - name - 1 &&
           memcmp(value, option + name + 1, length - name - 1) == 0;
}

static bool fits_spec(const sf_stored_run *run, const char *spec) {
    const char *wanted = sf_skip_folder(spec), *policy = sf_skip_folder(run->policy);
    size_t name = strcspn(wanted, ":");
    if (strcspn(policy, ":") != name || memcmp(policy, wanted, name) != 0) return false;
    for (const char *at = strchr(spec, ':'); at; at = strchr(at + 1, ','))
        if (!has_option(run, at + 1)) return false;
    return true;
}

typedef struct pairing {
    const char *spec;
    sf_groups groups;
    const sf_summary **candidates; // the runs that `spec` names
    size_t count;
} pairing;

static bool find_candidates(pairing *p, const sf_summaries *summaries, sf_error *error) {
    for (size_t i = 0; i < summaries->count; i++)
        if (strcmp(summaries->items[i].run.policy, p->spec) == 0)
            p->candidates[p->count++] = &summaries->items[i];
    if (p->count > 0) return true;
    for (size_t i = 0; i < summaries->count; i++)
        if (fits_spec(&summaries->items[i].run, p->spec))
            p->candidates[p->count++] = &summaries->items[i];
    if (p->count > 0) return true;
    char known[400] = "";
    for (size_t i = 0; i < p->groups.count; i++) {
        const char *policy = sf_group_run(&p->groups.items[i])->policy;
        size_t used = strlen(known);
        if (i == 0 || strcmp(policy, sf_group_run(&p->groups.items[i - 1])->policy) != 0)
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", policy);
    }
    return sf_bad_input(error,
                        "--baseline: no selected run has the policy \"%.200s\"; they have %s",
                        p->spec, known);
}

// A varied option of the policy in which the runs differ, or NULL.
static const char *varied_difference(const sf_stored_run *a, const sf_stored_run *b) {
    for (size_t i = 0; i < a->varied.count; i++) {
        const sf_setting *each = &a->varied.items[i];
        if (sf_is_policy_key(a, each->key) &&
            !is_same_text(each->value, sf_settings_get(&b->varied, each->key)))
            return each->key;
    }
    return NULL;
}

static bool check_alike(const pairing *p, const sf_stored_run *a, const sf_stored_run *b,
                        sf_error *error) {
    if (strcmp(a->policy, b->policy) != 0)
        return sf_bad_input(error, "--baseline %.200s could be %.200s or %.200s; give one in full",
                            p->spec, a->policy, b->policy);
    const char *key = varied_difference(a, b);
    return !key || sf_bad_input(error,
                                "--baseline %.200s ran with several values of %s; choose one, as "
                                "in %.200s%c%s=%s",
                                p->spec, key, p->spec, strchr(p->spec, ':') ? ',' : ':', key,
                                sf_run_setting(a, key));
}

// Where an option of both policies is varied, a run takes the baseline with its own value. Of
// repeats, it takes the latest.
static bool pair(const pairing *p, sf_summary *summary, sf_error *error) {
    const sf_stored_run *run = &summary->run;
    for (int lenient = 0; lenient < 2 && !summary->baseline; lenient++) {
        for (size_t i = 0; i < p->count; i++) {
            const sf_summary *each = p->candidates[i];
            if ((!lenient && varied_difference(&each->run, run)) ||
                !sf_have_same_jobs(&p->groups, run, &each->run))
                continue;
            if (summary->baseline && !check_alike(p, &summary->baseline->run, &each->run, error))
                return false;
            if (summary->baseline != summary) summary->baseline = each;
        }
    }
    return true;
}

bool sf_pair_with_baseline(sf_summaries *summaries, const char *spec, const sf_warnings *warnings,
                           sf_error *error) {
    pairing p = {spec, .candidates = calloc(summaries->count + 1, sizeof(const sf_summary *))};
    if (!p.candidates) return sf_no_memory(error);
    bool ok = sf_groups_make(summaries->items, summaries->count, &p.groups, error) &&
              find_candidates(&p, summaries, error);
    size_t unpaired = 0;
    for (size_t i = 0; ok && i < summaries->count; i++) {
        ok = pair(&p, &summaries->items[i], error);
        unpaired += !summaries->items[i].baseline;
    }
    if (ok && unpaired)
        sf_warn(warnings,
                "%zu of %zu runs have no ratio, since %.200s did not run with their workload, "
                "seed and device",
                unpaired, summaries->count, spec);
    sf_groups_free(&p.groups);
    free(p.candidates);
    return ok;
}

bool sf_have_baseline(const sf_summary *summaries, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (summaries[i].baseline) return true;
    return false;
}

sf_ratio sf_over_baseline(const sf_group *group, const char *model, sf_metric metric) {
    sf_moments logarithms = {0};
    for (size_t i = 0; i < group->count; i++) {
        const sf_summary *run = group->runs[i];
        if (!run->baseline) continue;
        double logarithm = log(sf_metric_value(run, model, metric) /
                               sf_metric_value(run->baseline, model, metric));
        if (isfinite(logarithm)) sf_moments_add(&logarithms, logarithm);
    }
    sf_estimate mean = sf_moments_estimate(&logarithms);
    return (sf_ratio){exp(mean.mean), exp(mean.mean - mean.margin), exp(mean.mean + mean.margin)};
}

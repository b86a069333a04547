#include "analysis/plot/kinds.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool sf_is_not_execution(const sf_stored_run *run, const char *key) {
    (void)run;
    return strcmp(key, "execution") != 0;
}

const char *sf_short_spec(const sf_groups *groups, const sf_stored_run *run) {
    const char *brief = sf_skip_folder(run->policy);
    for (size_t i = 0; i < groups->count; i++) {
        const char *other = sf_group_run(&groups->items[i])->policy;
        if (strcmp(sf_skip_folder(other), brief) == 0 && strcmp(other, run->policy) != 0)
            return run->policy;
    }
    return brief;
}

static char *spec_without(const char *spec, const char *key) {
    for (const char *at = strchr(spec, ':'); key && at; at = strchr(at + 1, ',')) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at + 1, "=,"), at + 1);
        if (!sf_is_same_key(name, key)) continue;
        const char *rest = strchr(at + 1, ',');
        return sf_format("%.*s%s", (int)(at - spec) + (rest != NULL), spec, rest ? rest + 1 : "");
    }
    return strdup(spec);
}

char *sf_label_without(const sf_groups *groups, const sf_stored_run *run, const char *key,
                       sf_key_filter *wanted) {
    sf_groups others = *groups;
    others.keys = calloc(groups->key_count + 1, sizeof *others.keys);
    others.key_count = 0;
    for (size_t i = 0; others.keys && i < groups->key_count; i++)
        if (!key || !sf_is_same_key(groups->keys[i], key))
            others.keys[others.key_count++] = groups->keys[i];
    char *spec = spec_without(sf_short_spec(groups, run), key);
    char *label = spec && others.keys ? sf_run_label(spec, run, &others, wanted) : NULL;
    free(spec);
    free(others.keys);
    return label;
}

// The label without "(sim)" or the like, which the dashes show.
static bool is_same_variant(const sf_groups *groups, const sf_legend *legend, size_t i, size_t j) {
    if (strcmp(legend->labels[i], legend->labels[j]) == 0) return true;
    const sf_stored_run *a = sf_group_run(&groups->items[i]), *b = sf_group_run(&groups->items[j]);
    if (sf_is_live(a) == sf_is_live(b) || strcmp(a->policy, b->policy) != 0) return false;
    // The execution is the first key.
    const char *first = strchr(legend->labels[i], ')'), *second = strchr(legend->labels[j], ')');
    return first && second && strcmp(first, second) == 0;
}

// Gives each group its variant's number among those of its colour.
static void number_variants(const sf_groups *groups, const sf_legend *legend, size_t *variants) {
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (legend->styles[j].colour != legend->styles[i].colour) continue;
            if (is_same_variant(groups, legend, i, j)) {
                variants[i] = variants[j];
                break;
            }
            if (variants[j] >= variants[i]) variants[i] = variants[j] + 1;
        }
    }
}

static void shade(const sf_groups *groups, sf_legend *legend, size_t *variants, size_t *counts) {
    number_variants(groups, legend, variants);
    for (size_t i = 0; i < groups->count; i++)
        for (size_t j = 0; j < groups->count; j++)
            if (legend->styles[j].colour == legend->styles[i].colour && variants[j] >= counts[i])
                counts[i] = variants[j] + 1;
    for (size_t i = 0; i < groups->count; i++)
        legend->styles[i] = sf_shade(legend->styles[i], variants[i], counts[i]);
}

static bool make_legend(const sf_groups *groups, sf_mark mark, const char *without,
                        sf_key_filter *wanted, sf_legend *legend, sf_error *error) {
    size_t count = groups->count;
    *legend =
        (sf_legend){calloc(count, sizeof *legend->labels), calloc(count, sizeof *legend->styles)};
    size_t *numbers = calloc(2 * count, sizeof *numbers);
    bool ok = legend->labels && legend->styles && numbers;
    for (size_t i = 0; ok && i < count; i++) {
        const sf_stored_run *run = sf_group_run(&groups->items[i]);
        legend->styles[i] = sf_policy_style(mark, run->policy);
        legend->styles[i].dashed = !sf_is_live(run);
        legend->labels[legend->count++] = sf_label_without(groups, run, without, wanted);
        ok = legend->labels[i];
    }
    if (ok) shade(groups, legend, numbers, numbers + count);
    free(numbers);
    return ok || sf_no_memory(error);
}

bool sf_legend_make(const sf_groups *groups, sf_mark mark, sf_key_filter *wanted, sf_legend *legend,
                    sf_error *error) {
    return make_legend(groups, mark, NULL, wanted, legend, error);
}

bool sf_legend_along(const sf_groups *groups, sf_mark mark, const char *key, sf_legend *legend,
                     sf_error *error) {
    return make_legend(groups, mark, key, NULL, legend, error);
}

bool sf_legend_note_overloads(const sf_groups *groups, sf_legend *legend, sf_error *error) {
    for (size_t i = 0; i < groups->count; i++) {
        if (!sf_group_is_overloaded(&groups->items[i])) continue;
        char *longer = sf_format("%s, overloaded", legend->labels[i]);
        if (!longer) return sf_no_memory(error);
        free(legend->labels[i]);
        legend->labels[i] = longer;
    }
    return true;
}

static double percent_not_done(const sf_group *group, const char *model) {
    return 100 * sf_group_estimate(group, model, SF_NOT_DONE).mean /
           sf_group_estimate(group, model, SF_JOBS).mean;
}

// NULL if memory runs out.
static char *label_with_losses(const sf_plot *plot, const sf_legend *legend, size_t index) {
    const char *label = legend->labels[index];
    double most = 0;
    size_t points = 0;
    for (size_t i = 0; i < legend->count; i++) {
        if (strcmp(legend->labels[i], label) != 0) continue;
        most = fmax(most, percent_not_done(&plot->groups->items[i], plot->options.model));
        points++;
    }
    if (most == 0) return strdup(label);
    return sf_format("%s, %s%.*g%% not done", label, points > 1 ? "up to " : "", most < 99 ? 2 : 3,
                     most);
}

bool sf_legend_note_losses(const sf_plot *plot, sf_legend *legend, sf_error *error) {
    char **labels = calloc(legend->count + 1, sizeof *labels);
    if (!labels) return sf_no_memory(error);
    bool ok = true;
    for (size_t i = 0; ok && i < legend->count; i++) {
        labels[i] = label_with_losses(plot, legend, i);
        ok = labels[i];
    }
    sf_legend_free(&(sf_legend){legend->labels, NULL, legend->count});
    legend->labels = labels;
    return ok || sf_no_memory(error);
}

void sf_legend_free(sf_legend *legend) {
    for (size_t i = 0; i < legend->count; i++) free(legend->labels[i]);
    free(legend->labels);
    free(legend->styles);
}

#include "analysis/compare.h"

#include "analysis/near_miss.h"
#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct candidate {
    sf_database *database;
    sf_stored_run run;
    bool selected;
} candidate;

typedef struct candidates {
    candidate *items;
    size_t count, capacity;
} candidates;

const char *sf_simulated_kernels(const sf_stored_run *run) {
    const char *kernels = sf_settings_get(&run->options, "sim.kernels");
    return kernels ? kernels : "real";
}

static bool add_candidates(sf_database *database, const sf_run_ids *selected, bool partial,
                           candidates *all, sf_error *error) {
    sf_run_ids ids = {0};
    bool ok =
        sf_runs_select(database, &(sf_selection){.all = true, .partial = partial}, &ids, NULL,
                       error) &&
        (SF_RESERVE(all->items, all->capacity, all->count + ids.count) || sf_no_memory(error));
    for (size_t i = 0, next = 0; ok && i < ids.count; i++) {
        candidate *each = &all->items[all->count++];
        each->database = database;
        each->selected = next < selected->count && selected->items[next] == ids.items[i];
        next += each->selected;
        ok = sf_stored_run_read(database, ids.items[i], &each->run, error);
    }
    free(ids.items);
    return ok;
}

// The selection need match in only one of the databases.
static bool gather(sf_database *const *databases, size_t count, const sf_selection *selection,
                   candidates *all, const sf_warnings *notes, sf_error *error) {
    bool ok = true, matched = false;
    sf_error unmatched = {0};
    for (size_t i = 0; ok && i < count; i++) {
        sf_run_ids selected = {0};
        if (sf_runs_select(databases[i], selection, &selected, notes, &unmatched))
            matched = true;
        else
            selected.count = 0;
        ok = add_candidates(databases[i], &selected, selection->partial, all, error);
        free(selected.items);
    }
    if (ok && !matched) *error = unmatched;
    return ok && matched;
}

static bool share_policy_source(const sf_stored_run *a, const sf_stored_run *b) {
    const char *first = sf_settings_get(&a->inputs, "policy");
    const char *second = sf_settings_get(&b->inputs, "policy");
    return !first || !second || strcmp(first, second) == 0;
}

// Another server has a policy of its own, so any simulation of its workload may stand beside it.
static bool pairs(const sf_stored_run *simulated, const sf_stored_run *live) {
    const char *first = sf_settings_get(&simulated->inputs, "workload");
    const char *second = sf_settings_get(&live->inputs, "workload");
    return simulated->pairing == live->pairing ||
           (strcmp(live->execution, SF_IMPORTED) == 0 && first && second &&
            strcmp(first, second) == 0 && simulated->seed == live->seed);
}

static int fitness(const candidate *simulated, const candidate *live) {
    bool wants_stand_ins = strcmp(live->run.execution, "stand-in") == 0;
    bool has_stand_ins = strcmp(sf_simulated_kernels(&simulated->run), "real") != 0;
    return 16 * simulated->run.finished + 8 * share_policy_source(&simulated->run, &live->run) +
           4 * (wants_stand_ins == has_stand_ins) + 2 * simulated->selected +
           (strcmp(simulated->run.device, live->run.device) == 0);
}

static const candidate *find_partner(const candidates *all, const candidate *live) {
    const candidate *best = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const candidate *each = &all->items[i];
        if (sf_is_live(&each->run) || !pairs(&each->run, &live->run)) continue;
        if (!each->selected && !live->selected) continue;
        if (!best || fitness(each, live) >= fitness(best, live)) best = each;
    }
    return best;
}

static bool add_summary(sf_summaries *summaries, const candidate *chosen, sf_error *error) {
    return sf_summaries_add(summaries, chosen->database, &chosen->run.id, 1, error);
}

static void look_for_near_miss(const candidates *all, const candidate *live, sf_near_miss *miss) {
    for (size_t i = 0; i < all->count; i++)
        if (!sf_is_live(&all->items[i].run))
            sf_near_miss_consider(miss, &live->run, &all->items[i].run);
}

static bool pair_up(const candidates *all, sf_comparison *comparison, sf_near_miss *miss,
                    sf_error *error) {
    size_t live_runs = 0;
    for (size_t i = 0; i < all->count; i++) {
        const candidate *live = &all->items[i];
        if (!sf_is_live(&live->run)) continue;
        live_runs++;
        const candidate *simulated = find_partner(all, live);
        if (!simulated && live->selected) look_for_near_miss(all, live, miss);
        if (!simulated)
            comparison->unpaired += live->selected;
        else if (!add_summary(&comparison->live, live, error) ||
                 !add_summary(&comparison->simulated, simulated, error))
            return false;
    }
    return comparison->live.count > 0 ||
           sf_bad_input(
               error,
               "nothing to compare among %zu simulated and %zu live runs: a pair is the same "
               "workload, policy and seed, run with --backend sim and with --backend gpu%s",
               all->count - live_runs, live_runs, miss->text);
}

static void note_doubts(const sf_comparison *comparison, const sf_near_miss *miss,
                        const sf_warnings *notes) {
    if (comparison->unpaired)
        sf_warn(notes, "live runs left out, having no simulation: %zu%s", comparison->unpaired,
                miss->text);
    size_t edited = 0;
    for (size_t i = 0; i < comparison->live.count; i++)
        edited += strcmp(comparison->live.items[i].run.execution, SF_IMPORTED) != 0 &&
                  !share_policy_source(&comparison->simulated.items[i].run,
                                       &comparison->live.items[i].run);
    if (edited)
        sf_warn(notes, "pairs whose sides ran different sources of their policy: %zu", edited);
}

bool sf_compare(sf_database *const *databases, size_t count, const sf_selection *selection,
                sf_comparison *comparison, const sf_warnings *notes, sf_error *error) {
    *comparison = (sf_comparison){0};
    candidates all = {0};
    sf_near_miss miss = {0};
    bool ok =
        gather(databases, count, selection, &all, notes, error) &&
        pair_up(&all, comparison, &miss, error) &&
        sf_groups_make(comparison->live.items, comparison->live.count, &comparison->groups, error);
    for (size_t i = 0; i < all.count; i++) sf_stored_run_free(&all.items[i].run);
    free(all.items);
    if (ok) note_doubts(comparison, &miss, notes);
    return ok;
}

void sf_comparison_free(sf_comparison *comparison) {
    sf_groups_free(&comparison->groups);
    sf_summaries_free(&comparison->simulated);
    sf_summaries_free(&comparison->live);
}

// `live` is one of the comparison's.
static const sf_summary *partner_of(const sf_comparison *comparison, const sf_summary *live) {
    return &comparison->simulated.items[live - comparison->live.items];
}

sf_estimate sf_partner_estimate(const sf_comparison *comparison, const sf_group *group,
                                const char *model, sf_metric metric) {
    sf_moments moments = {0};
    for (size_t i = 0; i < group->count; i++)
        sf_moments_add(&moments,
                       sf_metric_value(partner_of(comparison, group->runs[i]), model, metric));
    return sf_moments_estimate(&moments);
}

bool sf_pair_is_overloaded(const sf_comparison *comparison, const sf_group *group) {
    size_t overloaded = 0;
    for (size_t i = 0; i < group->count; i++)
        overloaded +=
            group->runs[i]->overloaded || partner_of(comparison, group->runs[i])->overloaded;
    return 2 * overloaded >= group->count;
}

double sf_error_percent(double simulated, double live) {
    return live > 0 ? 100 * (simulated - live) / live : NAN;
}

double sf_mean_error_percent(const sf_comparison *comparison, const char *model, sf_metric metric) {
    sf_moments moments = {0};
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const sf_group *group = &comparison->groups.items[i];
        if (sf_pair_is_overloaded(comparison, group)) continue;
        double simulated = sf_partner_estimate(comparison, group, model, metric).mean;
        sf_moments_add(&moments, fabs(sf_error_percent(
                                     simulated, sf_group_estimate(group, model, metric).mean)));
    }
    return sf_moments_estimate(&moments).mean;
}

#include "analysis/report/answers.h"

#include "analysis/baseline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double mean_us(const sf_group *group) {
    return sf_group_estimate(group, NULL, SF_MEAN).mean;
}

static bool is_baseline(const sf_group *group) {
    return group->runs[0]->baseline == group->runs[0];
}

// An overloaded run's latency says more about its length than about its policy.
static bool is_better_reference(const sf_group *group, const sf_group *other) {
    if (is_baseline(group) != is_baseline(other)) return is_baseline(group);
    bool overloaded = sf_group_is_overloaded(group);
    if (overloaded != sf_group_is_overloaded(other)) return !overloaded;
    return (mean_us(group) > mean_us(other)) != overloaded;
}

static bool is_rival(const sf_groups *groups, const sf_group *group, const sf_group *reference) {
    return group != reference && !isnan(mean_us(group)) &&
           sf_have_same_jobs(groups, sf_group_run(group), sf_group_run(reference));
}

// Ratios are over the seeds that both sides ran, so they order the rivals more fairly than means.
static double cost_of(const sf_group *group, const sf_group *reference) {
    return is_baseline(reference) ? sf_over_baseline(group, NULL, SF_MEAN).ratio
                                  : mean_us(group) / mean_us(reference);
}

static bool is_scenario_key(const sf_stored_run *run, const char *key) {
    return !sf_is_policy_key(run, key);
}

static sf_short_text time_of(const sf_group *group, sf_metric metric) {
    return sf_rough_duration(llround(1e3 * sf_group_estimate(group, NULL, metric).mean));
}

static void print_caveats(FILE *out, const sf_group *group, const char *name) {
    double lost = sf_group_estimate(group, NULL, SF_NOT_DONE).mean;
    if (lost > 0)
        fprintf(out, "%s left %.3g%% of the jobs not done, and its latencies leave those out.\n",
                name, 100 * lost / sf_group_estimate(group, NULL, SF_JOBS).mean);
    if (sf_group_is_overloaded(group))
        fprintf(out, "%s was overloaded, so its latencies grow with the run's length.\n", name);
}

static void print_ratio(FILE *out, const sf_group *group, sf_metric metric) {
    sf_ratio over = sf_over_baseline(group, NULL, metric);
    fprintf(out, "Its %s latency is %s, or %.2f times the baseline's", sf_metric_name(metric),
            time_of(group, metric).text, over.ratio);
    if (!isnan(over.low))
        fprintf(out, " (95%% interval %.2f to %.2f%s)", over.low, over.high,
                over.low <= 1 && over.high >= 1 ? ", so the seeds do not tell them apart" : "");
    fputs(".\n", out);
}

typedef struct contest {
    const sf_group *reference, *rival; // the best of the others on the same jobs, or NULL
    char *reference_name, *rival_name, *scenario;
} contest;

static void print_against_baseline(FILE *out, const contest *c) {
    double ratio = cost_of(c->rival, c->reference);
    if (ratio < 1)
        fprintf(out, "%s has the lowest mean latency, %.2f times that of %s\n", c->rival_name,
                ratio, c->reference_name);
    else
        fprintf(out, "No policy has a lower mean latency than %s; the nearest is %s\n",
                c->reference_name, c->rival_name);
    print_ratio(out, c->rival, SF_MEAN);
    print_ratio(out, c->rival, SF_P99);
    if (c->rival->count == 1) fputs("One seed gives no interval; sweep with --seeds 5.\n", out);
    print_caveats(out, c->rival, c->rival_name);
    print_caveats(out, c->reference, c->reference_name);
}

static void print_contest(FILE *out, const contest *c) {
    if (isnan(mean_us(c->reference))) {
        fprintf(out, "No job was done under %s\n", c->reference_name);
        return;
    }
    if (c->rival && is_baseline(c->reference)) {
        print_against_baseline(out, c);
    } else {
        bool rival_wins = c->rival && cost_of(c->rival, c->reference) < 1;
        const sf_group *best = rival_wins ? c->rival : c->reference;
        const char *name = rival_wins ? c->rival_name : c->reference_name;
        fprintf(out, "%s has %s %s, and a p99 of %s\n", name,
                c->rival ? "the lowest mean latency," : "a mean latency of",
                time_of(best, SF_MEAN).text, time_of(best, SF_P99).text);
        print_caveats(out, best, name);
    }
    if (*c->scenario && !sf_group_is_overloaded(c->reference))
        fprintf(out, "This is at %s, the hardest setting that did not overload %s.\n", c->scenario,
                c->reference_name);
    else if (*c->scenario)
        fprintf(out, "This is at %s.\n", c->scenario);
}

static char *name_of(const sf_groups *groups, const sf_group *group) {
    return sf_run_label(sf_group_run(group)->policy, sf_group_run(group), groups, sf_is_policy_key);
}

bool sf_print_best(FILE *out, const sf_groups *groups, sf_error *error) {
    contest c = {groups->items};
    const sf_group *end = groups->items + groups->count;
    for (const sf_group *each = groups->items; each < end; each++)
        if (is_better_reference(each, c.reference)) c.reference = each;
    for (const sf_group *each = groups->items; each < end; each++)
        if (is_rival(groups, each, c.reference) &&
            cost_of(each, c.reference) < (c.rival ? cost_of(c.rival, c.reference) : INFINITY))
            c.rival = each;
    c.reference_name = name_of(groups, c.reference);
    c.rival_name = name_of(groups, c.rival ? c.rival : c.reference);
    c.scenario = sf_run_label("", sf_group_run(c.reference), groups, is_scenario_key);
    bool ok = c.reference_name && c.rival_name && c.scenario;
    if (ok) print_contest(out, &c);
    free(c.reference_name);
    free(c.rival_name);
    free(c.scenario);
    return ok || sf_no_memory(error);
}

static void add_capacity(sf_table *table, const sf_stored_capacity *found) {
    sf_table_cell(table, "%s%s%s", found->policy, *found->varied ? " " : "", found->varied);
    if (found->rate > 0 && found->limited_by) {
        sf_table_cell(table, "%.10g", found->rate);
        sf_table_cell(table, "%.10g to %.10g", found->low, found->high);
    } else {
        sf_table_cell(table, "%s", isnan(found->rate) ? "failed" : found->rate ? "any" : "none");
        sf_table_cell(table, "-");
    }
    sf_table_cell(table, "%s", found->limited_by ? found->limited_by : "-");
}

void sf_print_capacities(FILE *out, const sf_answers *answers, sf_table *table) {
    const sf_stored_capacity *best = answers->capacities;
    sf_table_column(table, "policy", SF_LEFT);
    sf_table_columns(table, true, SF_HEADINGS("capacity, jobs/s", "95% interval"));
    sf_table_column(table, "limited by", SF_LEFT);
    for (size_t i = 0; i < answers->capacity_count; i++) {
        add_capacity(table, &answers->capacities[i]);
        if (answers->capacities[i].rate > best->rate || isnan(best->rate))
            best = &answers->capacities[i];
    }
    const char *space = *best->varied ? " " : "";
    if (isnan(best->rate))
        fputs("The capacity search failed\n", out);
    else if (best->rate == 0)
        fputs("No rate meets the objectives\n", out);
    else if (!best->limited_by)
        fprintf(out, "%s%s%s meets the objectives at any rate\n", best->policy, space,
                best->varied);
    else
        fprintf(out, "%s%s%s has %s %.10g jobs/s\n", best->policy, space, best->varied,
                answers->capacity_count > 1 ? "the highest capacity," : "a capacity of",
                best->rate);
    fputs("A capacity is the highest rate that is sustained with ", out);
    for (size_t i = 0; i < answers->objective_count; i++)
        fprintf(out, "%s%s", i ? " and " : "", answers->objectives[i]);
    fputs(".\n", out);
    bool close = false;
    for (size_t i = 0; i < answers->capacity_count; i++)
        close |= &answers->capacities[i] != best && answers->capacities[i].high >= best->low;
    if (close && best->rate > 0)
        fputs("Its interval overlaps another's, which more seeds or jobs would narrow.\n", out);
    if (strcmp(best->backend, "sim") == 0)
        fputs("An interval leaves out the simulator's error, which a verdict allows for.\n", out);
}

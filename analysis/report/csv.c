#include "analysis/report/report.h"

#include "analysis/baseline.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

// One pass over a row's fields prints their names, and another their values.
typedef struct row {
    FILE *out;
    bool names;
    const sf_report_layout *layout;
    bool ratios, tokens;
} row;

// A spreadsheet would run it, quoted or not. A number with a sign is safe.
static bool is_formula(const char *text) {
    sf_error ignored;
    double number;
    char first = text[strspn(text, " \t\r\n")];
    return first && strchr("=+-@", first) && !sf_parse_real(text, &number, &ignored);
}

static void put_quoted(FILE *out, const char *text) {
    bool quoted = text[strcspn(text, ",\"\r\n")];
    if (quoted) fputc('"', out);
    if (is_formula(text)) fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"') fputc('"', out);
        fputc(*text, out);
    }
    if (quoted) fputc('"', out);
}

static void put_text(const row *line, const char *name, const char *text) {
    fputc(',', line->out);
    put_quoted(line->out, line->names ? name : text ? text : "");
}

static void put_number(const row *line, const char *name, double value) {
    char digits[32] = "";
    if (!isnan(value)) snprintf(digits, sizeof digits, "%.15g", value);
    put_text(line, name, digits);
}

static void put_stats(const row *line, const sf_job_stats *stats) {
    put_number(line, "jobs", (double)stats->jobs);
    put_number(line, "done", (double)stats->done);
    put_number(line, "dropped", (double)stats->dropped);
    put_number(line, "rejected", (double)stats->rejected);
    put_number(line, "failed", (double)stats->failed);
    put_number(line, "missed_deadlines", (double)stats->missed);
    put_number(line, "throughput", stats->throughput);
    put_number(line, "slowdown", stats->slowdown);
    put_number(line, "mean_us", stats->latency_ns.mean / 1e3);
    put_number(line, "sd_us", stats->latency_ns.sd / 1e3);
    put_number(line, "p50_us", stats->latency_ns.p50 / 1e3);
    put_number(line, "p90_us", stats->latency_ns.p90 / 1e3);
    put_number(line, "p95_us", stats->latency_ns.p95 / 1e3);
    put_number(line, "p99_us", stats->latency_ns.p99 / 1e3);
    put_number(line, "max_us", stats->latency_ns.max / 1e3);
    put_number(line, "mean_wait_us", stats->mean_wait_ns / 1e3);
    put_number(line, "mean_replica_wait_us", stats->mean_replica_wait_ns / 1e3);
    put_number(line, "first_step_mean_us", stats->first_step_ns.mean / 1e3);
    put_number(line, "first_step_p99_us", stats->first_step_ns.p99 / 1e3);
    put_number(line, "step_mean_us", stats->step_ns.mean / 1e3);
    put_number(line, "step_p99_us", stats->step_ns.p99 / 1e3);
}

static void put_tokens(const row *line, const sf_token_stats *tokens) {
    put_number(line, "itl_mean_us", tokens->gap_ns.mean / 1e3);
    put_number(line, "itl_p99_us", tokens->gap_ns.p99 / 1e3);
    put_number(line, "itl_max_us", tokens->gap_ns.max / 1e3);
    put_number(line, "tokens_per_s", tokens->tokens_per_s);
    put_number(line, "peak_kv_tokens", tokens->peak_kv_tokens);
    put_number(line, "preemptions", sf_preemptions(tokens));
    put_number(line, "prefix_hit_rate", sf_prefix_hit_rate(tokens));
}

static void put_keys(const row *line, const sf_groups *groups, const sf_stored_run *run) {
    static const char *const fixed[] = {"workload", "execution", "device", "rate"};
    for (size_t i = 0; i < groups->key_count; i++) {
        const char *key = groups->keys[i];
        bool has_column = false;
        for (size_t k = 0; k < SF_COUNT(fixed); k++) has_column |= strcmp(key, fixed[k]) == 0;
        if (!has_column) put_text(line, sf_report_key_heading(key), sf_run_setting(run, key));
    }
}

static void put_ratios(const row *line, const sf_group *group, const char *model) {
    static const sf_metric metrics[] = {SF_MEAN, SF_P50, SF_P99, SF_THROUGHPUT};
    for (size_t i = 0; i < SF_COUNT(metrics); i++) {
        sf_ratio over = sf_over_baseline(group, model, metrics[i]);
        const double values[] = {over.ratio, over.low, over.high};
        for (size_t k = 0; k < SF_COUNT(values); k++) {
            char name[64];
            snprintf(name, sizeof name, "%s_ratio%s", sf_metric_name(metrics[i]),
                     (const char *[]){"", "_low", "_high"}[k]);
            put_number(line, name, values[k]);
        }
    }
}

// `model` is -1 for all the run's jobs.
static void put_row(const row *line, const sf_groups *groups, const sf_summary *summary,
                    int32_t model) {
    const sf_stored_run *run = &summary->run;
    char seed[32];
    snprintf(seed, sizeof seed, "%lld", (long long)run->seed);
    if (line->names)
        fputs("run", line->out);
    else
        fprintf(line->out, "%lld", (long long)run->id);
    put_text(line, "experiment", run->experiment);
    put_text(line, "workload", run->workload);
    put_text(line, "backend", run->backend);
    put_text(line, "execution", run->execution);
    put_text(line, "device", run->device);
    put_text(line, "policy", run->policy);
    put_text(line, "seed", seed);
    put_number(line, "rate", run->rate);
    put_keys(line, groups, run);
    if (model >= 0) put_text(line, "model", run->models[model].name);
    const sf_job_stats *stats = model >= 0 ? &summary->models[model] : &summary->all;
    put_stats(line, stats);
    put_number(line, "fairness", summary->fairness);
    put_text(line, "overloaded", summary->overloaded ? "true" : "false");
    put_text(line, "partial", run->finished ? "false" : "true");
    put_number(line, "mean_batch", stats->mean_batch);
    put_number(line, "gpu_busy", stats->gpu_busy);
    if (line->tokens) put_tokens(line, &stats->tokens);
    if (line->ratios)
        put_ratios(line, sf_group_of(groups, summary), model >= 0 ? run->models[model].name : NULL);
    if (line->layout->verdict_of)
        put_text(line, "verdict", line->layout->verdict_of(line->layout->context, summary));
    fputc('\n', line->out);
}

bool sf_report_csv(FILE *out, const sf_summary *summaries, size_t count,
                   const sf_report_layout *layout, sf_error *error) {
    sf_groups groups;
    bool ok = sf_groups_make(summaries, count, &groups, error), named = false;
    bool by_model = layout->by_model, ratios = sf_have_baseline(summaries, count);
    bool tokens = false;
    for (size_t i = 0; i < count; i++) tokens |= summaries[i].all.tokens.applies;
    for (size_t i = 0; ok && i < count; i++) {
        int32_t end = by_model ? summaries[i].run.model_count : 0;
        for (int32_t model = by_model ? 0 : -1; model < end; model++) {
            if (!named)
                put_row(&(row){out, true, layout, ratios, tokens}, &groups, &summaries[i], model);
            named = true;
            put_row(&(row){out, false, layout, ratios, tokens}, &groups, &summaries[i], model);
        }
    }
    sf_groups_free(&groups);
    return ok;
}

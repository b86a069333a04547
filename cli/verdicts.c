#include "cli/verdicts.h"

#include "analysis/report/table.h"
#include "base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *key, *words;
} sources[SF_ERROR_SOURCES] = {
    [SF_FROM_DEVICE] = {"device", "this device"},
    [SF_FROM_ESTIMATES] = {"estimates", "estimated contention"},
    [SF_FROM_PARTITIONS] = {"partitions", "partitions"},
    [SF_FROM_QUEUEING] = {"queueing", "queueing"},
    [SF_FROM_HOST] = {"host", "the host's speed"},
};

bool sf_verdicts_reach(sf_verdicts *verdicts, sf_database *database, sf_error *error) {
    const sf_objectives *objectives = verdicts->objectives;
    verdicts->answer = SF_PASS;
    verdicts->items = calloc(objectives->count + 1, sizeof *verdicts->items);
    if (!verdicts->items) return sf_no_memory(error);
    for (size_t i = 0; i < objectives->count; i++) {
        sf_verdict *verdict = &verdicts->items[i];
        if (!sf_verdict_reach(&objectives->items[i], database, verdicts->run, verdict, error))
            return false;
        if (verdict->answer > verdicts->answer) verdicts->answer = verdict->answer;
    }
    return true;
}

static sf_short_text time_text(double ns) {
    return ns < (double)SF_NEVER ? sf_rough_duration(llround(ns)) : (sf_short_text){"never"};
}

static void add_row(sf_table *table, const sf_objective *objective, const sf_verdict *verdict) {
    const sf_measurement *measured = &verdict->measured;
    const sf_worst_window *worst = &verdict->worst;
    sf_table_cell(table, "%s", objective->text);
    sf_table_cell(table, "%s", sf_verdict_name(verdict));
    sf_table_cell(table, "%" PRId64, measured->jobs);
    if (measured->jobs == 0) {
        for (int i = 0; i < 5; i++) sf_table_cell(table, "-");
        return;
    }
    sf_table_cell(table, "%s", time_text(measured->value_ns).text);
    sf_table_cell(table, "%s to %s", time_text(measured->low_ns).text,
                  time_text(measured->high_ns).text);
    if (isfinite(verdict->headroom))
        sf_table_cell(table, "%.0f%%", 100 * verdict->headroom);
    else
        sf_table_cell(table, "-");
    sf_table_cell(table, "%s..%s", sf_duration_text(worst->from_ns).text,
                  sf_duration_text(worst->until_ns).text);
    sf_table_cell(table, "%s", time_text(worst->value_ns).text);
}

static bool is_within_allowance(const sf_objective *objective, const sf_verdict *verdict) {
    double error = verdict->measured.value_ns / (double)objective->limit_ns - 1;
    return fabs(error) < verdict->allowance.total;
}

// What stands between the objective and a pass or a fail, besides overload.
static void print_obstacle(FILE *out, const sf_objective *objective, const sf_verdict *verdict,
                           bool overloaded) {
    const sf_measurement *measured = &verdict->measured;
    bool is_open = verdict->answer == SF_INCONCLUSIVE && !overloaded && verdict->doubts.count == 0;
    if (measured->jobs < verdict->least_jobs)
        fprintf(out, "too few jobs: %s needs %" PRId64 " to pass, and has %" PRId64 "\n",
                objective->text, verdict->least_jobs, measured->jobs);
    else if (is_open && measured->unsettled)
        fprintf(out,
                "too short a run: the queue behind %s had not settled; make it ten times as long\n",
                objective->text);
    else if (is_open && is_within_allowance(objective, verdict))
        fprintf(out,
                "too close to tell: the limit of %s is within the simulator's error; run it live\n",
                objective->text);
    else if (is_open)
        fprintf(out,
                "too close to tell: the limit of %s is within its range, which more jobs narrow\n",
                objective->text);
}

void sf_doubts_print(FILE *out, const sf_doubts *doubts) {
    for (size_t i = 0; i < doubts->count; i++) fprintf(out, "in doubt: %s\n", doubts->items[i]);
}

static void print_allowance(FILE *out, const char *objective, const sf_allowance *allowance) {
    fprintf(out, "%s allows %.0f%% for the simulator's error:", objective, 100 * allowance->total);
    for (int i = 0; i < SF_ERROR_SOURCES; i++)
        if (i == 0 || allowance->parts[i] >= 0.005)
            fprintf(out, "%s %.0f%% for %s", i ? "," : "", 100 * allowance->parts[i],
                    sources[i].words);
    fputc('\n', out);
}

static void print_remarks(FILE *out, const sf_verdicts *verdicts) {
    const sf_objectives *objectives = verdicts->objectives;
    const char *execution = verdicts->run->run.execution;
    bool widened = false;
    sf_doubts_print(out, &verdicts->items->doubts);
    for (size_t i = 0; i < objectives->count; i++) {
        widened |= verdicts->items[i].allowance.total > 0;
        print_obstacle(out, &objectives->items[i], &verdicts->items[i], verdicts->run->overloaded);
    }
    fprintf(out, "a range is the 95%% confidence interval%s\n",
            widened                         ? ", widened for the simulator's error"
            : strcmp(execution, "sim") == 0 ? ", and allows nothing for the simulator's error"
                                            : "");
    for (size_t i = 0; i < objectives->count; i++)
        if (verdicts->items[i].allowance.total > 0)
            print_allowance(out, objectives->items[i].text, &verdicts->items[i].allowance);
    if (strcmp(execution, "stand-in") == 0 || strcmp(execution, "mixed") == 0)
        fputs("stand-in kernels slow each other less than real ones, so this errs towards a pass\n",
              out);
    if (verdicts->run->overloaded) fputs("an overloaded run cannot pass\n", out);
}

bool sf_verdicts_print(FILE *out, const sf_verdicts *verdicts, sf_error *error) {
    static const char *const figures[] = {"jobs",     "value",        "range",
                                          "headroom", "worst window", "its value"};
    if (verdicts->objectives->count == 0) return true;
    sf_table table = {0};
    sf_table_column(&table, "objective", SF_LEFT);
    sf_table_column(&table, "verdict", SF_LEFT);
    for (size_t i = 0; i < SF_COUNT(figures); i++) sf_table_column(&table, figures[i], SF_RIGHT);
    for (size_t i = 0; i < verdicts->objectives->count; i++)
        add_row(&table, &verdicts->objectives->items[i], &verdicts->items[i]);
    fputc('\n', out);
    if (!sf_table_print(&table, out, error)) return false;
    print_remarks(out, verdicts);
    fprintf(out, "verdict: %s\n", sf_answer_name(verdicts->answer));
    return true;
}

static void put_doubts(sf_json *json, const sf_doubts *doubts) {
    sf_json_array(json, "doubts");
    for (size_t i = 0; i < doubts->count; i++) sf_json_text(json, NULL, doubts->items[i]);
    sf_json_array_end(json);
}

static void put_verdict(sf_json *json, const sf_objective *objective, const sf_verdict *verdict) {
    const sf_measurement *measured = &verdict->measured;
    sf_json_object(json, NULL);
    sf_json_text(json, "objective", objective->text);
    sf_json_text(json, "verdict", sf_verdict_name(verdict));
    sf_json_integer(json, "jobs", measured->jobs);
    sf_json_bool(json, "too_few_jobs", measured->jobs < verdict->least_jobs);
    sf_json_bool(json, "unsettled", measured->unsettled);
    sf_json_real(json, "limit_us", (double)objective->limit_ns / 1e3);
    sf_json_real(json, "value_us", measured->value_ns / 1e3);
    sf_json_real(json, "low_us", measured->low_ns / 1e3);
    sf_json_real(json, "high_us", measured->high_ns / 1e3);
    sf_json_real(json, "headroom", verdict->headroom);
    sf_json_real(json, "simulator_error", verdict->allowance.total);
    sf_json_object(json, "simulator_error_parts");
    for (int i = 0; i < SF_ERROR_SOURCES; i++)
        sf_json_real(json, sources[i].key, verdict->allowance.parts[i]);
    sf_json_object_end(json);
    sf_json_object(json, "worst_window");
    sf_json_real(json, "from_s", (double)verdict->worst.from_ns / 1e9);
    sf_json_real(json, "until_s", (double)verdict->worst.until_ns / 1e9);
    sf_json_integer(json, "jobs", verdict->worst.jobs);
    sf_json_real(json, "value_us", verdict->worst.jobs ? verdict->worst.value_ns / 1e3 : NAN);
    sf_json_object_end(json);
    sf_json_object_end(json);
}

void sf_verdicts_members(sf_json *json, const sf_verdicts *verdicts) {
    if (verdicts->objectives->count == 0) return;
    sf_json_text(json, "verdict", sf_answer_name(verdicts->answer));
    put_doubts(json, &verdicts->items->doubts);
    sf_json_array(json, "objectives");
    for (size_t i = 0; i < verdicts->objectives->count; i++)
        put_verdict(json, &verdicts->objectives->items[i], &verdicts->items[i]);
    sf_json_array_end(json);
}

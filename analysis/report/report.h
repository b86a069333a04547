// Prints summaries. The caller checks `out` for write errors.
#ifndef SF_ANALYSIS_REPORT_REPORT_H
#define SF_ANALYSIS_REPORT_REPORT_H

#include "analysis/groups.h"
#include "analysis/json.h"
#include "analysis/report/table.h"

#include <stdio.h>

// One run gets a row for each model. Several get a row each, and runs that differ only in their
// seed share one, with 95% confidence intervals.
bool sf_report_table(FILE *out, const sf_summary *summaries, size_t count, sf_error *error);

typedef struct sf_report_layout {
    bool by_model; // a row for each model too
    // These may be NULL. The first adds a row's cells, or with no group their columns.
    void (*add_columns)(void *context, const sf_group *group, const char *model, sf_table *table);
    void (*add_members)(void *context, const sf_summary *run, sf_json *json);
    const char *(*verdict_of)(void *context, const sf_summary *run); // for CSV
    void *context;
} sf_report_layout;

// As for several runs above.
bool sf_report_pooled(FILE *out, const sf_summary *summaries, size_t count,
                      const sf_report_layout *layout, sf_error *error);

// The parts of those, for other pages. The caller frees or prints `table`.
void sf_report_models(const sf_summary *summary, sf_table *table);
void sf_report_groups(const sf_groups *groups, const sf_report_layout *layout, sf_table *table);
void sf_report_key_columns(const sf_groups *groups, sf_table *table);
void sf_report_key_cells(const sf_groups *groups, const sf_stored_run *run, sf_table *table);
void sf_report_heading(FILE *out, const sf_stored_run *run);
void sf_report_remarks(FILE *out, const sf_summary *summary);
void sf_report_footnotes(FILE *out, const sf_groups *groups);
sf_time_unit sf_report_latency_unit(const sf_groups *groups);

// The columns that only some runs need. Start from {0}, and note each run.
typedef struct sf_optional_columns {
    bool not_done, missed, steps, replica_wait, batch, busy, tokens;
} sf_optional_columns;

void sf_report_note_columns(sf_optional_columns *shown, const sf_summary *summary);

bool sf_report_has_unbatched_steps(const sf_summary *summary);

#define SF_UNBATCHED_NOTE                                                                     \
    "nothing was batched in models with `steps`: each step served one job, unlike in an LLM " \
    "server"

#define SF_THRESHOLD_NOTE                                                                          \
    "fairness can fall as the threshold does: the column compares the models' slowdowns, while a " \
    "low\nthreshold gives each model as many kernels, which favours those with few jobs"

// What a column of this key's values is called: `jobs` is a result too.
const char *sf_report_key_heading(const char *key);

// A row for each run, or with `by_model` for each of its models.
bool sf_report_csv(FILE *out, const sf_summary *summaries, size_t count,
                   const sf_report_layout *layout, sf_error *error);

// Writes a summary's members into an open JSON object, so that a command can add its own.
void sf_report_members(sf_json *json, const sf_summary *summary);

// One JSON document: an object for one run, or an array of them.
bool sf_report_json_object(FILE *out, const sf_summary *summary, sf_error *error);
bool sf_report_json_array(FILE *out, const sf_summary *summaries, size_t count,
                          const sf_report_layout *layout, sf_error *error);

#endif

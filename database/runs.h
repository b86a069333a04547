// Chooses runs of a database, and reads what describes them.
#ifndef SF_DATABASE_RUNS_H
#define SF_DATABASE_RUNS_H

#include "base/settings.h"
#include "database/database.h"
#include "database/events.h"

// Start from {0}.
typedef struct sf_run_ids {
    int64_t *items;
    size_t count, capacity;
} sf_run_ids;

bool sf_run_ids_add(sf_run_ids *ids, int64_t id, sf_error *error);

// {0} is the finished runs of the latest experiment that has any. The parts narrow each other.
typedef struct sf_selection {
    const char *experiment;
    bool all;        // every experiment
    bool partial;    // partial runs too
    sf_run_ids runs; // these only, of any experiment
    sf_settings
        where; // of an option, or a column of `runs`. A key that repeats has any of its values
} sf_selection;

// Gives at least one run, in order. If it takes the latest experiment, it says so through `notes`.
bool sf_runs_select(sf_database *database, const sf_selection *selection, sf_run_ids *ids,
                    const sf_warnings *notes, sf_error *error);

// Gives the name of the one experiment that sf_runs_select takes runs from, which the caller frees.
// It is NULL if the selection names runs or spans experiments.
bool sf_selected_experiment(sf_database *database, const sf_selection *selection, char **name,
                            sf_error *error);

// By sf_log_level, as --log spells them.
extern const char *const sf_log_level_names[4];

typedef struct sf_stored_model {
    char *name;
    int64_t alone_ns;
} sf_stored_model;

// The fields are sf_run_header's.
typedef struct sf_stored_run {
    int64_t id;
    char *experiment, *backend, *execution, *device, *gpu, *policy, *workload;
    int64_t seed, warmup;
    double rate;
    bool closed, finished;
    char *failure;        // why it is partial; NULL if it is running or was killed
    int64_t trimmed_jobs; // jobs numbered below this were deleted to hold the log to a size
    sf_log_scope scope;
    uint64_t pairing;
    sf_settings options, varied, inputs;
    sf_settings notes; // from sf_run_log_note
    sf_stored_model *models;
    int32_t model_count;
    sf_settings model_names; // keys only, to find a model by its name
    char **warnings;
    size_t warning_count;
} sf_stored_run;

// Free `run` after a failure too.
bool sf_stored_run_read(sf_database *database, int64_t id, sf_stored_run *run, sf_error *error);

// The execution of a run whose jobs another server measured. It counts as live.
#define SF_IMPORTED "imported"

bool sf_is_live(const sf_stored_run *run);

void sf_stored_run_free(sf_stored_run *run);

#endif

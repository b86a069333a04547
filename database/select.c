// Chooses runs.
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "database/runs.h"
#include "database/sql.h"

#include <stdlib.h>
#include <string.h>

bool sf_run_ids_add(sf_run_ids *ids, int64_t id, sf_error *error) {
    if (!SF_RESERVE(ids->items, ids->capacity, ids->count + 1)) return sf_no_memory(error);
    ids->items[ids->count++] = id;
    return true;
}

// Every KEY that --where may name, with its value in run ?1. `policy=srpt` matches any srpt SPEC.
static const char keys_sql[] =
    "WITH r AS (SELECT * FROM run_rows WHERE id = ?1)"
    " SELECT key, value FROM setting_rows WHERE run = ?1 AND kind != 'note'"
    " UNION ALL SELECT substr(key, 8), value FROM setting_rows"
    "  WHERE run = ?1 AND kind = 'option' AND key GLOB 'policy.*'"
    "  AND substr(key, 8) NOT IN (SELECT key FROM setting_rows WHERE run = ?1 AND kind = 'option')"
    " UNION ALL SELECT 'experiment', experiment FROM member_rows WHERE run = ?1"
    " UNION ALL SELECT 'policy', substr(policy, 1, instr(policy || ':', ':') - 1) FROM r"
    " UNION ALL SELECT 'policy', policy FROM r UNION ALL SELECT 'id', id FROM r"
    " UNION ALL SELECT 'backend', backend FROM r UNION ALL SELECT 'execution', execution FROM r"
    " UNION ALL SELECT 'device', device FROM r UNION ALL SELECT 'gpu', gpu FROM r"
    " UNION ALL SELECT 'workload', workload FROM r UNION ALL SELECT 'seed', seed FROM r"
    " UNION ALL SELECT 'rate', rate FROM r";

// 1000 is 1e3, and 1ms is 1000us.
static bool is_same_value(const char *a, const char *b) {
    sf_error ignored;
    double x, y;
    int64_t a_ns, b_ns;
    if (sf_parse_real(a, &x, &ignored) && sf_parse_real(b, &y, &ignored)) return x == y;
    if (sf_parse_duration(a, &a_ns, &ignored) && sf_parse_duration(b, &b_ns, &ignored))
        return a_ns == b_ns;
    return strcmp(a, b) == 0;
}

static bool mark_matching(sf_database *database, const sf_setting *where, const sf_run_ids *ids,
                          bool *marks, sf_error *error) {
    sf_suggestion suggestion = {.typed = where->key};
    sf_query query = sf_query_open(database, keys_sql, NULL, error);
    bool known = false, found = false;
    for (size_t i = 0; i < ids->count; i++) {
        bool matches = false;
        sf_query_bind(&query, SF_VALUES(SF_INT(ids->items[i])));
        while (!matches && sf_query_next(&query)) {
            if (!known) sf_suggest(&suggestion, sf_query_text(&query, 0));
            if (strcmp(sf_query_text(&query, 0), where->key) != 0) continue;
            known = true;
            matches = is_same_value(sf_query_text(&query, 1), where->value);
        }
        marks[i] |= matches;
        found |= matches;
    }
    if (!sf_query_close(&query)) return false;
    if (!known)
        return sf_bad_input(error, "%s: no selected run has the key \"%s\"%s", database->path,
                            where->key, suggestion.text);
    return found ||
           sf_bad_input(error, "%s: no selected run has %s=%s; --all searches every experiment",
                        database->path, where->key, where->value);
}

// Keeps the runs that have one of the key's values.
static bool keep_matching(sf_database *database, const sf_settings *where, const char *key,
                          sf_run_ids *ids, sf_error *error) {
    bool *marks = calloc(ids->count + 1, sizeof *marks);
    if (!marks) return sf_no_memory(error);
    bool ok = true;
    for (size_t i = 0; ok && i < where->count; i++)
        if (strcmp(where->items[i].key, key) == 0)
            ok = mark_matching(database, &where->items[i], ids, marks, error);
    size_t kept = 0;
    for (size_t i = 0; i < ids->count; i++)
        if (marks[i]) ids->items[kept++] = ids->items[i];
    ids->count = kept;
    free(marks);
    return ok;
}

// Gives NULL if no experiment has a run.
static bool find_latest(sf_database *database, bool partial, char **name, const sf_warnings *notes,
                        sf_error *error) {
    sf_query query =
        sf_query_open(database,
                      "SELECT name, count(*) OVER () FROM experiment_rows WHERE EXISTS(SELECT 1 "
                      "FROM member_rows m"
                      " JOIN run_rows ON id = run WHERE m.experiment = name AND (finished OR ?))"
                      " ORDER BY latest DESC",
                      SF_VALUES(SF_INT(partial)), error);
    if (sf_query_next(&query) && (*name = sf_query_copy(&query, 0))) {
        long long count = sf_query_integer(&query, 1);
        if (count == 1)
            sf_warn(notes, "%s: experiment %s, the latest and only one", database->path, *name);
        else
            sf_warn(notes,
                    "%s: experiment %s, the latest of %lld; --experiment or --all for others",
                    database->path, *name, count);
    }
    return sf_query_close(&query);
}

// Lest an older experiment be taken for the one that has just failed.
static bool note_unfinished(sf_database *database, const char *shown, const sf_warnings *notes,
                            sf_error *error) {
    sf_query query = sf_query_open(
        database,
        "SELECT name FROM experiment_rows"
        " WHERE latest > (SELECT latest FROM experiment_rows WHERE name = ?) ORDER BY latest DESC",
        SF_VALUES(SF_TEXT(shown)), error);
    if (sf_query_next(&query))
        sf_warn(notes, "%s: experiment %s began later, but has no finished run", database->path,
                sf_query_text(&query, 0));
    return sf_query_close(&query);
}

static bool check_experiment(sf_database *database, const char *name, sf_error *error) {
    sf_query query = sf_query_open(database,
                                   "SELECT max(name = ?), group_concat(name, ', ') FROM"
                                   " (SELECT name FROM experiment_rows ORDER BY latest DESC)",
                                   SF_VALUES(SF_TEXT(name)), error);
    if (sf_query_next(&query) && !sf_query_integer(&query, 0))
        query.ok = sf_bad_input(error, "%s: no experiment \"%s\"; it has: %.500s", database->path,
                                name, sf_query_text(&query, 1));
    return sf_query_close(&query);
}

static bool check_run(sf_database *database, int64_t id, bool partial, sf_error *error) {
    sf_stored_run run;
    bool ok = sf_stored_run_read(database, id, &run, error);
    if (ok && !run.finished && !partial)
        ok = sf_bad_input(error, "%s: run %lld is partial (%s); --partial reads it", database->path,
                          (long long)id, run.failure ? run.failure : "running, or killed");
    sf_stored_run_free(&run);
    return ok;
}

static bool is_wanted(const sf_run_ids *wanted, int64_t id) {
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->items[i] == id) return true;
    return wanted->count == 0;
}

static bool list_runs(sf_database *database, const sf_selection *selection, const char *experiment,
                      sf_run_ids *ids, const sf_warnings *notes, sf_error *error) {
    sf_query query =
        sf_query_open(database,
                      "SELECT id, finished FROM run_rows WHERE ?1 IS NULL OR id IN"
                      " (SELECT run FROM member_rows WHERE experiment = ?1) ORDER BY id",
                      SF_VALUES(SF_TEXT(experiment)), error);
    long long partial = 0;
    while (sf_query_next(&query)) {
        int64_t id = sf_query_integer(&query, 0);
        if (!is_wanted(&selection->runs, id)) continue;
        if (selection->partial || sf_query_integer(&query, 1))
            query.ok = sf_run_ids_add(ids, id, error);
        else
            partial++;
    }
    if (!sf_query_close(&query)) return false;
    if (ids->count == 0)
        return sf_bad_input(error, "%s: no finished run is selected%s", database->path,
                            partial ? "; --partial reads the partial ones" : "");
    if (partial)
        sf_warn(notes, "%s: %lld partial run%s left out; see --partial", database->path, partial,
                partial == 1 ? "" : "s");
    return true;
}

static bool means_latest(const sf_selection *selection) {
    return !selection->experiment && !selection->all && selection->runs.count == 0 &&
           !sf_settings_get(&selection->where, "experiment");
}

bool sf_selected_experiment(sf_database *database, const sf_selection *selection, char **name,
                            sf_error *error) {
    *name = NULL;
    if (means_latest(selection))
        return find_latest(database, selection->partial, name, NULL, error);
    return !selection->experiment || (*name = strdup(selection->experiment)) || sf_no_memory(error);
}

bool sf_runs_select(sf_database *database, const sf_selection *selection, sf_run_ids *ids,
                    const sf_warnings *notes, sf_error *error) {
    const char *named = selection->experiment;
    char *latest = NULL;
    bool ok = !named || check_experiment(database, named, error);
    for (size_t i = 0; ok && i < selection->runs.count; i++)
        ok = check_run(database, selection->runs.items[i], selection->partial, error);
    if (ok && means_latest(selection))
        ok = find_latest(database, selection->partial, &latest, notes, error) &&
             note_unfinished(database, latest, notes, error);
    ok = ok && list_runs(database, selection, named ? named : latest, ids, notes, error);
    const sf_settings *where = &selection->where;
    for (size_t i = 0; ok && i < where->count; i++)
        if (sf_settings_get(where, where->items[i].key) ==
            where->items[i].value) // the first of its key
            ok = keep_matching(database, where, where->items[i].key, ids, error);
    free(latest);
    return ok;
}

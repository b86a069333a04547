// The verdicts of `run --slo`, as a table or as JSON.
#ifndef SF_CLI_VERDICTS_H
#define SF_CLI_VERDICTS_H

#include "analysis/json.h"
#include "testbed/objectives/verdict.h"

typedef struct sf_verdicts {
    const sf_objectives *objectives;
    const sf_summary *run;
    sf_verdict *items; // by objective; the caller frees them, after a failure too
    sf_answer answer;  // on them all; with none, a pass
} sf_verdicts;

// Fills `items` and `answer`.
bool sf_verdicts_reach(sf_verdicts *verdicts, sf_database *database, sf_error *error);

// Says why the run can give no verdict, if it cannot.
void sf_doubts_print(FILE *out, const sf_doubts *doubts);

bool sf_verdicts_print(FILE *out, const sf_verdicts *verdicts, sf_error *error);

// Writes members into the run's open object.
void sf_verdicts_members(sf_json *json, const sf_verdicts *verdicts);

#endif

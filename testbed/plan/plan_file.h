// Writes a candidate as a workload file.
#ifndef SF_TESTBED_PLAN_PLAN_FILE_H
#define SF_TESTBED_PLAN_PLAN_FILE_H

#include "testbed/plan/candidate.h"

#include <stdio.h>

// The candidate's SPEC, with the options that --set gave. The caller frees it.
char *sf_plan_policy(const sf_setup *setup);

// `setup` is the candidate's, and `chosen` holds its keys, which each get a comment. The files
// that it names can be found from a file at `path`.
bool sf_plan_file_write(FILE *out, const sf_setup *setup, const sf_settings *chosen,
                        const char *path, sf_error *error);

#endif

// Finds the answers that an HTML report opens with, and writes the page.
#ifndef SF_CLI_REPORT_PAGE_H
#define SF_CLI_REPORT_PAGE_H

#include "cli/judged_runs.h"
#include "database/answers.h"

// `stored` is what the runs' experiment asked and found. After a capacity search, the runs' own
// verdicts are shown only if they were `asked_for`. Runs with no baseline are given one.
bool sf_write_report_page(const char *path, sf_database *database, sf_judged_runs *all,
                          const sf_answers *stored, bool asked_for, sf_error *error);

#endif

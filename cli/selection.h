// The flags that choose runs, for the commands that read a run database.
#ifndef SF_CLI_SELECTION_H
#define SF_CLI_SELECTION_H

#include "analysis/summary.h"

#include <argp.h>

#define SF_USUAL_DATABASE "sofrito.db"

// Children for a command's parser, whose first child input must be an sf_selection.
extern const struct argp_child sf_cli_selection_flags[];

// The same, and --from and --until, for a second child input that is an sf_time_range.
extern const struct argp_child sf_cli_selection_and_window_flags[];

void sf_cli_selection_free(sf_selection *selection);

// Prints to standard error, as it is.
extern const sf_warnings sf_cli_notes;

// Appends the summaries of the selected runs.
bool sf_cli_summarize(sf_database *database, const sf_selection *selection, sf_summaries *summaries,
                      sf_error *error);

#endif

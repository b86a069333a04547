// Standard error and signals while runs are under way.
#ifndef SF_CLI_CONSOLE_H
#define SF_CLI_CONSOLE_H

#include "policies/core/play.h"
#include "testbed/sweep/runner.h"

// From here to sf_console_end, SIGINT and SIGTERM set the result's `stop`. If they come again a
// second or more later, they end the process. SIGHUP sets it too, unless it is ignored.
sf_play_control *sf_console_begin(void);

// Shows the progress of one run of about `jobs` jobs, from a thread of its own.
void sf_console_follow(double jobs);

// Shows a runner's progress and failures, and stops it. The time left is shown only if the runner
// gets all its runs `at_once`.
sf_observer sf_console_observer(bool at_once);

// Prints each warning once, clear of the progress line.
extern const sf_warnings sf_console_warnings;

// Wipes the progress line, and gives the signals back if they were taken.
void sf_console_end(void);

// Says where a runner's runs are and how many finished, if any did.
void sf_print_tally(const sf_runner_config *config, sf_tally tally);

// Prints one run of a database to standard output, as a table or as JSON.
bool sf_print_run(const char *path, int64_t id, bool json, sf_error *error);

// Says that a run stays partial, and how to read it.
void sf_print_partial(const char *path, int64_t id);

// Prints "Next: sofrito COMMAND DATABASE MORE", after all that has gone to standard output.
void sf_suggest_next(const char *command, const char *database, const char *more);

// From now on a crash ends the process with a message that points to check-policy, and status 1.
// For a run of a user's own policy.
void sf_console_explain_crashes(void);

#endif

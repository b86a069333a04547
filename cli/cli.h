// What the commands share.
#ifndef SF_CLI_CLI_H
#define SF_CLI_CLI_H

#include "base/error.h"

#include <argp.h>

enum { SF_EXIT_DONE, SF_EXIT_FAILED, SF_EXIT_USAGE, SF_EXIT_SLO };

// The whole command line. Returns the exit status.
int sf_main(int argc, char **argv);

// A command gets "sofrito NAME" as argv[0], and returns the exit status.
#define SF_GROUP(heading)
#define SF_COMMAND(name, function, summary) int function(int argc, char **argv);
#include "cli/commands.def"
#undef SF_COMMAND
#undef SF_GROUP

// Prints the error, and returns its exit status.
int sf_cli_fail(const sf_error *error);

// Prints warnings to standard error.
extern const sf_warnings sf_cli_warnings;

#endif

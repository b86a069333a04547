// The option groups of the commands that make runs. Each is an argp child, whose input is an
// sf_run_options.
#ifndef SF_CLI_RUN_OPTIONS_H
#define SF_CLI_RUN_OPTIONS_H

#include "testbed/objectives/objective.h"
#include "testbed/sweep/grid.h"

#include <argp.h>

// A command's own keys count from here, to stay clear of the groups'.
enum { SF_CLI_OWN_KEYS = 0x1000 };

// Start from sf_run_options_begin.
typedef struct sf_run_options {
    sf_grid_request grid; // `grid.run` is the whole of a single run's request
    sf_objectives objectives;
    const char *database, *experiment;
    bool json;
    int32_t workers; // 0 is one for each core

    bool takes_several; // policies
    const char **policies;
    size_t policy_capacity;
} sf_run_options;

// Supplies `torch =` models. A front end that can capture them sets it before sf_main.
extern sf_capturer sf_cli_capturer;

// The defaults. The command may then change `grid.run.backend` or `grid.seeds`, say.
sf_run_options sf_run_options_begin(sf_log_level level);

// WORKLOAD, --policy, --backend, --device, --connections, --set, --log, --log-window, --db,
// --experiment and --json.
extern const struct argp sf_run_argp;

// --vary, --seeds and --workers. With it, --policy repeats.
extern const struct argp sf_grid_argp;

// --slo, which fills `objectives`.
extern const struct argp sf_objectives_argp;

// Ends the program with this message and a hint, as argp does on bad usage, unless `ok`.
void sf_cli_require(bool ok, const struct argp_state *state, const char *flag,
                    const sf_error *error);

// A flag's whole number, from 1 to `most`.
int64_t sf_cli_count(const struct argp_state *state, const char *flag, const char *text,
                     int64_t most);

void sf_run_options_free(sf_run_options *options);

#endif

// sofrito calibrate
#include "testbed/calibration/calibrate.h"

#include "base/output.h"
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/run_options.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct arguments {
    const char *workload, *path;
} arguments;

static error_t parse_argument(int key, char *text, struct argp_state *state) {
    arguments *given = state->input;
    if (key == 'o')
        given->path = text;
    else if (key == ARGP_KEY_ARG && state->arg_num == 0)
        given->workload = text;
    else if (key == ARGP_KEY_END && !(given->path && *given->path))
        argp_error(state, "say where to write the device, as in `-o mine.ini`");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    (const struct argp_option[]){{"output", 'o', "DEVICE.ini", 0, "a file that is not there yet"},
                                 {0}},
    parse_argument, "[WORKLOAD]",
    "Measure the first visible GPU's limits, launch and signal costs, gaps and copy rates, and "
    "write a device file. Contention, the gaps between real kernels and the cost of their launch "
    "are fitted to the real models of WORKLOAD. What is not measured comes from the nearest "
    "shipped device, and is marked as assumed. Leave the GPU "
    "otherwise idle.\v"
    "Examples:\n"
    "  sofrito calibrate -o mine.ini\n"
    "  python3 -m sofrito calibrate light -o mine.ini"};

static bool open_new(const char *path, sf_output *output, sf_error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return sf_bad_input(error, "%s: already exists; choose another name, or remove it", path);
    return sf_output_open(path, output, error);
}

// Tries the path before the measuring, and leaves nothing there for an interruption to strand.
// Opening a pipe or a link would have an effect, so those wait.
static bool check_path(const char *path, sf_error *error) {
    struct stat own, target;
    if (lstat(path, &own) == 0 &&
        (stat(path, &target) != 0 || !(S_ISREG(target.st_mode) || S_ISDIR(target.st_mode))))
        return true;
    sf_output output;
    if (!open_new(path, &output, error)) return false;
    sf_output_close(&output, false, error);
    return true;
}

static bool calibrate(const arguments *given, sf_error *error) {
    if (!check_path(given->path, error)) return false;
    char *text = sf_calibrate(given->workload, sf_cli_capturer, &sf_console_warnings, error);
    sf_output output;
    bool ok = text && open_new(given->path, &output, error);
    if (ok) fputs(text, output.file);
    free(text);
    return ok && sf_output_close(&output, true, error);
}

int sf_cli_calibrate(int argc, char **argv) {
    arguments given = {0};
    argp_parse(&command, argc, argv, 0, NULL, &given);
    sf_error error;
    if (!calibrate(&given, &error)) return sf_cli_fail(&error);
    if (!given.workload)
        fputs("Contention is assumed. To fit it too: python3 -m sofrito calibrate light -o FILE\n",
              stderr);
    fprintf(stderr, "Wrote %s. Next: sofrito run light --device %s\n", given.path, given.path);
    return SF_EXIT_DONE;
}

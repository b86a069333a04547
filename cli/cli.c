#include "cli/cli.h"

#include "base/shipped.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Or a heading, which has only a summary.
typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} command;

static const command commands[] = {
#define SF_GROUP(heading) {"", NULL, heading},
#define SF_COMMAND(name, function, summary) {name, function, summary},
#include "cli/commands.def"
#undef SF_COMMAND
#undef SF_GROUP
    {0},
};

int sf_cli_fail(const sf_error *error) {
    fprintf(stderr, "sofrito: %s\n", error->message);
    return error->kind == SF_ERROR_INPUT ? SF_EXIT_USAGE : SF_EXIT_FAILED;
}

static void print_warning(void *context, const char *message) {
    (void)context;
    fprintf(stderr, "warning: %s\n", message);
}

const sf_warnings sf_cli_warnings = {print_warning, NULL};

static void print_usage(FILE *out) {
    fputs("Usage: sofrito COMMAND [OPTION...]\n"
          "Try GPU scheduling policies on a simulated GPU and on a real one.\n",
          out);
    for (const command *each = commands; each->name; each++) {
        if (each->run)
            fprintf(out, "  %-14s %s\n", each->name, each->summary);
        else
            fprintf(out, "\n %s:\n", each->summary);
    }
    fputs("\n This installation:\n"
          "  --version      print its version\n"
          "  --doc-dir      print the folder of the manual and its examples\n"
          "  --include-dir  print the folder of the headers, for a compiler's -I\n"
          "\nTo run PyTorch models on a GPU, type `python3 -m sofrito` in place of `sofrito`.\n"
          "Plain `sofrito` runs stand-in kernels for them, and is enough for everything else.\n"
          "\nExample:\n  sofrito run light --policy srpt\n\n"
          "`sofrito COMMAND --help` describes one command.\n",
          out);
}

static int print_folder(const char *shipped) {
    sf_error error;
    char *path = sf_shipped_folder(shipped, &error);
    if (!path) return sf_cli_fail(&error);
    puts(path);
    free(path);
    return SF_EXIT_DONE;
}

static int run_command(int argc, char **argv) {
    sf_suggestion suggestion = {.typed = argv[0]};
    for (const command *each = commands; each->name; each++) {
        if (!each->run) continue;
        sf_suggest(&suggestion, each->name);
        if (strcmp(each->name, argv[0]) != 0) continue;
        static char name[64];
        snprintf(name, sizeof name, "sofrito %s", each->name);
        argv[0] = name;
        return each->run(argc, argv);
    }
    fprintf(stderr, "sofrito: unknown command \"%s\"%s\n", argv[0],
            suggestion.text[0] ? suggestion.text : "; see `sofrito --help`");
    return SF_EXIT_USAGE;
}

int sf_main(int argc, char **argv) {
    argp_err_exit_status = SF_EXIT_USAGE;
    // Past `ulimit -f` a write then fails, and is reported, as on a full disk.
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        print_usage(stderr);
        return SF_EXIT_USAGE;
    }
    int status = SF_EXIT_DONE;
    bool is_help = strcmp(argv[1], "help") == 0;
    if (is_help && argc > 2)
        status = run_command(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    else if (!is_help && argc == 3 && strcmp(argv[2], "-h") == 0)
        status = run_command(2, (char *[]){argv[1], (char[]){"--help"}, NULL});
    else if (is_help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_usage(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        puts("sofrito " SF_VERSION);
    else if (strcmp(argv[1], "--include-dir") == 0)
        status = print_folder("include");
    else if (strcmp(argv[1], "--doc-dir") == 0)
        status = print_folder("../doc/sofrito");
    else
        status = run_command(argc - 1, argv + 1);

    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fprintf(stderr, "sofrito: cannot write to standard output: %s\n", strerror(errno));
    return SF_EXIT_FAILED;
}

#include "base/ini.h"
#include "base/shipped.h"
#include "base/text.h"
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Replaces each `old` in the heap string `text`. Leaves NULL there if memory runs out.
static void replace_all(char **text, const char *old, const char *with) {
    size_t done = 0;
    for (char *at; *text && (at = strstr(*text + done, old));) {
        char *before = *text;
        done = (size_t)(at - before) + strlen(with);
        *text = sf_format("%.*s%s%s", (int)(at - before), before, with, at + strlen(old));
        free(before);
    }
}

// The policy takes its name from its file.
static void name_policy(char **text, const char *path) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    char name[256], opening[300];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(file) - strlen(".c")), file);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-') *at = '_';
    snprintf(opening, sizeof opening, "SF_POLICY(%s,", *name ? name : "mine");
    replace_all(text, "SF_POLICY(mine,", opening);
    replace_all(text, "THIS_FILE", name);
}

static bool write_new(const char *path, const char *text, sf_error *error) {
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return sf_bad_input(error, "%s: already exists; choose another name, or remove it", path);
    if (!file) return sf_bad_input(error, "%s: %s", path, strerror(errno));
    bool written = fputs(text, file) != EOF;
    if (fclose(file) == 0 && written) return true;
    sf_fail(error, "%s: %s", path, strerror(errno));
    remove(path);
    return false;
}

// Some examples take their models from zoo.py, which a workload looks for beside itself.
static bool copy_zoo(const char *workload, sf_error *error) {
    char *path = sf_path_beside(workload, "zoo.py");
    if (!path) return sf_no_memory(error);
    bool ok = access(path, F_OK) == 0;
    char *source = ok ? NULL : sf_shipped_named("examples", "zoo", ".py", error);
    char *text = source ? sf_ini_load(source, error) : NULL;
    if (text && (ok = write_new(path, text, error))) fprintf(stderr, "Wrote %s.\n", path);
    free(text);
    free(source);
    free(path);
    return ok;
}

static bool create(const char *kind, const char *path, sf_error *error) {
    bool is_policy = strcmp(kind, "policy") == 0;
    if (is_policy && !sf_ends_with(path, ".c"))
        return sf_bad_input(error, "%s: a policy's file name must end in .c", path);
    const char *example = strcmp(kind, "workload") == 0 ? "starter" : kind;
    char *source = is_policy ? sf_shipped_named("templates", "policy", ".c", error)
                             : sf_shipped_named("examples", example, ".ini", error);
    if (!source && error->kind == SF_ERROR_INPUT)
        return sf_bad_input(error,
                            "\"%.200s\" is not workload, policy, or one of `sofrito list "
                            "examples`",
                            kind);
    char *text = source ? sf_ini_load(source, error) : NULL;
    free(source);
    if (!text) return false;
    if (is_policy) name_policy(&text, path);
    bool ok = text ? write_new(path, text, error) : sf_no_memory(error);
    if (ok && strstr(text, "= zoo.py:")) ok = copy_zoo(path, error);
    free(text);
    if (ok)
        fprintf(stderr, "Wrote %s. Next: sofrito run %s%s%s\n", path,
                is_policy ? "light --policy " : "", is_policy && !strchr(path, '/') ? "./" : "",
                path);
    return ok;
}

static error_t parse_argument(int key, char *text, struct argp_state *state) {
    char **words = state->input;
    if (key == ARGP_KEY_ARG && state->arg_num < 2)
        words[state->arg_num] = text;
    else if (key == ARGP_KEY_END && state->arg_num < 2)
        argp_error(state, "say what to write and where, as in `sofrito new workload mix.ini`");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int sf_new_command(int argc, char **argv) {
    static const struct argp argp = {
        NULL, parse_argument, "workload|policy|EXAMPLE FILE",
        "Write a commented workload or policy to start from, or a copy of a shipped example. "
        "It never overwrites a file."
        "\vExamples:\n  sofrito new workload mix.ini\n  sofrito new policy mine.c\n"
        "  sofrito new light light.ini"};
    char *words[2] = {"", ""};
    argp_parse(&argp, argc, argv, 0, NULL, words);
    sf_error error;
    return create(words[0], words[1], &error) ? SF_EXIT_DONE : sf_cli_fail(&error);
}

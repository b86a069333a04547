#include "policies/load/compile.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/settings.h"
#include "base/shipped.h"
#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

// A hook of the wrong type, or a misspelt function, would otherwise fail only when it is called.
static const char *const flags[] = {
    "-std=gnu11",
    "-O2",
    "-g",
    "-shared",
    "-fPIC",
    "-ffp-contract=off",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=int-conversion",
    "-Werror=return-type",
};

enum { MOST_COMPILER_WORDS = 32 };

static const char *compiler(void) {
    const char *chosen = getenv("CC");
    return chosen && chosen[strspn(chosen, " ")] ? chosen : "cc";
}

// Adds the files that `path` includes in quotes to the keys of `files`.
static bool find_includes(const char *path, sf_settings *files, sf_error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return sf_bad_input(error, "%s: %s", path, strerror(errno));
    char *line = NULL, name[1024];
    size_t capacity = 0;
    bool ok = true;
    while (ok && getline(&line, &capacity, file) >= 0) {
        if (sscanf(line, " # include \"%1023[^\"]", name) != 1) continue;
        char *beside = sf_path_beside(path, name);
        char *full = beside ? realpath(beside, NULL) : NULL;
        if (full && !sf_settings_get(files, full)) ok = sf_settings_put(files, full, "", error);
        free(full);
        free(beside);
    }
    free(line);
    fclose(file);
    return ok;
}

static bool hash_sources(const char *source, uint64_t *hash, sf_error *error) {
    sf_settings files = {0};
    bool ok = sf_settings_put(&files, source, "", error);
    for (size_t i = 0; ok && i < files.count; i++)
        ok = sf_hash_file(files.items[i].key, hash, error) &&
             find_includes(files.items[i].key, &files, error);
    sf_settings_free(&files);
    return ok;
}

// Covers all that the shared object depends on. A home folder may be shared by unlike machines.
static bool make_key(const char *headers, uint64_t *key, sf_error *error) {
    struct utsname machine;
    if (uname(&machine) == 0) *key = sf_hash_text(*key, machine.machine);
    *key = sf_hash_text(sf_hash_text(*key, compiler()), SF_VERSION);
    static const char *const names[] = {"policy.h", "option.h"};
    bool ok = true;
    for (size_t i = 0; ok && i < SF_COUNT(names); i++) {
        char *path = sf_format("%s/sofrito/%s", headers, names[i]);
        ok = path ? sf_hash_file(path, key, error) : sf_no_memory(error);
        free(path);
    }
    return ok;
}

// NULL if there is no folder that we can write.
static char *cache_folder(void) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *folder = cache && *cache ? sf_format("%s/sofrito", cache)
                   : home && *home ? sf_format("%s/.cache/sofrito", home)
                                   : NULL;
    if (!folder) return NULL;
    char *slash = strrchr(folder, '/');
    *slash = '\0';
    mkdir(folder, 0700);
    *slash = '/';
    mkdir(folder, 0700);
    if (access(folder, W_OK | X_OK) == 0) return folder;
    free(folder);
    return NULL;
}

// Keeps the start of what the command prints, where the first error is.
static bool run(const char *const *command, char *output, size_t size, int *status,
                sf_error *error) {
    return sf_spawn(command, output, size, status, error) ||
           sf_fail(error, "the C compiler: %s; install gcc, or set CC", error->message);
}

static bool compile(const char *source, const char *headers, const char *target, sf_error *error) {
    // The compiler would take a leading - for a flag, and @ for a file of flags.
    char *words = strdup(compiler());
    char *input = sf_format("%s%s", strchr("-@", source[0]) ? "./" : "", source);
    const char *rest[] = {"-I", headers, "-o", target, input, "-lm", NULL};
    const char *command[MOST_COMPILER_WORDS + SF_COUNT(flags) + SF_COUNT(rest)];
    size_t count = 0;
    for (char *left = words, *word; count < MOST_COMPILER_WORDS && (word = strsep(&left, " "));)
        if (*word) command[count++] = word;
    memcpy(command + count, flags, sizeof flags);
    memcpy(command + count + SF_COUNT(flags), rest, sizeof rest);

    char output[sizeof error->message - 512];
    int status = 0;
    bool ok =
        words && input ? run(command, output, sizeof output, &status, error) : sf_no_memory(error);
    if (ok && status != 0)
        ok = sf_bad_input(error, "%s does not compile:\n%s", source, sf_trim(output));
    free(words);
    free(input);
    return ok;
}

// Compiles under a private name, so that no other process loads half a file.
static bool build(const char *source, const char *headers, const char *folder,
                  sf_compiled *compiled, sf_error *error) {
    char *draft = sf_format("%s/sofrito-XXXXXX.so", folder);
    if (!draft) return sf_no_memory(error);
    int file = mkstemps(draft, (int)strlen(".so"));
    bool ok = file >= 0 || sf_fail(error, "cannot write in %s: %s", folder, strerror(errno));
    if (ok) close(file);
    ok = ok && compile(source, headers, draft, error);
    if (ok && !(compiled->path && rename(draft, compiled->path) == 0)) {
        free(compiled->path);
        compiled->path = draft;
        compiled->temporary = true;
        return true;
    }
    if (!ok && file >= 0) unlink(draft);
    free(draft);
    return ok;
}

bool sf_compile_policy(const char *source, sf_compiled *compiled, sf_error *error) {
    *compiled = (sf_compiled){.source_hash = SF_HASH_START};
    if (!hash_sources(source, &compiled->source_hash, error)) return false;
    char *headers = sf_shipped_folder("include", error);
    uint64_t key = compiled->source_hash;
    bool ok = headers && make_key(headers, &key, error);
    char *cache = ok ? cache_folder() : NULL;
    if (cache) compiled->path = sf_format("%s/policy-%016" PRIx64 ".so", cache, key);
    if (ok && !(compiled->path && access(compiled->path, R_OK) == 0)) {
        const char *scratch = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
        ok = build(source, headers, cache ? cache : scratch, compiled, error);
    }
    free(cache);
    free(headers);
    if (!ok) sf_compiled_free(compiled);
    return ok;
}

void sf_compiled_free(sf_compiled *compiled) {
    if (compiled->temporary && compiled->path) unlink(compiled->path);
    free(compiled->path);
    *compiled = (sf_compiled){0};
}

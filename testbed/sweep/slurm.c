#include "testbed/sweep/slurm.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/shell.h"
#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

enum { DEFAULT_SHARDS = 16, MOST_OPTIONS = 200, MOST_TASK = 4000000 };

// The user's options, less those that concern only one of the two jobs.
typedef struct submission {
    const sf_slurm_request *request;
    sf_slurm_jobs *jobs;
    const sf_warnings *warnings;
    const char *options[MOST_OPTIONS];
    size_t option_count;
    char array[80];
    long first_task;
    char directory[PATH_MAX]; // the current one
} submission;

// The value, if words[*at] is this option in any of its spellings. It moves `at` past the value.
static const char *take_value(char *const *words, size_t *at, const char *name,
                              const char *letter) {
    const char *word = words[*at];
    size_t length = strlen(name);
    if (strcmp(word, name) == 0 || strcmp(word, letter) == 0)
        return words[*at + 1] ? words[++*at] : "";
    if (strncmp(word, name, length) == 0 && word[length] == '=') return word + length + 1;
    return strncmp(word, letter, 2) == 0 ? word + 2 : NULL;
}

static bool choose_shards(submission *s, const char *array, sf_error *error) {
    char *end;
    long first = strtol(array, &end, 10), last = first;
    if (end > array && *end == '-') last = strtol(end + 1, &end, 10);
    if (end == array || (*end && *end != '%') || first < 0 || last < first || last > MOST_TASK)
        return sf_bad_input(error, "--slurm: write the array as --array=1-N, for N shards");
    s->first_task = first;
    s->jobs->shards = (int32_t)sf_min(last - first + 1, s->request->runs);
    snprintf(s->array, sizeof s->array, "--array=%ld-%ld%.20s", first, first + s->jobs->shards - 1,
             end);
    return true;
}

static bool sort_options(submission *s, const wordexp_t *words, sf_error *error) {
    if (words->we_wordc > MOST_OPTIONS) return sf_bad_input(error, "--slurm: too many options");
    char fallback[16];
    snprintf(fallback, sizeof fallback, "1-%d", DEFAULT_SHARDS);
    const char *array = fallback;
    for (size_t i = 0; i < words->we_wordc; i++) {
        const char *word = words->we_wordv[i];
        const char *value = take_value(words->we_wordv, &i, "--array", "-a");
        if (value)
            array = value;
        else if (strcmp(word, "--wait") == 0 || strcmp(word, "-W") == 0)
            s->jobs->waited = true;
        else
            s->options[s->option_count++] = word;
    }
    return choose_shards(s, array, error);
}

static bool make_folder(submission *s, sf_error *error) {
    const sf_slurm_request *request = s->request;
    if (!getcwd(s->directory, sizeof s->directory))
        return sf_fail(error, "cannot tell the current folder: %s", strerror(errno));
    uint64_t key = sf_hash_text(request->identity, request->experiment);
    bool absolute = request->database[0] == '/';
    s->jobs->folder =
        sf_format("%s%s%s.shards-%016" PRIx64, absolute ? "" : s->directory, absolute ? "" : "/",
                  request->database, sf_hash_integer(key, s->jobs->shards));
    if (!s->jobs->folder) return sf_no_memory(error);
    return mkdir(s->jobs->folder, 0777) == 0 || errno == EEXIST ||
           sf_fail(error, "%s: %s", s->jobs->folder, strerror(errno));
}

static void print_words(FILE *out, const char *const *words) {
    for (; *words; words++) {
        sf_shell_print(out, *words);
        fputc(' ', out);
    }
}

// The user's arguments come after --workers and before the rest, since the last of a flag wins.
static void print_shard_script(FILE *out, const submission *s) {
    fprintf(out, "shard=$((SLURM_ARRAY_TASK_ID - %ld + 1))\n", s->first_task);
    fputs("rm -f \"$folder/$shard.done\"\n", out);
    print_words(out, s->request->program);
    fputs("sweep --workers \"${SLURM_CPUS_ON_NODE:-1}\" ", out);
    print_words(out, s->request->arguments);
    print_words(out, (const char *const[]){"--experiment", s->request->experiment, NULL});
    fprintf(out, "--shard \"$shard/%d\" --db \"$folder/$shard.db\"\n", s->jobs->shards);
    fputs("touch \"$folder/$shard.done\"\n", out);
}

static void print_merge_script(FILE *out, const submission *s) {
    print_words(out, s->request->program);
    print_words(out, (const char *const[]){"merge", "--", s->request->database, NULL});
    fprintf(out,
            "\"$folder\"/*.db\n"
            "for shard in $(seq %d); do\n"
            "    [ -e \"$folder/$shard.done\" ] || { echo \"shard $shard lacks runs\"; exit 1; }\n"
            "done\n",
            s->jobs->shards);
}

static bool write_script(const submission *s, const char *path,
                         void (*print_body)(FILE *, const submission *), sf_error *error) {
    FILE *out = fopen(path, "we");
    if (!out) return sf_fail(error, "%s: %s", path, strerror(errno));
    fputs("#!/bin/sh\nset -e\ncd ", out);
    sf_shell_print(out, s->directory);
    fputs("\nfolder=", out);
    sf_shell_print(out, s->jobs->folder);
    fputc('\n', out);
    print_body(out, s);
    bool written = !ferror(out);
    return (fclose(out) == 0 && written) || sf_fail(error, "%s: %s", path, strerror(errno));
}

// Slurm reads % in a log's path as a pattern.
static char *output_option(const char *folder, const char *file) {
    char escaped[2 * PATH_MAX], *end = escaped;
    for (; *folder && end < escaped + sizeof escaped - 2; folder++) {
        if (*folder == '%') *end++ = '%';
        *end++ = *folder;
    }
    *end = '\0';
    return sf_format("--output=%s/%s", escaped, file);
}

// With --parsable, a line holds "ID" or "ID;CLUSTER". Any others are sbatch's remarks.
static int64_t read_answer(const submission *s, char *answer) {
    int64_t id = 0;
    for (char *line; (line = strsep(&answer, "\n"));) {
        char *end;
        int64_t number = strtoll(line, &end, 10);
        if (end > line && (!*end || *end == ';')) {
            id = number;
            if (*end) snprintf(s->jobs->cluster, sizeof s->jobs->cluster, "%s", sf_trim(end + 1));
        } else if (*line) {
            sf_warn(s->warnings, "%s", line);
        }
    }
    return id;
}

typedef struct batch_job {
    const char *name, *script, *log;
    void (*print_body)(FILE *, const submission *);
    const char *options[2]; // the second may be NULL
    bool without_gpus;
} batch_job;

// How many words from this one on are an option that asks for GPUs, or that needs them.
static size_t gpu_words(const char *word) {
    static const char *const starts[] = {"--gres",         "--gpu",         "--tres-",
                                         "--cpus-per-gpu", "--mem-per-gpu", "--ntasks-per-gpu"};
    if (strncmp(word, "-G", 2) == 0) return word[2] ? 1 : 2;
    for (size_t i = 0; i < SF_COUNT(starts); i++)
        if (strncmp(word, starts[i], strlen(starts[i])) == 0) return strchr(word, '=') ? 1 : 2;
    return 0;
}

static bool call_sbatch(const submission *s, const char *const *command, int64_t *id,
                        sf_error *error) {
    char answer[2048];
    int status;
    if (!sf_spawn(command, answer, sizeof answer, &status, error))
        return sf_fail(error, "%s; without Slurm, use --shard and `sofrito merge`", error->message);
    *id = read_answer(s, answer);
    if (*id == 0) return sf_fail(error, "sbatch refused the job; check the options of --slurm");
    return status == 0 || sf_fail(error,
                                  "the sweep lacks runs; see the logs in %s, then submit it "
                                  "again to finish it",
                                  s->jobs->folder);
}

static bool submit(const submission *s, batch_job job, int64_t *id, sf_error *error) {
    char *script = sf_format("%s/%s", s->jobs->folder, job.script);
    char *output = output_option(s->jobs->folder, job.log);
    const char *command[MOST_OPTIONS + 9] = {"sbatch", "--parsable", job.name, output};
    size_t count = 4;
    for (size_t i = 0; i < s->option_count;) {
        size_t skipped = job.without_gpus ? gpu_words(s->options[i]) : 0;
        if (!skipped) command[count++] = s->options[i++];
        i += skipped;
    }
    for (size_t i = 0; i < SF_COUNT(job.options) && job.options[i]; i++)
        command[count++] = job.options[i];
    // Of several clusters, sbatch chose one for the shards, and their id means nothing elsewhere.
    // The last of an option wins.
    char cluster[sizeof s->jobs->cluster + 16];
    snprintf(cluster, sizeof cluster, "--clusters=%s", s->jobs->cluster);
    if (*s->jobs->cluster) command[count++] = cluster;
    command[count] = script;
    bool ok = script && output ? write_script(s, script, job.print_body, error) &&
                                     call_sbatch(s, command, id, error)
                               : sf_no_memory(error);
    free(script);
    free(output);
    return ok;
}

static bool submit_both(const submission *s, sf_error *error) {
    batch_job shards = {
        "--job-name=sofrito", "shard.sh", "task-%a.log", print_shard_script, {s->array}};
    if (!submit(s, shards, &s->jobs->array, error)) return false;
    char dependency[64];
    snprintf(dependency, sizeof dependency, "--dependency=afterany:%" PRId64, s->jobs->array);
    batch_job merge = {"--job-name=sofrito-merge",
                       "merge.sh",
                       "merge.log",
                       print_merge_script,
                       {dependency, s->jobs->waited ? "--wait" : NULL}};
    for (size_t i = 0; i < s->option_count; i++) merge.without_gpus |= gpu_words(s->options[i]) > 0;
    if (submit(s, merge, &s->jobs->merge, error)) return true;
    if (s->jobs->merge || !merge.without_gpus) return false;
    sf_warn(s->warnings, "the merge job was refused without GPUs; asking for them too");
    merge.without_gpus = false;
    return submit(s, merge, &s->jobs->merge, error);
}

bool sf_slurm_submit(const sf_slurm_request *request, sf_slurm_jobs *jobs,
                     const sf_warnings *warnings, sf_error *error) {
    *jobs = (sf_slurm_jobs){0};
    wordexp_t words;
    if (wordexp(request->options, &words, WRDE_NOCMD) != 0)
        return sf_bad_input(error,
                            "--slurm: cannot split \"%.200s\" into words; close its quotes, "
                            "and quote any of | & ; < > ( ) { }",
                            request->options);
    submission s = {request, jobs, warnings};
    bool ok = sort_options(&s, &words, error) && make_folder(&s, error) && submit_both(&s, error);
    wordfree(&words);
    return ok;
}

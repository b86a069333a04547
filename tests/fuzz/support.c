#include "tests/fuzz/support.h"

#include "base/array.h"
#include "traces/read.h"
#include "traces/summary.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char folder[4096];

_Noreturn void fuzz_fail(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: expected %s\n", file, line, what);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_file(const char *name, const void *data, size_t size) {
    static char path[sizeof folder + 64];
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/sofrito-fuzz-XXXXXX", parent ? parent : "/tmp");
        expect(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    // Truncating a file makes some file systems write it out.
    remove(path);
    FILE *file = fopen(path, "w");
    expect(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

char *fuzz_text(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    expect(text);
    return text;
}

static void discard(void *context, const char *message) {
    (void)context;
    expect(*message);
}

const sf_warnings fuzz_warnings = {discard, NULL};

static void check_profile(const sf_profile *profile) {
    expect(profile->stage_count > 0);
    for (const sf_stage *s = profile->stages; s < profile->stages + profile->stage_count; s++) {
        expect(s->duration_ns >= 0 && s->bytes >= 0 && s->registers >= 0 && s->shared_bytes >= 0);
        expect(s->kind != SF_KERNEL || (s->blocks > 0 && s->threads > 0));
    }
    sf_error error;
    sf_profile again;
    const char *path = fuzz_file("profile.csv", "", 0);
    expect(sf_profile_write(profile, path, &error));
    expect(sf_profile_read(path, NULL, &again, NULL, &error));
    expect(sf_profile_hash(&again) == sf_profile_hash(profile));
    sf_profile_free(&again);
}

static void summarize(const char *path) {
    sf_trace trace;
    sf_trace_summary summary = {0};
    sf_error error;
    if (sf_trace_read(&(sf_trace_query){path, SF_TRACE_TIMELINE | SF_TRACE_PROFILE}, &trace,
                      &error))
        expect(sf_trace_summarize(&trace, &summary, &error));
    sf_trace_summary_free(&summary);
    sf_trace_free(&trace);
}

void fuzz_profile(const uint8_t *data, size_t size) {
    static const char *const choices[] = {
        "model=m",         "iteration=typical",      "iteration=2", "annotation=*", "stream=7",
        "profiler_step=1", "profile_window=1us..1ms"};
    const char *path = fuzz_file("trace", data, size);
    if (size % 4 == 0) summarize(path);
    sf_settings keys = {0};
    sf_profile profile;
    sf_error error;
    expect(sf_settings_parse(&keys, choices[size % 2 ? 0 : size % SF_COUNT(choices)], &error));
    if (sf_profile_read(path, &keys, &profile, &fuzz_warnings, &error))
        check_profile(&profile);
    else
        expect(error.kind == SF_ERROR_INPUT && strstr(error.message, path));
    sf_profile_free(&profile);
    sf_settings_free(&keys);
}

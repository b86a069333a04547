// A model's profile from a run database, with the times that `sofrito record` measured.
#include "traces/readers/run_database.h"

#include "traces/readers/reader.h"

#include <stdio.h>
#include <sys/stat.h>

// Of a file's first bytes, 72 or more.
static bool has_signature(const void *head, size_t bytes) {
    enum { APPLICATION_OFFSET = 68 };
    return bytes >= APPLICATION_OFFSET + 4 && memcmp(head, "SQLite format 3", 16) == 0 &&
           memcmp((const char *)head + APPLICATION_OFFSET, "Sofr", 4) == 0;
}

// Looking would use up a pipe.
bool sf_is_run_database_at(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char head[128];
    bool found = file && has_signature(head, fread(head, 1, sizeof head, file));
    if (file) fclose(file);
    return found;
}

static bool knows_start(const sf_trace_file *file) {
    return has_signature(file->input.at, sf_input_left(&file->input));
}

static bool read_profile(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_recorded_reader *read = trace->query.read_recorded;
    if (!read) return sf_bad_input(error, "is a run database, which cannot be used here");
    return sf_trace_file_check_seekable(file, error) &&
           read(file->path, file->keys, &trace->profile, error);
}

const sf_reader sf_run_database_reader = {"sofrito-run", SF_TRACE_PROFILE, knows_start,
                                          .read = read_profile};

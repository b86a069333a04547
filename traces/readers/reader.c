#include "traces/readers/reader.h"

#include "base/array.h"

#include <stdio.h>
#include <sys/stat.h>

// How much of a file is at hand while its format is told.
enum { HEAD_BYTES = 2 << 20 };

static const sf_reader *const readers[] = {
#define SF_READER(name) &sf_##name##_reader,
#include "traces/readers/readers.def"
#undef SF_READER
};

static const char *after_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

bool sf_trace_file_check_reopens(const sf_trace_file *file, sf_error *error) {
    struct stat status;
    return (stat(file->path, &status) == 0 && S_ISREG(status.st_mode)) ||
           sf_bad_input(error, "this format cannot come through a pipe; save it to a file");
}

bool sf_trace_file_check_seekable(const sf_trace_file *file, sf_error *error) {
    if (!sf_trace_file_check_reopens(file, error)) return false;
    return gzdirect(file->input.file) ||
           sf_bad_input(error, "SQLite cannot read a compressed database; gunzip it");
}

bool sf_trace_file_is_json(const sf_trace_file *file) {
    const char *first = after_space(file->input.at);
    while (sf_starts_comment(first)) first = after_space(strchrnul(first, '\n'));
    if (*first != '{' && *first != '[') return false;
    const char *second = after_space(first + 1);
    if (strchr(*first == '{' ? "\"}" : "{[]", *second)) return true;
    // An array of numbers or dates, but not a log's "[2024-03-01 ...]".
    return *first == '[' && (*second == '"' ||
                             strchr(",]", *after_space(second + strspn(second, "0123456789.eE+"))));
}

bool sf_trace_file_has_key(const sf_trace_file *file, const char *key) {
    char quoted[64];
    size_t length = (size_t)snprintf(quoted, sizeof quoted, "\"%s\"", key);
    const char *at = file->input.at, *end = file->input.end;
    if (!sf_trace_file_is_json(file)) return false;
    while ((at = memmem(at, (size_t)(end - at), quoted, length)))
        if (*after_space(at += length) == ':') return true;
    return false;
}

bool sf_trace_file_has_text(const sf_trace_file *file, const char *text) {
    return memmem(file->input.at, sf_input_left(&file->input), text, strlen(text));
}

static const sf_reader *reader_of_header(const sf_sheet *sheet, const sf_keys *keys) {
    for (size_t i = 0; i < SF_COUNT(readers); i++)
        if (readers[i]->knows_header && readers[i]->knows_header(sheet, keys)) return readers[i];
    return NULL;
}

static bool is_header(const void *keys, const sf_sheet *sheet) {
    return reader_of_header(sheet, keys) != NULL;
}

static bool find_header(sf_trace_file *file, bool *found, sf_error *error) {
    if (!sf_sheet_open(&file->sheet, &file->input, is_header, file->keys, found, error))
        return false;
    if (*found || file->input.ended) return true;
    // The header, or a title above it, may be as long as any line.
    sf_sheet_close(&file->sheet);
    return sf_input_fill(&file->input, SF_LONGEST_TEXT + HEAD_BYTES, error) &&
           sf_sheet_open(&file->sheet, &file->input, is_header, file->keys, found, error);
}

const sf_reader *sf_trace_file_open(sf_trace_file *file, const char *path, const sf_keys *keys,
                                    sf_error *error) {
    *file = (sf_trace_file){.path = path, .keys = keys};
    if (!sf_input_open(&file->input, path, error) ||
        !sf_input_fill(&file->input, HEAD_BYTES, error))
        return NULL;
    for (size_t i = 0; i < SF_COUNT(readers); i++) {
        if (!readers[i]->knows_start || !readers[i]->knows_start(file)) continue;
        if (sf_trace_file_is_json(file)) file->scanner = (sf_scanner){&file->input, .line = 1};
        return readers[i];
    }
    bool found;
    if (!find_header(file, &found, error)) return NULL;
    if (found) return reader_of_header(&file->sheet, keys);
    sf_trace_file_explain(file, error);
    return NULL;
}

void sf_trace_file_close(sf_trace_file *file) {
    sf_sheet_close(&file->sheet);
    sf_input_close(&file->input);
}

// A reader of one file format. To add one, write a file here and list it in readers.def.
#ifndef SF_TRACES_READERS_READER_H
#define SF_TRACES_READERS_READER_H

#include "traces/text/scanner.h"
#include "traces/text/sheet.h"
#include "traces/trace.h"

// An open file. Errors name neither it nor the line, which is the scanner's or the sheet's.
typedef struct sf_trace_file {
    const char *path;
    const sf_keys *keys;
    sf_input input; // with the file's first bytes at hand
    sf_scanner scanner;
    sf_sheet sheet; // open if the reader has `knows_header`
    sf_bad_rows bad_rows;
} sf_trace_file;

typedef struct sf_reader {
    const char *format;
    sf_trace_kind kind;
    // One of these two tells the format.
    bool (*knows_start)(const sf_trace_file *file);
    bool (*knows_header)(const sf_sheet *sheet, const sf_keys *keys);
    bool (*read)(sf_trace_file *file, sf_trace *trace, sf_error *error);
} sf_reader;

#define SF_READER(name) extern const sf_reader sf_##name##_reader;
#include "traces/readers/readers.def"
#undef SF_READER

// Opens the file and finds its reader; NULL after an error. Close the file in either case.
const sf_reader *sf_trace_file_open(sf_trace_file *file, const char *path, const sf_keys *keys,
                                    sf_error *error);

void sf_trace_file_close(sf_trace_file *file);

// For readers that open the path again: fails on a pipe.
bool sf_trace_file_check_reopens(const sf_trace_file *file, sf_error *error);

// For SQLite: fails on a compressed file, too.
bool sf_trace_file_check_seekable(const sf_trace_file *file, sf_error *error);

bool sf_trace_file_is_json(const sf_trace_file *file);

// Whether the file starts as JSON does, and has this key among its first bytes.
bool sf_trace_file_has_key(const sf_trace_file *file, const char *key);

bool sf_trace_file_has_text(const sf_trace_file *file, const char *text);

// For a file that no reader knows: gives false, with an error that says what it seems to be.
bool sf_trace_file_explain(const sf_trace_file *file, sf_error *error);

#endif

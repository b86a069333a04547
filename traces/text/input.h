// A file's text, streamed. Gzip, UTF-16 and a byte-order mark are undone on the way.
#ifndef SF_TRACES_TEXT_INPUT_H
#define SF_TRACES_TEXT_INPUT_H

#include "base/error.h"

#include <iconv.h>
#include <stddef.h>
#include <zlib.h>

enum {
    SF_LONGEST_TEXT = 16 << 20, // bytes in a line, a name or a row
    SF_INPUT_PADDING = 32,      // zero bytes after `end`, so that scanners need not test for it
};

typedef struct sf_input {
    char *at, *end; // the bytes not yet taken. The caller advances `at`
    bool ended;     // nothing follows `end`
    bool failed;    // the file could not be read on

    gzFile file;
    char *buffer;
    size_t capacity;
    bool is_utf16;
    iconv_t from_utf16;
    char split[4]; // the start of a UTF-16 character whose rest is still to be read
    size_t split_bytes;
} sf_input;

// Errors do not name the file. Close the input even if this fails.
bool sf_input_open(sf_input *input, const char *path, sf_error *error);

// Reads until `wanted` bytes are at hand or the file ends. It may move them.
bool sf_input_fill(sf_input *input, size_t wanted, sf_error *error);

void sf_input_close(sf_input *input);

static inline size_t sf_input_left(const sf_input *input) {
    return (size_t)(input->end - input->at);
}

#endif

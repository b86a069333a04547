#include "traces/text/input.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Small enough to stay in the processor's cache between the read and the scan.
enum { CHUNK_BYTES = 64 << 10 };

static bool read_bytes(sf_input *input, char *bytes, size_t *count, sf_error *error) {
    int got = gzread(input->file, bytes, (unsigned)*count), status;
    int cause = errno;
    gzerror(input->file, &status);
    if (status == Z_ERRNO) return sf_bad_input(error, "%s", strerror(cause));
    if (status == Z_MEM_ERROR) return sf_no_memory(error);
    if (status == Z_BUF_ERROR)
        return sf_bad_input(error, "the compressed file ends early; copy or export it again");
    if (got < 0) return sf_bad_input(error, "its gzip data is damaged; copy or export it again");
    input->ended = (size_t)got < *count;
    *count = (size_t)got;
    return true;
}

// Appends at most CHUNK_BYTES.
static bool append_utf16(sf_input *input, sf_error *error) {
    char bytes[CHUNK_BYTES / 8], *from = bytes;
    size_t count = sizeof bytes - input->split_bytes, room = CHUNK_BYTES;
    memcpy(bytes, input->split, input->split_bytes);
    if (!read_bytes(input, bytes + input->split_bytes, &count, error)) return false;
    count += input->split_bytes;
    iconv(input->from_utf16, &from, &count, &input->end, &room);
    if (count >= sizeof input->split)
        return sf_bad_input(error, "its UTF-16 text is damaged; save it as UTF-8");
    if (count > 0 && input->ended) return sf_bad_input(error, "the file ends early");
    memcpy(input->split, from, count);
    input->split_bytes = count;
    return true;
}

static bool append(sf_input *input, size_t count, sf_error *error) {
    size_t left = sf_input_left(input);
    if (input->at != input->buffer) memmove(input->buffer, input->at, left);
    bool ok = SF_RESERVE(input->buffer, input->capacity, left + CHUNK_BYTES + SF_INPUT_PADDING);
    input->at = input->buffer;
    if (!ok) return sf_no_memory(error);
    input->end = input->buffer + left;
    if (input->is_utf16) {
        ok = append_utf16(input, error);
    } else {
        ok = read_bytes(input, input->end, &count, error);
        if (ok) input->end += count;
    }
    memset(input->end, 0, SF_INPUT_PADDING);
    return ok;
}

bool sf_input_fill(sf_input *input, size_t wanted, sf_error *error) {
    while (sf_input_left(input) < wanted && !input->ended)
        if ((input->failed = !append(input, CHUNK_BYTES, error))) return false;
    return true;
}

static bool take(sf_input *input, const char *mark) {
    if (strncmp(input->at, mark, strlen(mark)) != 0) return false;
    input->at += strlen(mark);
    return true;
}

bool sf_input_open(sf_input *input, const char *path, sf_error *error) {
    *input = (sf_input){.file = gzopen(path, "rbe")};
    if (!input->file) return sf_bad_input(error, "%s", strerror(errno));
    if (!append(input, 2, error)) return false;
    const char *encoding = take(input, "\xff\xfe")   ? "UTF-16LE"
                           : take(input, "\xfe\xff") ? "UTF-16BE"
                                                     : NULL;
    if (encoding) {
        input->from_utf16 = iconv_open("UTF-8", encoding);
        input->is_utf16 = (intptr_t)input->from_utf16 != -1;
        if (!input->is_utf16) return sf_bad_input(error, "cannot read UTF-16; save it as UTF-8");
    }
    if (!sf_input_fill(input, 16, error)) return false;
    while (take(input, "\xef\xbb\xbf")) continue;
    return true;
}

void sf_input_close(sf_input *input) {
    if (input->file) gzclose(input->file);
    if (input->is_utf16) iconv_close(input->from_utf16);
    free(input->buffer);
    *input = (sf_input){0};
}

// Streams the tokens of JSON as profilers write it, which is often not valid: it takes stray
// backslashes, quotes and bytes in strings, bare words, and extra or missing commas.
// Numbers stay text, so no digit is lost. Documents may follow one another, as in JSON Lines.
#ifndef SF_TRACES_TEXT_SCANNER_H
#define SF_TRACES_TEXT_SCANNER_H

#include "traces/text/input.h"

#include <stdint.h>
#include <string.h>

enum { SF_DEEPEST_NESTING = 1000 };

// Bytes of the input, valid until the next token.
typedef struct sf_raw_text {
    const char *bytes;
    size_t length;
} sf_raw_text;

typedef enum sf_token_kind {
    SF_TOKEN_STRING,
    SF_TOKEN_WORD, // a number, true, false, null or any other bare text
    SF_TOKEN_OBJECT,
    SF_TOKEN_ARRAY,
    SF_TOKEN_CLOSE, // of the innermost object or array; at depth 0, the end of the input
} sf_token_kind;

typedef struct sf_token {
    sf_token_kind kind;
    sf_raw_text key;  // empty outside an object
    sf_raw_text text; // of a string, with its escapes, or of a word; else empty
} sf_token;

// Start from {.input = input, .line = 1}.
typedef struct sf_scanner {
    sf_input *input;
    int64_t line;
    int64_t bare_quotes; // strings whose end had to be guessed
    bool left_open;      // the outermost array was never closed
    int depth;
    bool in_object[SF_DEEPEST_NESTING + 1];
} sf_scanner;

bool sf_scanner_next(sf_scanner *scanner, sf_token *token, sf_error *error);

// Passes over what is left of the innermost object or array.
bool sf_scanner_leave(sf_scanner *scanner, sf_error *error);

// After an error in JSON Lines, goes on at the next line that starts an object.
bool sf_scanner_resume(sf_scanner *scanner, sf_error *error);

// Passes over the contents of the latest token, if it opened an object or array.
static inline bool sf_scanner_skip(sf_scanner *scanner, const sf_token *token, sf_error *error) {
    return (token->kind != SF_TOKEN_OBJECT && token->kind != SF_TOKEN_ARRAY) ||
           sf_scanner_leave(scanner, error);
}

typedef bool sf_token_visitor(void *context, sf_scanner *scanner, const sf_token *token,
                              sf_error *error);

// Visits what is left of the innermost object or array, or at depth 0 each document. What the
// visitor leaves unread of a value is passed over. It may leave the container, to stop early.
static inline bool sf_scanner_each(sf_scanner *scanner, sf_token_visitor *visit, void *context,
                                   sf_error *error) {
    for (int depth = scanner->depth; scanner->depth == depth;) {
        sf_token token;
        if (!sf_scanner_next(scanner, &token, error)) return false;
        if (token.kind == SF_TOKEN_CLOSE) break;
        if (!visit(context, scanner, &token, error)) return false;
        if (scanner->depth > depth && !sf_scanner_leave(scanner, error)) return false;
    }
    return true;
}

// Lines between documents may be comments.
static inline bool sf_starts_comment(const char *at) {
    return at[0] == '#' || (at[0] == '/' && at[1] == '/');
}

static inline bool sf_raw_is(sf_raw_text span, const char *text) {
    return span.length == strlen(text) && memcmp(span.bytes, text, span.length) == 0;
}

// A string that is reused. Start from {0}, and free `text`.
typedef struct sf_buffer {
    char *text;
    size_t capacity;
} sf_buffer;

// Sets `buffer` to a string's text. A backslash that starts no escape stays.
bool sf_unescape(sf_raw_text span, sf_buffer *buffer, sf_error *error);

#endif

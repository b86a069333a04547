// Walks through strict JSON in memory, and tells a visitor of each token.
#ifndef SF_SERVE_HTTP_JSON_WALK_H
#define SF_SERVE_HTTP_JSON_WALK_H

#include "base/error.h"

#include <stdint.h>
#include <string.h>

enum { SF_HTTP_DEEPEST_NESTING = 64 };

typedef enum sf_json_kind {
    SF_JSON_OBJECT,
    SF_JSON_ARRAY,
    SF_JSON_STRING,
    SF_JSON_NUMBER,
    SF_JSON_BOOL,
    SF_JSON_NULL,
    SF_JSON_KEY,
    SF_JSON_CLOSE,
} sf_json_kind;

typedef struct sf_json_token {
    sf_json_kind kind;
    const char *text; // without quotes or escapes, and without a NUL; valid during the visit
    size_t length;
    int depth;   // how many objects and arrays are around it; a bracket is outside its own
    int64_t end; // the offset after it
} sf_json_token;

typedef bool sf_json_visitor(void *context, const sf_json_token *token, sf_error *error);

// Fails if the text is not one JSON value, if it is nested too deeply, or if the visitor fails.
bool sf_json_walk(const char *text, int64_t length, sf_json_visitor *visit, void *context,
                  sf_error *error);

static inline bool sf_json_token_is(const sf_json_token *token, const char *text) {
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

// The arguments of "%.*s", for quoting the start of a token in a message.
#define SF_JSON_QUOTED(token) (int)((token)->length < 100 ? (token)->length : 100), (token)->text

#endif

#include "serve/http/json_walk.h"

#include "base/text.h"

#include <yajl/yajl_parse.h>

typedef struct walk {
    yajl_handle parser;
    sf_json_visitor *visit;
    void *context;
    sf_error *error;
    int depth;
} walk;

static int emit(walk *self, sf_json_kind kind, const void *text, size_t length) {
    self->depth -= kind == SF_JSON_CLOSE;
    sf_json_token token = {kind, text, length, self->depth,
                           (int64_t)yajl_get_bytes_consumed(self->parser)};
    self->depth += kind == SF_JSON_OBJECT || kind == SF_JSON_ARRAY;
    if (self->depth > SF_HTTP_DEEPEST_NESTING)
        return sf_bad_input(self->error, "the JSON is nested more than %d deep",
                            SF_HTTP_DEEPEST_NESTING);
    return self->visit(self->context, &token, self->error);
}

static int on_null(void *self) {
    return emit(self, SF_JSON_NULL, "null", 4);
}

static int on_bool(void *self, int value) {
    return emit(self, SF_JSON_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *self, const char *text, size_t length) {
    return emit(self, SF_JSON_NUMBER, text, length);
}

static int on_string(void *self, const unsigned char *text, size_t length) {
    return emit(self, SF_JSON_STRING, text, length);
}

static int on_key(void *self, const unsigned char *text, size_t length) {
    return emit(self, SF_JSON_KEY, text, length);
}

static int on_object(void *self) {
    return emit(self, SF_JSON_OBJECT, "{", 1);
}

static int on_array(void *self) {
    return emit(self, SF_JSON_ARRAY, "[", 1);
}

static int on_close(void *self) {
    return emit(self, SF_JSON_CLOSE, "", 0);
}

static void explain(const walk *self, size_t offset) {
    char *reason = (char *)yajl_get_error(self->parser, 0, NULL, 0);
    sf_error_set(self->error, SF_ERROR_INPUT, "the JSON is not valid at byte %zu: %s", offset,
                 reason ? sf_trim(reason) : "");
    yajl_free_error(self->parser, (unsigned char *)reason);
}

bool sf_json_walk(const char *text, int64_t length, sf_json_visitor *visit, void *context,
                  sf_error *error) {
    static const yajl_callbacks callbacks = {on_null,   on_bool,   NULL,      NULL,
                                             on_number, on_string, on_object, on_key,
                                             on_close,  on_array,  on_close};
    walk self = {NULL, visit, context, error};
    if (!(self.parser = yajl_alloc(&callbacks, NULL, &self))) return sf_no_memory(error);
    yajl_status status = yajl_parse(self.parser, (const unsigned char *)text, (size_t)length);
    size_t offset = yajl_get_bytes_consumed(self.parser);
    if (status == yajl_status_ok) status = yajl_complete_parse(self.parser);
    if (status == yajl_status_error) explain(&self, offset);
    yajl_free(self.parser);
    return status == yajl_status_ok;
}

// The elements of a request's inputs.
#include "serve/http/request.h"

#include "serve/http/json_walk.h"

#include <inttypes.h>

typedef struct reader {
    const sf_datatype *type;
    sf_http_shape shape;
    char *elements;
    int64_t count, wanted;
    int64_t starts[SF_HTTP_DEEPEST_NESTING]; // by depth, the first element of each open array
} reader;

// Nested arrays follow the shape, though any of its levels may be flattened. So a matrix that is
// transposed is caught.
static bool is_whole_part(const reader *self, int64_t start) {
    int64_t size = 1;
    for (int32_t i = self->shape.rank - 1; i >= 0; i--) {
        size *= self->shape.sizes[i];
        if (self->count - start == size) return size == 0 || start % size == 0;
    }
    return false;
}

static bool store(reader *self, const sf_json_token *token, sf_error *error) {
    if (self->count == self->wanted)
        return sf_bad_input(error, "it has more than the %" PRId64 " elements of its shape",
                            self->wanted);
    const char *quote = token->kind == SF_JSON_STRING ? "\"" : "";
    if (token->kind == SF_JSON_STRING || token->kind == SF_JSON_OBJECT ||
        !sf_element_parse(self->type, token->text, token->length,
                          self->elements + self->count * self->type->bytes))
        return sf_bad_input(error, "element %" PRId64 " is %s%.*s%s, which is no value of %s",
                            self->count, quote, SF_JSON_QUOTED(token), quote, self->type->name);
    self->count++;
    return true;
}

static bool visit_data(void *context, const sf_json_token *token, sf_error *error) {
    reader *self = context;
    if (token->kind == SF_JSON_ARRAY) {
        self->starts[token->depth] = self->count;
        return true;
    }
    if (token->kind != SF_JSON_CLOSE) return store(self, token, error);
    if (token->depth > 0)
        return is_whole_part(self, self->starts[token->depth]) ||
               sf_bad_input(
                   error, "the array that starts at element %" PRId64 " does not follow its shape",
                   self->starts[token->depth]);
    return self->count == self->wanted ||
           sf_bad_input(error, "it has %" PRId64 " elements, and its shape has %" PRId64,
                        self->count, self->wanted);
}

bool sf_infer_request_read_input(const sf_infer_request *request, int32_t input, void *rows,
                                 sf_error *error) {
    const sf_http_tensor *tensor = &request->model->inputs[input];
    sf_input_span span = request->inputs[input];
    const char *data = request->body.bytes + span.start;
    if (span.binary) {
        memcpy(rows, data, (size_t)span.length);
        return true;
    }
    reader self = {tensor->type, sf_shape_with_rows(tensor, request->rows), rows,
                   .wanted = request->rows * tensor->bytes / tensor->type->bytes};
    return sf_json_walk(data, span.length, visit_data, &self, error) ||
           sf_fail_at(error, "input \"%.100s\"", tensor->name);
}

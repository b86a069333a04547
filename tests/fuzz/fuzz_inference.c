// The body of an HTTP inference request, for several models. If it has a line break, what follows
// is its binary tensors.
#include "tests/fuzz/support.h"

#include "base/array.h"
#include "serve/http/request.h"

#include <stdlib.h>
#include <string.h>

static sf_tensor tensors[] = {
    {"a", "float32", 3, {1, 2, 3}, 24}, {"b", "int64", 2, {1, 2}, 16}, {"c", "bool", 1, {1}, 1},
    {"a", "float16", 2, {2, 2}, 8},     {"b", "uint8", 2, {0, 3}, 0},  {"a", "bfloat16", 1, {2}, 4},
    {"b", "float64", 0, {0}, 8},        {"c", "uint64", 1, {1}, 8},
};
static sf_term terms[] = {{"prefill", 0, 2, true}, {"decode", 2, 1}};
static sf_profile_use uses[] = {{"prefill.128", 128}, {"prefill.512", 512}, {"decode"}};
static sf_phase typical[] = {{0, 1}, {2, 3}};

static const struct {
    sf_model model;
    sf_signature signature;
} models[] = {
    {{.max_batch = 1}, {{tensors, 3}, {tensors, 2}}},
    {{.max_batch = 4}, {{tensors + 3, 1}, {tensors, 3}}},
    {{.max_batch = 1}, {{tensors + 3, 2}}},
    {{.max_batch = 2}, {{tensors + 5, 3}, {tensors, 1}}},
    {{.max_batch = 1, .steps = {terms, 2, uses, 3, typical}}},
};

// What was read from JSON is the same once it is written and read again.
static void expect_round_trip(const sf_datatype *type, const char *elements, int64_t bytes) {
    for (const char *element = elements; element < elements + bytes; element += type->bytes) {
        char text[40] = "", again[8];
        FILE *out = fmemopen(text, sizeof text, "w");
        sf_elements_print(out, type, element, 1);
        fclose(out);
        expect(sf_element_parse(type, text, strlen(text), again));
        expect(memcmp(element, again, (size_t)type->bytes) == 0);
    }
}

static void read_inputs(const sf_infer_request *request) {
    const sf_http_model *model = request->model;
    expect(request->rows >= 1 && request->rows <= sf_max(model->most_rows, 1));
    expect(request->output_count <= model->output_count && request->timeout_ns > 0);
    for (int32_t i = 0; i < model->input_count; i++) {
        int64_t bytes = request->rows * model->inputs[i].bytes;
        char *rows = malloc((size_t)bytes); // no larger, so that the sanitizer sees an overrun
        sf_error error;
        if (!sf_infer_request_read_input(request, i, rows, &error))
            expect(error.kind == SF_ERROR_INPUT && strstr(error.message, "input \""));
        else if (!request->inputs[i].binary)
            expect_round_trip(model->inputs[i].type, rows, bytes);
        free(rows);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *line_break = memchr(data, '\n', size);
    sf_http_body body = {(const char *)data, (int64_t)size,
                         line_break ? line_break - data + (line_break > data) : SF_ABSENT};
    sf_http_room room = {.jobs = 4, .buffer_bytes = 4096};
    for (size_t i = 0; i < SF_COUNT(models); i++) {
        sf_http_model model;
        sf_infer_request request;
        sf_error error = {0};
        expect(sf_http_model_make(&model, &models[i].model, &models[i].signature, room, &error));
        if (sf_infer_request_parse(&request, &model, body, &error))
            read_inputs(&request);
        else
            expect(error.kind == SF_ERROR_INPUT && *error.message);
        sf_infer_request_free(&request);
        free(model.inputs);
    }
    return 0;
}

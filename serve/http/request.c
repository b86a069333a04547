// Checks what a request says against its model and its body.
#include "serve/http/request.h"

#include "base/array.h"
#include "base/units.h"
#include "client/protocol.h"
#include "serve/http/request_json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct message_text {
    char text[400];
} message_text;

static message_text shape_text(const sf_http_shape *shape) {
    message_text out = {"["};
    size_t end = 1;
    for (int32_t i = 0; i < shape->rank && end < sizeof out.text - 32; i++)
        end += (size_t)sprintf(out.text + end, "%s%" PRId64, i ? ", " : "", shape->sizes[i]);
    out.text[end] = ']';
    return out;
}

static bool take_rows(sf_infer_request *request, int64_t rows, sf_error *error) {
    int64_t most = sf_max(request->model->most_rows, 1);
    if (rows < 1 || rows > most)
        return sf_bad_input(
            error, "it has %" PRId64 " rows, and a request takes from 1 to %" PRId64, rows, most);
    if (request->rows && request->rows != rows)
        return sf_bad_input(error, "it has %" PRId64 " rows, and the input before it has %d", rows,
                            request->rows);
    request->rows = (int32_t)rows;
    return true;
}

static bool check_shape(sf_infer_request *request, const sf_http_shape *given,
                        const sf_http_tensor *input, sf_error *error) {
    int64_t rows = request->model->most_rows > 0 ? given->sizes[0] : 1;
    sf_http_shape wanted = sf_shape_with_rows(input, rows);
    if (given->rank != wanted.rank ||
        memcmp(given->sizes, wanted.sizes, (size_t)wanted.rank * sizeof *wanted.sizes) != 0)
        return sf_bad_input(error, "its shape is %s, and the model takes %s",
                            shape_text(given).text, shape_text(&input->shape).text);
    return take_rows(request, rows, error);
}

// Binary inputs follow one another, and those before this one end at `*end`.
static bool place_binary(const sf_http_body *body, int64_t size, int64_t wanted, int64_t *end,
                         sf_input_span *span, sf_error *error) {
    if (size != wanted)
        return sf_bad_input(
            error, "its binary_data_size is %" PRId64 ", and its shape and type take %" PRId64,
            size, wanted);
    if (body->json_length == SF_ABSENT)
        return sf_bad_input(error, "binary data needs the header Inference-Header-Content-Length");
    if (size > body->length - *end)
        return sf_bad_input(error, "the body ends after %" PRId64 " of its %" PRId64 " bytes",
                            body->length - *end, size);
    *span = (sf_input_span){*end, size, true, true};
    *end += size;
    return true;
}

static bool take_input(sf_infer_request *request, const sf_listed_tensor *given, int64_t *end,
                       sf_error *error) {
    const sf_http_tensor *input = &request->model->inputs[given->index];
    sf_input_span *span = &request->inputs[given->index];
    if (strcmp(given->datatype, input->type->name) != 0)
        return sf_bad_input(error, "its datatype is \"%s\", and the model takes %s",
                            given->datatype, input->type->name);
    if (!given->has_shape) return sf_bad_input(error, "it has no shape");
    if (!check_shape(request, &given->shape, input, error)) return false;
    if (given->data.given == (given->binary_size != SF_ABSENT))
        return sf_bad_input(error, "it needs either data or the parameter binary_data_size");
    *span = given->data;
    return span->given || place_binary(&request->body, given->binary_size,
                                       request->rows * input->bytes, end, span, error);
}

static bool read_json(sf_infer_request *request, sf_request_json *json, sf_error *error) {
    const sf_http_model *model = request->model;
    const sf_http_body *body = &request->body;
    int64_t end = body->json_length == SF_ABSENT ? body->length : body->json_length;
    if (end > body->length)
        return sf_bad_input(error,
                            "Inference-Header-Content-Length is %" PRId64
                            ", and the body has only %" PRId64 " bytes",
                            body->json_length, body->length);
    if (!sf_request_json_read(json, model, body->bytes, end, error)) return false;
    for (size_t i = 0; i < json->inputs.count; i++) {
        const sf_listed_tensor *given = &json->inputs.items[i];
        if (!take_input(request, given, &end, error))
            return sf_fail_at(error, "input \"%.100s\"", model->inputs[given->index].name);
    }
    for (int32_t i = 0; i < model->input_count; i++)
        if (!request->inputs[i].given)
            return sf_bad_input(error, "input \"%.100s\" is missing", model->inputs[i].name);
    if (model->input_count == 0) request->rows = 1;
    return end == body->length ||
           sf_bad_input(error, "the body's last %" PRId64 " bytes belong to no input",
                        body->length - end);
}

// A body with no JSON at all is the rows of the model's one input, and is answered in binary.
static bool read_raw(sf_infer_request *request, sf_request_json *json, sf_error *error) {
    int64_t length = request->body.length;
    const sf_http_tensor *input = request->model->inputs;
    if (request->model->input_count != 1 || input->bytes == 0 || length % input->bytes != 0)
        return sf_bad_input(error,
                            "a body without JSON must be whole rows of a model's only input");
    request->inputs[0] = (sf_input_span){0, length, true, true};
    json->binary_outputs = true;
    return take_rows(request, length / input->bytes, error) || sf_fail_at(error, "the body");
}

// A request that lists none gets them all.
static void choose_outputs(sf_infer_request *request, const sf_request_json *json) {
    const sf_listed_tensor *listed = json->outputs.items;
    request->output_count = listed ? (int32_t)json->outputs.count : request->model->output_count;
    for (int32_t i = 0; i < request->output_count; i++)
        request->outputs[i] = (sf_wanted_output){
            listed ? listed[i].index : i,
            listed && listed[i].says_encoding ? listed[i].binary : json->binary_outputs};
}

static bool choose_steps(sf_infer_request *request, const sf_request_json *json, sf_error *error) {
    const sf_steps *steps = &request->model->source->steps;
    bool has_steps = steps->term_count == 0;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (json->step_counts[i] > SF_MOST_STEPS_OF_TERM)
            return sf_bad_input(error, "a count of steps is at most %d", SF_MOST_STEPS_OF_TERM);
        request->phases[i] =
            sf_term_choice(steps, i, json->step_sizes[i], (int32_t)json->step_counts[i]);
        const sf_term *term = &steps->terms[i];
        if (request->phases[i].profile == SF_TOO_LARGE)
            return sf_bad_input(
                error, "%.100s.size is %" PRId64 ", and the largest profile takes %" PRId64,
                term->name, json->step_sizes[i],
                steps->uses[term->first_profile + term->profile_count - 1].size);
        has_steps |= request->phases[i].steps > 0;
    }
    return has_steps || sf_bad_input(error, "the job has no steps; give it a count above 0");
}

bool sf_infer_request_parse(sf_infer_request *request, const sf_http_model *model,
                            sf_http_body body, sf_error *error) {
    size_t inputs = (size_t)model->input_count + 1, outputs = (size_t)model->output_count + 1;
    *request = (sf_infer_request){model, body, .inputs = calloc(inputs, sizeof *request->inputs),
                                  .outputs = calloc(outputs, sizeof *request->outputs)};
    if (!request->inputs || !request->outputs) return sf_no_memory(error);
    sf_request_json json = sf_request_json_empty();
    bool ok = (body.json_length == 0 ? read_raw : read_json)(request, &json, error) &&
              choose_steps(request, &json, error);
    choose_outputs(request, &json);
    int64_t us = json.timeout_us;
    request->timeout_ns = us > 0 && us < SF_NEVER / 2 / SF_US ? us * SF_US : SF_NEVER;
    request->id = json.id;
    json.id = NULL;
    sf_request_json_free(&json);
    return ok;
}

void sf_infer_request_free(sf_infer_request *request) {
    free(request->id);
    free(request->inputs);
    free(request->outputs);
}

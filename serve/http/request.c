#include "serve/http/request.h"

#include "base/array.h"
#include "base/units.h"
#include "client/protocol.h"
#include "serve/http/json_walk.h"

#include <inttypes.h>
#include <stdlib.h>

// The values that a request may hold. Any other is IGNORED, with all that is in it.
typedef enum field {
    IGNORED,
    BODY,
    REQUEST,
    ID,
    PARAMETERS,
    BINARY_OUTPUTS,
    TIMEOUT,
    STEP_CHOICE,
    INPUTS,
    INPUT,
    INPUT_NAME,
    DATATYPE,
    SHAPE,
    DIMENSION,
    DATA,
    INPUT_PARAMETERS,
    BINARY_SIZE,
    OUTPUTS,
    OUTPUT,
    OUTPUT_NAME,
    OUTPUT_PARAMETERS,
    BINARY_OUTPUT,
    SEQUENCE,
    INPUT_REGION,
    OUTPUT_REGION,
    CLASSES,
} field;

static const struct {
    field parent;
    const char *key; // NULL in an array
    sf_json_kind kind;
    const char *label; // for messages, if there is no key
} fields[] = {
    [REQUEST] = {BODY, NULL, SF_JSON_OBJECT, "the request"},
    [ID] = {REQUEST, "id", SF_JSON_STRING},
    [PARAMETERS] = {REQUEST, "parameters", SF_JSON_OBJECT},
    [BINARY_OUTPUTS] = {PARAMETERS, "binary_data_output", SF_JSON_BOOL},
    [TIMEOUT] = {PARAMETERS, "timeout", SF_JSON_NUMBER},
    [STEP_CHOICE] = {IGNORED, NULL, SF_JSON_NUMBER, "a size or count of steps"},
    [INPUTS] = {REQUEST, "inputs", SF_JSON_ARRAY},
    [INPUT] = {INPUTS, NULL, SF_JSON_OBJECT, "each input"},
    [INPUT_NAME] = {INPUT, "name", SF_JSON_STRING},
    [DATATYPE] = {INPUT, "datatype", SF_JSON_STRING},
    [SHAPE] = {INPUT, "shape", SF_JSON_ARRAY},
    [DIMENSION] = {SHAPE, NULL, SF_JSON_NUMBER, "each size in a shape"},
    [DATA] = {INPUT, "data", SF_JSON_ARRAY},
    [INPUT_PARAMETERS] = {INPUT, "parameters", SF_JSON_OBJECT},
    [BINARY_SIZE] = {INPUT_PARAMETERS, "binary_data_size", SF_JSON_NUMBER},
    [OUTPUTS] = {REQUEST, "outputs", SF_JSON_ARRAY},
    [OUTPUT] = {OUTPUTS, NULL, SF_JSON_OBJECT, "each output"},
    [OUTPUT_NAME] = {OUTPUT, "name", SF_JSON_STRING},
    [OUTPUT_PARAMETERS] = {OUTPUT, "parameters", SF_JSON_OBJECT},
    [BINARY_OUTPUT] = {OUTPUT_PARAMETERS, "binary_data", SF_JSON_BOOL},
    // To ignore these extensions of Triton's would be to give a wrong answer.
    [SEQUENCE] = {PARAMETERS, "sequence_id"},
    [INPUT_REGION] = {INPUT_PARAMETERS, "shared_memory_region"},
    [OUTPUT_REGION] = {OUTPUT_PARAMETERS, "shared_memory_region"},
    [CLASSES] = {OUTPUT_PARAMETERS, "classification"},
};

static const char *const kind_names[] = {"an object", "an array", "a string", "a number",
                                         "true or false"};

// The input or output that is being read. Its members come in any order.
typedef struct open_tensor {
    int32_t index; // in the model, or SF_ABSENT
    char datatype[16];
    bool has_shape;
    sf_http_shape shape;
    sf_input_span data;
    int64_t binary_size; // or SF_ABSENT
    bool says_encoding, binary;
} open_tensor;

typedef struct parser {
    sf_infer_request *request;
    field within[SF_HTTP_DEEPEST_NESTING + 1]; // by depth
    field keyed;                               // what the last key named
    open_tensor tensor;
    bool binary_outputs;
    bool *says_encoding;                                           // by wanted output
    int64_t binary_end;                                            // of the binary inputs so far
    int64_t step_sizes[SF_MOST_TERMS], step_counts[SF_MOST_TERMS]; // SF_ABSENT for the typical
    int64_t *step_choice;                                          // the one that a key named
} parser;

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

static message_text names_text(const sf_http_tensor *tensors, int32_t count) {
    message_text out = {"none"};
    size_t end = 0;
    for (int32_t i = 0; i < count && end < sizeof out.text - 110; i++)
        end += (size_t)sprintf(out.text + end, "%s\"%.100s\"", i ? ", " : "", tensors[i].name);
    return out;
}

static const char *label_of(field which) {
    return fields[which].key ? fields[which].key : fields[which].label;
}

static field field_in(field parent, const sf_json_token *key) {
    for (field which = REQUEST; parent != IGNORED && which < SF_COUNT(fields); which++)
        if (fields[which].parent == parent &&
            (key ? sf_json_token_is(key, fields[which].key) : !fields[which].key))
            return which;
    return IGNORED;
}

static bool is_term_key(const sf_json_token *key, const char *term, const char *word) {
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", term, *term ? "." : "", word);
    return sf_json_token_is(key, name);
}

static int64_t *find_step_choice(parser *self, const sf_json_token *key) {
    const sf_steps *steps = &self->request->model->source->steps;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (is_term_key(key, steps->terms[i].name, "size")) return &self->step_sizes[i];
        if (is_term_key(key, steps->terms[i].name, "count")) return &self->step_counts[i];
    }
    return NULL;
}

static bool read_key(parser *self, const sf_json_token *key, sf_error *error) {
    field parent = self->within[key->depth];
    self->keyed = field_in(parent, key);
    if (parent == PARAMETERS && (self->step_choice = find_step_choice(self, key)))
        self->keyed = STEP_CHOICE;
    return self->keyed < SEQUENCE ||
           sf_bad_input(error, "the parameter %s is not supported; leave it out",
                        label_of(self->keyed));
}

static bool read_count(field which, const sf_json_token *token, int64_t *count, sf_error *error) {
    return (sf_element_parse(sf_datatype_of_torch("int64"), token->text, token->length, count) &&
            *count >= 0) ||
           sf_bad_input(error, "%s must be a whole number from 0 up, not %.*s", label_of(which),
                        SF_JSON_QUOTED(token));
}

static bool read_timeout(parser *self, const sf_json_token *token, sf_error *error) {
    int64_t us;
    if (!read_count(TIMEOUT, token, &us, error)) return false;
    self->request->timeout_ns = us > 0 && us < SF_NEVER / 2 / SF_US ? us * SF_US : SF_NEVER;
    return true;
}

static bool read_name(parser *self, const char *side, const sf_http_tensor *tensors, int32_t count,
                      const sf_json_token *name, sf_error *error) {
    for (self->tensor.index = 0; self->tensor.index < count; self->tensor.index++)
        if (sf_json_token_is(name, tensors[self->tensor.index].name)) return true;
    return sf_bad_input(error, "the model has no %s \"%.*s\"; it has %s", side,
                        SF_JSON_QUOTED(name), names_text(tensors, count).text);
}

static bool read_dimension(sf_http_shape *shape, const sf_json_token *token, sf_error *error) {
    if (shape->rank == SF_HTTP_MOST_RANK)
        return sf_bad_input(error, "a shape has more than %d dimensions", SF_HTTP_MOST_RANK);
    return read_count(DIMENSION, token, &shape->sizes[shape->rank++], error);
}

static bool read_value(parser *self, field which, const sf_json_token *token, sf_error *error) {
    sf_infer_request *request = self->request;
    const sf_http_model *model = request->model;
    open_tensor *tensor = &self->tensor;
    switch (which) {
    case ID:
        free(request->id);
        return (request->id = strndup(token->text, token->length)) || sf_no_memory(error);
    case BINARY_OUTPUTS: self->binary_outputs = sf_json_token_is(token, "true"); break;
    case TIMEOUT: return read_timeout(self, token, error);
    case STEP_CHOICE: return read_count(which, token, self->step_choice, error);
    case INPUT:
    case OUTPUT: *tensor = (open_tensor){SF_ABSENT, .binary_size = SF_ABSENT}; break;
    case INPUT_NAME:
        return read_name(self, "input", model->inputs, model->input_count, token, error);
    case OUTPUT_NAME:
        return read_name(self, "output", model->outputs, model->output_count, token, error);
    case DATATYPE:
        snprintf(tensor->datatype, sizeof tensor->datatype, "%.*s", SF_JSON_QUOTED(token));
        break;
    case SHAPE:
        tensor->has_shape = true;
        tensor->shape.rank = 0;
        break;
    case DIMENSION: return read_dimension(&tensor->shape, token, error);
    case DATA: tensor->data = (sf_input_span){token->end - 1, .given = true}; break;
    case BINARY_SIZE: return read_count(which, token, &tensor->binary_size, error);
    case BINARY_OUTPUT:
        tensor->says_encoding = true;
        tensor->binary = sf_json_token_is(token, "true");
        break;
    default: break;
    }
    return true;
}

static bool take_rows(sf_infer_request *request, int64_t rows, sf_error *error) {
    int64_t most = sf_max(request->model->max_batch_size, 1);
    if (rows < 1 || rows > most)
        return sf_bad_input(error,
                            "it has %" PRId64 " rows, and a request takes from 1 to the model's "
                            "max_batch, which is %" PRId64,
                            rows, most);
    if (request->rows && request->rows != rows)
        return sf_bad_input(error, "it has %" PRId64 " rows, and the input before it has %d", rows,
                            request->rows);
    request->rows = (int32_t)rows;
    return true;
}

static bool check_shape(parser *self, const sf_http_tensor *input, sf_error *error) {
    const sf_http_shape *given = &self->tensor.shape;
    if (!self->tensor.has_shape) return sf_bad_input(error, "it has no shape");
    int64_t rows = self->request->model->max_batch_size > 0 ? given->sizes[0] : 1;
    sf_http_shape wanted = sf_shape_with_rows(input, rows);
    if (given->rank != wanted.rank ||
        memcmp(given->sizes, wanted.sizes, (size_t)wanted.rank * sizeof *wanted.sizes) != 0)
        return sf_bad_input(error, "its shape is %s, and the model takes %s",
                            shape_text(given).text, shape_text(&input->shape).text);
    return take_rows(self->request, rows, error);
}

static bool place_binary(parser *self, int64_t size, int64_t wanted, sf_input_span *span,
                         sf_error *error) {
    const sf_http_body *body = &self->request->body;
    if (size != wanted)
        return sf_bad_input(
            error, "its binary_data_size is %" PRId64 ", and its shape and type take %" PRId64,
            size, wanted);
    if (body->json_length == SF_ABSENT)
        return sf_bad_input(error, "binary data needs the header Inference-Header-Content-Length");
    if (size > body->length - self->binary_end)
        return sf_bad_input(error, "the body ends after %" PRId64 " of its %" PRId64 " bytes",
                            body->length - self->binary_end, size);
    *span = (sf_input_span){self->binary_end, size, true, true};
    self->binary_end += size;
    return true;
}

static bool check_input(parser *self, const sf_http_tensor *input, sf_input_span *span,
                        sf_error *error) {
    const open_tensor *given = &self->tensor;
    if (span->given) return sf_bad_input(error, "it is given twice");
    if (strcmp(given->datatype, input->type->name) != 0)
        return sf_bad_input(error, "its datatype is \"%s\", and the model takes %s",
                            given->datatype, input->type->name);
    if (!check_shape(self, input, error)) return false;
    if (given->data.given == (given->binary_size != SF_ABSENT))
        return sf_bad_input(error, "it needs either data or the parameter binary_data_size");
    *span = given->data;
    return span->given ||
           place_binary(self, given->binary_size, self->request->rows * input->bytes, span, error);
}

static bool end_input(parser *self, sf_error *error) {
    int32_t index = self->tensor.index;
    if (index == SF_ABSENT) return sf_bad_input(error, "an input has no name");
    const sf_http_tensor *input = &self->request->model->inputs[index];
    return check_input(self, input, &self->request->inputs[index], error) ||
           sf_fail_at(error, "input \"%.100s\"", input->name);
}

static bool end_output(parser *self, sf_error *error) {
    sf_infer_request *request = self->request;
    int32_t index = self->tensor.index;
    if (index == SF_ABSENT) return sf_bad_input(error, "an output has no name");
    for (int32_t i = 0; i < request->output_count; i++)
        if (request->outputs[i].index == index)
            return sf_bad_input(error, "output \"%.100s\" is asked for twice",
                                request->model->outputs[index].name);
    self->says_encoding[request->output_count] = self->tensor.says_encoding;
    request->outputs[request->output_count++] = (sf_wanted_output){index, self->tensor.binary};
    return true;
}

static bool end_value(parser *self, const sf_json_token *token, sf_error *error) {
    field which = self->within[token->depth + 1];
    if (which == DATA) self->tensor.data.length = token->end - self->tensor.data.start;
    return which == INPUT ? end_input(self, error) : which != OUTPUT || end_output(self, error);
}

static bool visit_request(void *context, const sf_json_token *token, sf_error *error) {
    parser *self = context;
    if (token->kind == SF_JSON_KEY) return read_key(self, token, error);
    if (token->kind == SF_JSON_CLOSE) return end_value(self, token, error);
    field parent = self->within[token->depth];
    field which = parent == IGNORED || parent == DATA                      ? IGNORED
                  : parent == BODY || fields[parent].kind == SF_JSON_ARRAY ? field_in(parent, NULL)
                                                                           : self->keyed;
    // Generated clients write null for what they leave out.
    if (token->kind == SF_JSON_NULL && fields[which].key) return true;
    if (which != IGNORED && token->kind != fields[which].kind)
        return sf_bad_input(error, "%s must be %s", label_of(which),
                            kind_names[fields[which].kind]);
    if (token->kind == SF_JSON_OBJECT || token->kind == SF_JSON_ARRAY)
        self->within[token->depth + 1] = which;
    return read_value(self, which, token, error);
}

static bool read_json(parser *self, sf_error *error) {
    const sf_http_body *body = &self->request->body;
    self->binary_end = body->json_length == SF_ABSENT ? body->length : body->json_length;
    if (self->binary_end > body->length)
        return sf_bad_input(error,
                            "Inference-Header-Content-Length is %" PRId64
                            ", and the body has only %" PRId64 " bytes",
                            body->json_length, body->length);
    if (!sf_json_walk(body->bytes, self->binary_end, visit_request, self, error)) return false;
    return self->binary_end == body->length ||
           sf_bad_input(error, "the body's last %" PRId64 " bytes belong to no input",
                        body->length - self->binary_end);
}

// A body with no JSON at all is the rows of the model's one input, and is answered in binary.
static bool read_raw(parser *self, sf_error *error) {
    sf_infer_request *request = self->request;
    int64_t length = request->body.length;
    const sf_http_tensor *input = request->model->inputs;
    if (request->model->input_count != 1 || input->bytes == 0 || length % input->bytes != 0)
        return sf_bad_input(error,
                            "a body without JSON must be whole rows of a model's only input");
    request->inputs[0] = (sf_input_span){0, length, true, true};
    self->binary_outputs = true;
    return take_rows(request, length / input->bytes, error) || sf_fail_at(error, "the body");
}

static bool choose_steps(const parser *self, sf_error *error) {
    const sf_steps *steps = &self->request->model->source->steps;
    bool has_steps = steps->term_count == 0;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (self->step_counts[i] > SF_MOST_STEPS_OF_TERM)
            return sf_bad_input(error, "a count of steps is at most %d", SF_MOST_STEPS_OF_TERM);
        self->request->phases[i] =
            sf_term_choice(steps, i, self->step_sizes[i], (int32_t)self->step_counts[i]);
        const sf_term *term = &steps->terms[i];
        if (self->request->phases[i].profile == SF_TOO_LARGE)
            return sf_bad_input(
                error, "%.100s.size is %" PRId64 ", and the largest profile takes %" PRId64,
                term->name, self->step_sizes[i],
                steps->uses[term->first_profile + term->profile_count - 1].size);
        has_steps |= self->request->phases[i].steps > 0;
    }
    return has_steps || sf_bad_input(error, "the job has no steps; give it a count above 0");
}

static bool settle(parser *self, sf_error *error) {
    sf_infer_request *request = self->request;
    const sf_http_model *model = request->model;
    for (int32_t i = 0; i < model->input_count; i++)
        if (!request->inputs[i].given)
            return sf_bad_input(error, "input \"%.100s\" is missing", model->inputs[i].name);
    if (model->input_count == 0) request->rows = 1;
    if (request->output_count == 0)
        for (; request->output_count < model->output_count; request->output_count++)
            request->outputs[request->output_count].index = request->output_count;
    for (int32_t i = 0; i < request->output_count; i++)
        if (!self->says_encoding[i]) request->outputs[i].binary = self->binary_outputs;
    return choose_steps(self, error);
}

bool sf_infer_request_parse(sf_infer_request *request, const sf_http_model *model,
                            sf_http_body body, sf_error *error) {
    size_t inputs = (size_t)model->input_count + 1, outputs = (size_t)model->output_count + 1;
    *request = (sf_infer_request){model, body, .timeout_ns = SF_NEVER,
                                  .inputs = calloc(inputs, sizeof *request->inputs),
                                  .outputs = calloc(outputs, sizeof *request->outputs)};
    parser self = {request, {BODY}, .says_encoding = calloc(outputs, sizeof(bool))};
    for (int i = 0; i < SF_MOST_TERMS; i++) self.step_sizes[i] = self.step_counts[i] = SF_ABSENT;
    bool ok =
        ((request->inputs && request->outputs && self.says_encoding) || sf_no_memory(error)) &&
        (body.json_length == 0 ? read_raw(&self, error) : read_json(&self, error)) &&
        settle(&self, error);
    free(self.says_encoding);
    return ok;
}

void sf_infer_request_free(sf_infer_request *request) {
    free(request->id);
    free(request->inputs);
    free(request->outputs);
}

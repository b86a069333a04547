#include "serve/http/request_json.h"

#include "base/array.h"
#include "serve/http/json_walk.h"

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

typedef struct parser {
    sf_request_json *json;
    const sf_http_model *model;
    field within[SF_HTTP_DEEPEST_NESTING + 1]; // by depth
    field keyed;                               // what the last key named
    sf_listed_tensor tensor;                   // that is being read; its members come in any order
    int64_t *step_choice;                      // the one that a key named
} parser;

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
    const sf_steps *steps = &self->model->source->steps;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (is_term_key(key, steps->terms[i].name, "size")) return &self->json->step_sizes[i];
        if (is_term_key(key, steps->terms[i].name, "count")) return &self->json->step_counts[i];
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

static bool read_name(parser *self, const char *side, const sf_http_tensor *tensors, int32_t count,
                      const sf_json_token *name, sf_error *error) {
    for (self->tensor.index = 0; self->tensor.index < count; self->tensor.index++)
        if (sf_json_token_is(name, tensors[self->tensor.index].name)) return true;
    char names[400] = "none";
    size_t end = 0;
    for (int32_t i = 0; i < count && end < sizeof names - 110; i++)
        end += (size_t)sprintf(names + end, "%s\"%.100s\"", i ? ", " : "", tensors[i].name);
    return sf_bad_input(error, "the model has no %s \"%.*s\"; it has %s", side,
                        SF_JSON_QUOTED(name), names);
}

static bool read_dimension(sf_http_shape *shape, const sf_json_token *token, sf_error *error) {
    if (shape->rank == SF_HTTP_MOST_RANK)
        return sf_bad_input(error, "a shape has more than %d dimensions", SF_HTTP_MOST_RANK);
    return read_count(DIMENSION, token, &shape->sizes[shape->rank++], error);
}

static bool read_value(parser *self, field which, const sf_json_token *token, sf_error *error) {
    sf_request_json *json = self->json;
    const sf_http_model *model = self->model;
    sf_listed_tensor *tensor = &self->tensor;
    switch (which) {
    case ID:
        free(json->id);
        return (json->id = strndup(token->text, token->length)) || sf_no_memory(error);
    case BINARY_OUTPUTS: json->binary_outputs = sf_json_token_is(token, "true"); break;
    case TIMEOUT: return read_count(which, token, &json->timeout_us, error);
    case STEP_CHOICE: return read_count(which, token, self->step_choice, error);
    case INPUT:
    case OUTPUT: *tensor = (sf_listed_tensor){SF_ABSENT, .binary_size = SF_ABSENT}; break;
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

static bool add_tensor(sf_listed_tensors *list, const sf_listed_tensor *tensor, const char *side,
                       const sf_http_tensor *of_model, sf_error *error) {
    if (tensor->index == SF_ABSENT) return sf_bad_input(error, "an %s has no name", side);
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].index == tensor->index)
            return sf_bad_input(error, "%s \"%.100s\" is listed twice", side,
                                of_model[tensor->index].name);
    if (!SF_RESERVE(list->items, list->capacity, list->count + 1)) return sf_no_memory(error);
    list->items[list->count++] = *tensor;
    return true;
}

static bool end_value(parser *self, const sf_json_token *token, sf_error *error) {
    sf_listed_tensor *tensor = &self->tensor;
    const sf_http_model *model = self->model;
    switch (self->within[token->depth + 1]) {
    case DATA: tensor->data.length = token->end - tensor->data.start; return true;
    case INPUT: return add_tensor(&self->json->inputs, tensor, "input", model->inputs, error);
    case OUTPUT: return add_tensor(&self->json->outputs, tensor, "output", model->outputs, error);
    default: return true;
    }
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

sf_request_json sf_request_json_empty(void) {
    sf_request_json json = {0};
    for (int i = 0; i < SF_MOST_TERMS; i++) json.step_sizes[i] = json.step_counts[i] = SF_ABSENT;
    return json;
}

bool sf_request_json_read(sf_request_json *json, const sf_http_model *model, const char *text,
                          int64_t length, sf_error *error) {
    return sf_json_walk(text, length, visit_request, &(parser){json, model, {BODY}}, error);
}

void sf_request_json_free(sf_request_json *json) {
    free(json->id);
    free(json->inputs.items);
    free(json->outputs.items);
}

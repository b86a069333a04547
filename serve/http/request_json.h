// What an inference request's JSON says. Its tensors' names are looked up in the model, and nothing
// else is checked against it.
#ifndef SF_SERVE_HTTP_REQUEST_JSON_H
#define SF_SERVE_HTTP_REQUEST_JSON_H

#include "serve/http/request.h"

// An entry of "inputs" or "outputs".
typedef struct sf_listed_tensor {
    int32_t index; // in the model
    char datatype[16];
    bool has_shape;
    sf_http_shape shape;
    sf_input_span data;
    int64_t binary_size;        // or SF_ABSENT
    bool says_encoding, binary; // of an output
} sf_listed_tensor;

// In the request's order. None is there twice.
typedef struct sf_listed_tensors {
    sf_listed_tensor *items;
    size_t count, capacity;
} sf_listed_tensors;

typedef struct sf_request_json {
    char *id;           // or NULL
    int64_t timeout_us; // or 0
    bool binary_outputs;
    sf_listed_tensors inputs, outputs;
    int64_t step_sizes[SF_MOST_TERMS], step_counts[SF_MOST_TERMS]; // SF_ABSENT for the typical
} sf_request_json;

// That of "{}".
sf_request_json sf_request_json_empty(void);

// Adds to `json`, which starts empty. Free it after a failure too.
bool sf_request_json_read(sf_request_json *json, const sf_http_model *model, const char *text,
                          int64_t length, sf_error *error);

void sf_request_json_free(sf_request_json *json);

#endif

// Reads an inference request: its JSON, and the binary tensors that may follow it. A request is
// first checked against its model, so that its rows are known before it takes any buffers.
#ifndef SF_SERVE_HTTP_REQUEST_H
#define SF_SERVE_HTTP_REQUEST_H

#include "serve/http/model.h"

typedef struct sf_http_body {
    const char *bytes;
    int64_t length;
    int64_t json_length; // as its header Inference-Header-Content-Length says, or SF_ABSENT
} sf_http_body;

// Where an input's elements are in the body.
typedef struct sf_input_span {
    int64_t start, length;
    bool given, binary;
} sf_input_span;

typedef struct sf_wanted_output {
    int32_t index;
    bool binary;
} sf_wanted_output;

typedef struct sf_infer_request {
    const sf_http_model *model;
    sf_http_body body;
    char *id; // or NULL
    int32_t rows;
    int64_t timeout_ns;             // for its jobs to start, or SF_NEVER
    sf_phase phases[SF_MOST_TERMS]; // of each job, if the model has steps
    sf_input_span *inputs;          // in the model's order
    sf_wanted_output *outputs;      // in the request's order
    int32_t output_count;
} sf_infer_request;

// Checks all but the elements. The body outlives the request. Free it after a failure too.
bool sf_infer_request_parse(sf_infer_request *request, const sf_http_model *model,
                            sf_http_body body, sf_error *error);

// Stores all the rows of one of the model's inputs.
bool sf_infer_request_read_input(const sf_infer_request *request, int32_t input, void *rows,
                                 sf_error *error);

void sf_infer_request_free(sf_infer_request *request);

#endif

// A model's inputs and outputs, as the protocol shows them.
//
// A model has rows if it takes batches, or if all of a job's tensors start with a dimension of 1.
// Each of its tensors then has a first dimension that counts a request's rows, and each row is a
// job. A request to any other model is one job, with exactly the model's shapes.
#ifndef SF_SERVE_HTTP_MODEL_H
#define SF_SERVE_HTTP_MODEL_H

#include "serve/http/datatypes.h"
#include "serve/tensors.h"

enum { SF_HTTP_MOST_RANK = 2 * SF_MOST_DIMENSIONS, SF_ANY_ROWS = -1 };

typedef struct sf_http_shape {
    int32_t rank;
    int64_t sizes[SF_HTTP_MOST_RANK];
} sf_http_shape;

typedef struct sf_http_tensor {
    const char *name;
    const sf_datatype *type;
    sf_http_shape shape; // it starts with SF_ANY_ROWS in a model that has rows
    int64_t bytes;       // of one job
} sf_http_tensor;

typedef struct sf_http_model {
    const sf_model *source;
    int64_t most_rows; // of a request, or 0 if it has no rows; Triton's max_batch_size
    sf_http_tensor *inputs, *outputs; // in one array
    int32_t input_count, output_count;
} sf_http_model;

// What the jobs of all requests share. No request may need more than all of it.
typedef struct sf_http_room {
    int64_t jobs, buffer_bytes;
} sf_http_room;

// `source` and `signature` outlive it. Free its `inputs`, after a failure too.
bool sf_http_model_make(sf_http_model *model, const sf_model *source, const sf_signature *signature,
                        sf_http_room room, sf_error *error);

// The memory that so many rows take. Each tensor starts at a multiple of 256, as on a GPU.
int64_t sf_http_tensor_room(const sf_http_tensor *tensor, int64_t rows);
int64_t sf_http_model_room(const sf_http_model *model, int64_t rows);

static inline sf_http_shape sf_shape_with_rows(const sf_http_tensor *tensor, int64_t rows) {
    sf_http_shape shape = tensor->shape;
    if (shape.sizes[0] == SF_ANY_ROWS) shape.sizes[0] = rows;
    return shape;
}

#endif

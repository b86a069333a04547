#include "serve/http/model.h"

#include "base/array.h"
#include "base/units.h"
#include "client/protocol.h"

#include <stdlib.h>

enum { MOST_ROWS = 1024 };

// One of a type that the protocol lacks, such as complex64, is shown as its bytes.
static sf_tensor in_protocol(sf_tensor tensor) {
    if (sf_datatype_of_torch(tensor.type)) return tensor;
    return (sf_tensor){tensor.name, "uint8", 1, {(int64_t)tensor.bytes}, tensor.bytes};
}

// A job's own first dimension of 1 is the one that counts rows. Any other shape gets one more,
// and so does [1], since Triton's clients need a dimension beside the rows.
static sf_http_tensor show(sf_tensor tensor, bool has_rows) {
    sf_http_tensor shown = {tensor.name, sf_datatype_of_torch(tensor.type),
                            .bytes = (int64_t)tensor.bytes};
    if (has_rows) shown.shape.sizes[shown.shape.rank++] = SF_ANY_ROWS;
    for (int32_t i = has_rows && tensor.rank > 1 && tensor.shape[0] == 1; i < tensor.rank; i++)
        shown.shape.sizes[shown.shape.rank++] = tensor.shape[i];
    return shown;
}

static bool all_start_with_1(const sf_tensors *tensors) {
    for (size_t i = 0; i < tensors->count; i++)
        if (in_protocol(tensors->items[i]).shape[0] != 1) return false;
    return true;
}

bool sf_http_model_make(sf_http_model *model, const sf_model *source, const sf_signature *signature,
                        sf_http_room room, sf_error *error) {
    size_t inputs = signature->inputs.count, outputs = signature->outputs.count;
    sf_http_tensor *tensors = calloc(inputs + outputs + 1, sizeof *tensors);
    if (!tensors) return sf_no_memory(error);
    bool has_rows = source->max_batch > 1 || (inputs > 0 && all_start_with_1(&signature->inputs) &&
                                              all_start_with_1(&signature->outputs));
    for (size_t i = 0; i < inputs; i++)
        tensors[i] = show(in_protocol(signature->inputs.items[i]), has_rows);
    for (size_t i = 0; i < outputs; i++)
        tensors[inputs + i] = show(in_protocol(signature->outputs.items[i]), has_rows);
    *model =
        (sf_http_model){source, 0, tensors, tensors + inputs, (int32_t)inputs, (int32_t)outputs};

    int64_t rows = sf_min(sf_max(MOST_ROWS, source->max_batch), room.jobs);
    while (rows > 0 && sf_http_model_room(model, rows) > room.buffer_bytes) rows--;
    if (has_rows) model->most_rows = rows;
    return rows > 0 ||
           sf_bad_input(
               error, "model \"%.200s\": one job's buffers take %s; raise --client-memory from %s",
               source->name, sf_rough_bytes((double)sf_http_model_room(model, 1)).text,
               sf_rough_bytes((double)room.buffer_bytes).text);
}

int64_t sf_http_tensor_room(const sf_http_tensor *tensor, int64_t rows) {
    return (int64_t)sf_buffer_room((uint64_t)(rows * tensor->bytes));
}

int64_t sf_http_model_room(const sf_http_model *model, int64_t rows) {
    int64_t bytes = 0;
    for (int32_t i = 0; i < model->input_count + model->output_count; i++)
        bytes += sf_http_tensor_room(&model->inputs[i], rows);
    return bytes;
}

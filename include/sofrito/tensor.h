// What one of a job's buffers holds. This struct never changes.
#ifndef SOFRITO_TENSOR_H
#define SOFRITO_TENSOR_H

#include <stddef.h>
#include <stdint.h>

#define SF_MOST_DIMENSIONS 8

typedef struct sf_tensor {
    const char *name;
    const char *type; // PyTorch's name for it, such as float16 or int64
    int32_t rank;
    // In the order of memory, so the last dimension's elements are adjacent. Any dimensions past
    // the limit are merged with the last.
    int64_t shape[SF_MOST_DIMENSIONS];
    size_t bytes;
} sf_tensor;

#endif

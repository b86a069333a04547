#include "serve/tensors.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_BYTES (UINT64_C(1) << 40)

// PyTorch's names.
static const struct {
    const char *name, *alias;
    size_t bytes;
} types[] = {
    {"float32", "float", 4},    {"float16", "half", 2},   {"bfloat16", NULL, 2},
    {"float64", "double", 8},   {"int8", NULL, 1},        {"uint8", NULL, 1},
    {"bool", NULL, 1},          {"int16", "short", 2},    {"uint16", NULL, 2},
    {"int32", "int", 4},        {"uint32", NULL, 4},      {"int64", "long", 8},
    {"uint64", NULL, 8},        {"complex64", NULL, 8},   {"complex128", NULL, 16},
    {"float8_e4m3fn", NULL, 1}, {"float8_e5m2", NULL, 1},
};

static bool skip(char **text, const char *word) {
    size_t length = strlen(word);
    bool found = strncasecmp(*text, word, length) == 0;
    if (found) *text += length;
    *text += strspn(*text, " \t");
    return found;
}

static bool parse_type(const char *text, sf_tensor *tensor) {
    for (size_t i = 0; i < SF_COUNT(types); i++) {
        if (*text && strcasecmp(text, types[i].name) != 0 &&
            !(types[i].alias && strcasecmp(text, types[i].alias) == 0))
            continue;
        tensor->type = types[i].name;
        return (tensor->bytes *= types[i].bytes) <= MOST_BYTES;
    }
    return false;
}

static bool parse_shape_and_type(char *text, sf_tensor *tensor) {
    tensor->bytes = 1;
    do {
        if (!isdigit((unsigned char)*text)) return false;
        uint64_t size = strtoull(text, &text, 10);
        if (size > MOST_BYTES || __builtin_mul_overflow(tensor->bytes, size, &tensor->bytes) ||
            tensor->bytes > MOST_BYTES)
            return false;
        if (tensor->rank < SF_MOST_DIMENSIONS) tensor->shape[tensor->rank++] = 1;
        int64_t *last = &tensor->shape[tensor->rank - 1];
        if (__builtin_mul_overflow(*last, size, last)) return false;
        skip(&text, "");
    } while (skip(&text, "x") || skip(&text, "×"));
    skip(&text, "torch.");
    return parse_type(text, tensor);
}

// The tensors' names point into `text`, and are NULL where it gives none.
static bool parse(char *text, sf_tensors *tensors, sf_error *error) {
    while (text) {
        char *shape = strsep(&text, ","), *name = strchr(shape, ':') ? strsep(&shape, ":") : NULL;
        sf_tensor tensor = {name ? sf_trim(name) : NULL};
        shape = sf_trim(shape);
        if (!parse_shape_and_type(shape, &tensor))
            return sf_bad_input(error,
                                "\"%.200s\" is not a shape and a type within 1 TB, such as "
                                "1x3x224x224 float16",
                                shape);
        if (!SF_RESERVE(tensors->items, tensors->capacity, tensors->count + 1))
            return sf_no_memory(error);
        tensors->items[tensors->count++] = tensor;
    }
    return true;
}

// One of the two halves of a signature.
typedef struct side {
    const sf_model *model;
    const sf_runtime *runtime;
    const char *key, *text;
    bool is_output;
} side;

// The backend copies by the sizes of whichever profile a job starts or ends with, so a buffer is as
// large as the largest of them. False if no profile has that many.
static bool find_captured(const side *own, size_t index, sf_tensor *largest) {
    bool found = false;
    for (int32_t profile = 0; profile < own->model->profile_count; profile++) {
        const sf_gpu_capture *capture = sf_runtime_capture(own->runtime, own->model, profile);
        const sf_gpu_replica *replica = capture->replicas;
        if (index >= (size_t)(own->is_output ? replica->output_count : replica->input_count))
            continue;
        size_t bytes = (size_t)(own->is_output ? replica->outputs : replica->inputs)[index].bytes;
        if (found && bytes <= largest->bytes) continue;
        const sf_tensor *described = own->is_output ? capture->outputs : capture->inputs;
        *largest = described ? described[index] : (sf_tensor){.bytes = bytes};
        found = true;
    }
    return found;
}

static bool add(sf_tensors *tensors, const char *key, sf_tensor tensor, sf_error *error) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s%zu", key, tensors->count);
    const char *name = tensor.name && *tensor.name ? tensor.name : numbered;
    for (size_t i = 0; i < tensors->count; i++)
        if (strcmp(tensors->items[i].name, name) == 0)
            return sf_bad_input(error, "two tensors are named \"%.200s\"; rename one", name);
    if (!SF_RESERVE(tensors->items, tensors->capacity, tensors->count + 1) ||
        !(tensor.name = strdup(name)))
        return sf_no_memory(error);
    tensors->items[tensors->count++] = tensor;
    return true;
}

static bool add_captured(const side *own, const sf_tensors *written, sf_tensors *tensors,
                         const sf_warnings *warnings, sf_error *error) {
    bool agree = true;
    for (sf_tensor tensor; find_captured(own, tensors->count, &tensor);) {
        const sf_tensor *as_written =
            tensors->count < written->count ? &written->items[tensors->count] : NULL;
        bool fits = as_written && as_written->bytes == tensor.bytes;
        agree &= fits && (!tensor.type || strcmp(tensor.type, as_written->type) == 0);
        if (!tensor.type)
            tensor = fits ? *as_written
                          : (sf_tensor){NULL, "uint8", 1, {(int64_t)tensor.bytes}, tensor.bytes};
        if (as_written && as_written->name) tensor.name = as_written->name;
        if (!add(tensors, own->key, tensor, error)) return false;
    }
    if (own->text && !(agree && tensors->count == written->count))
        sf_warn(warnings,
                "model \"%.200s\": `%s` does not describe the real model's tensors, so clients get "
                "those instead",
                own->model->name, own->key);
    return true;
}

static bool describe(const side *own, sf_tensors *tensors, const sf_warnings *warnings,
                     sf_error *error) {
    char *text = own->text ? strdup(own->text) : NULL;
    sf_tensors written = {0};
    bool ok = (text || !own->text || sf_no_memory(error)) && parse(text, &written, error);
    if (own->model->supplied) {
        // A real model needs no key, so one that cannot be read only gets the warning.
        ok = add_captured(own, &written, tensors, warnings, error);
    } else {
        for (size_t i = 0; ok && i < written.count; i++)
            ok = add(tensors, own->key, written.items[i], error);
    }
    free(written.items);
    free(text);
    return ok || sf_fail_at(error, "model \"%.200s\": %s", own->model->name, own->key);
}

bool sf_signature_of(const sf_model *model, const sf_runtime *runtime, sf_signature *signature,
                     const sf_warnings *warnings, sf_error *error) {
    *signature = (sf_signature){0};
    return describe(&(side){model, runtime, "input", model->input, false}, &signature->inputs,
                    warnings, error) &&
           describe(&(side){model, runtime, "output", model->output, true}, &signature->outputs,
                    warnings, error);
}

static void free_tensors(sf_tensors *tensors) {
    for (size_t i = 0; i < tensors->count; i++) free((char *)tensors->items[i].name);
    free(tensors->items);
}

void sf_signature_free(sf_signature *signature) {
    free_tensors(&signature->inputs);
    free_tensors(&signature->outputs);
}

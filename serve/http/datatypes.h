// The protocol's types of tensor elements, and their values as JSON. JSON has no word for NaN or
// infinity, so they are `null` and `2e308`.
#ifndef SF_SERVE_HTTP_DATATYPES_H
#define SF_SERVE_HTTP_DATATYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum sf_element_kind {
    SF_ELEMENT_BOOL,
    SF_ELEMENT_UNSIGNED,
    SF_ELEMENT_SIGNED,
    SF_ELEMENT_FLOAT,
} sf_element_kind;

typedef struct sf_datatype {
    const char *name;       // "FP32"
    const char *torch_name; // "float32"
    sf_element_kind kind;
    int bytes;
    int fraction_bits, digits; // of a float; so many decimal digits tell all its values apart
} sf_datatype;

// NULL if the protocol has no such type.
const sf_datatype *sf_datatype_of_torch(const char *torch_name);

// Stores a JSON number, `true`, `false` or `null`. False if the type has no such value.
bool sf_element_parse(const sf_datatype *type, const char *text, size_t length, void *element);

// Writes the elements with commas between them. They read back bit for bit, but for NaNs.
void sf_elements_print(FILE *out, const sf_datatype *type, const void *elements, int64_t count);

#endif

#include "serve/http/datatypes.h"

#include "base/array.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the protocol is little-endian");

enum { LONGEST_NUMBER = 400 }; // the largest double, written out in full, has 309 digits

static const sf_datatype datatypes[] = {
    {"BOOL", "bool", SF_ELEMENT_BOOL, 1},
    {"UINT8", "uint8", SF_ELEMENT_UNSIGNED, 1},
    {"UINT16", "uint16", SF_ELEMENT_UNSIGNED, 2},
    {"UINT32", "uint32", SF_ELEMENT_UNSIGNED, 4},
    {"UINT64", "uint64", SF_ELEMENT_UNSIGNED, 8},
    {"INT8", "int8", SF_ELEMENT_SIGNED, 1},
    {"INT16", "int16", SF_ELEMENT_SIGNED, 2},
    {"INT32", "int32", SF_ELEMENT_SIGNED, 4},
    {"INT64", "int64", SF_ELEMENT_SIGNED, 8},
    {"BF16", "bfloat16", SF_ELEMENT_FLOAT, 2, 7, 4},
    {"FP16", "float16", SF_ELEMENT_FLOAT, 2, 10, 5},
    {"FP32", "float32", SF_ELEMENT_FLOAT, 4, 23, 9},
    {"FP64", "float64", SF_ELEMENT_FLOAT, 8, 52, 17},
};

const sf_datatype *sf_datatype_of_torch(const char *torch_name) {
    for (size_t i = 0; i < SF_COUNT(datatypes); i++)
        if (strcmp(datatypes[i].torch_name, torch_name) == 0) return &datatypes[i];
    return NULL;
}

static uint64_t sign_bit(const sf_datatype *type) {
    return UINT64_C(1) << (8 * type->bytes - 1);
}

// C has no 16-bit floats, so floats of every width are converted by their fields.

static uint64_t infinity_bits(const sf_datatype *type) {
    return sign_bit(type) - (UINT64_C(1) << type->fraction_bits);
}

static int least_exponent(const sf_datatype *type) {
    return 1 - (int)(infinity_bits(type) >> type->fraction_bits) / 2;
}

// Rounds to the nearest, and ties to even. False if the value is too large for the type.
static bool encode_float(const sf_datatype *type, double value, uint64_t *bits) {
    *bits = infinity_bits(type);
    if (isfinite(value)) {
        int least = least_exponent(type);
        int exponent = value == 0 ? least : (int)sf_max(ilogb(value), least);
        // The leading 1 of a normal number carries into the exponent's field.
        *bits = ((uint64_t)(exponent - least) << type->fraction_bits) +
                (uint64_t)rint(ldexp(fabs(value), type->fraction_bits - exponent));
        if (*bits >= infinity_bits(type)) return false;
    }
    if (signbit(value)) *bits |= sign_bit(type);
    return true;
}

// For a finite value without its sign.
static double decode_float(const sf_datatype *type, uint64_t bits) {
    int steps = (int)sf_max((int64_t)(bits >> type->fraction_bits) - 1, 0);
    return ldexp((double)(bits - ((uint64_t)steps << type->fraction_bits)),
                 least_exponent(type) + steps - type->fraction_bits);
}

static bool parse_float(const sf_datatype *type, const char *text, uint64_t *bits) {
    if (strcmp(text, "null") == 0) {
        *bits = infinity_bits(type) | UINT64_C(1) << (type->fraction_bits - 1);
        return true;
    }
    char *end;
    double value = strtod(text, &end);
    return !*end && encode_float(type, value, bits);
}

// Some writers give a whole number as 3.0.
static bool parse_integer(const sf_datatype *type, const char *text, uint64_t *bits) {
    bool negative = *text == '-';
    char *end;
    errno = 0;
    uint64_t size = strtoull(text + negative, &end, 10);
    if (*end == '.') end += 1 + strspn(end + 1, "0");
    uint64_t most = type->kind == SF_ELEMENT_SIGNED ? sign_bit(type) - !negative
                    : negative                      ? 0
                                                    : 2 * sign_bit(type) - 1;
    *bits = negative ? -size : size;
    return errno == 0 && !*end && size <= most;
}

static bool parse_bool(const char *text, uint64_t *bits) {
    *bits = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *bits || strcmp(text, "false") == 0 || strcmp(text, "0") == 0;
}

bool sf_element_parse(const sf_datatype *type, const char *text, size_t length, void *element) {
    char copy[LONGEST_NUMBER + 1];
    if (length > LONGEST_NUMBER) return false;
    memcpy(copy, text, length);
    copy[length] = '\0';
    uint64_t bits = 0;
    bool ok = type->kind == SF_ELEMENT_FLOAT  ? parse_float(type, copy, &bits)
              : type->kind == SF_ELEMENT_BOOL ? parse_bool(copy, &bits)
                                              : parse_integer(type, copy, &bits);
    memcpy(element, &bits, (size_t)type->bytes);
    return ok;
}

static void print_float(FILE *out, const sf_datatype *type, uint64_t bits) {
    uint64_t size = bits & ~sign_bit(type);
    if (size > infinity_bits(type)) {
        fputs("null", out);
        return;
    }
    if (size != bits) fputc('-', out);
    if (size == infinity_bits(type))
        fputs("2e308", out); // RapidJSON, which Triton's client uses, refuses a larger exponent
    else if (size == 0)
        fputs("0.0", out); // a reader would take -0 for an integer, and lose its sign
    else
        fprintf(out, "%.*g", type->digits, decode_float(type, size));
}

void sf_elements_print(FILE *out, const sf_datatype *type, const void *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)elements + i * type->bytes, (size_t)type->bytes);
        if (i > 0) fputc(',', out);
        switch (type->kind) {
        case SF_ELEMENT_BOOL: fputs(bits ? "true" : "false", out); break;
        case SF_ELEMENT_UNSIGNED: fprintf(out, "%" PRIu64, bits); break;
        case SF_ELEMENT_SIGNED:
            fprintf(out, "%" PRId64, (int64_t)((bits ^ sign_bit(type)) - sign_bit(type)));
            break;
        case SF_ELEMENT_FLOAT: print_float(out, type, bits); break;
        }
    }
}

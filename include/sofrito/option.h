// One row of an option table. A table drives parsing, defaults and help, and ends with {0}.
#ifndef SOFRITO_OPTION_H
#define SOFRITO_OPTION_H

#include <stddef.h>
#include <stdint.h>

// A limit of `all`.
#define SF_ALL INT64_MAX
// A limit of `auto`, which an option takes only if that is its default.
#define SF_AUTO (-1)
// A time that never comes.
#define SF_NEVER INT64_MAX

// Each type names the C type of the field that it fills.
typedef enum sf_option_type {
    SF_OPTION_INTEGER,  // int64_t
    SF_OPTION_REAL,     // double; `inf` is allowed if `max` is INFINITY
    SF_OPTION_DURATION, // int64_t nanoseconds, written with a unit: 150us
    SF_OPTION_BYTES,    // int64_t, written bare or with a unit: 48KiB
    SF_OPTION_LIMIT,    // int64_t; `all` is SF_ALL
    SF_OPTION_FLAG,     // bool: yes or no
    SF_OPTION_CHOICE,   // int: the index into `choices`
    SF_OPTION_TEXT,     // char *, owned by the table's user
} sf_option_type;

typedef struct sf_option {
    const char *name;
    sf_option_type type;
    size_t offset;       // of the field
    const char *initial; // the default as a user would type it; NULL leaves the field alone
    const char *help;
    double min, max;            // inclusive bounds on a number; none if both are 0
    const char *const *choices; // ends with NULL
} sf_option;

// clang-format off
#define SF_HOLDS_INTEGER(field)                                                             \
    (sizeof(field) == sizeof(int64_t) &&                                                    \
     _Generic((field), long: 1, long long: 1, unsigned long: 1, unsigned long long: 1, default: 0))
#define SF_HOLDS_DURATION SF_HOLDS_INTEGER
#define SF_HOLDS_BYTES SF_HOLDS_INTEGER
#define SF_HOLDS_LIMIT SF_HOLDS_INTEGER
#define SF_HOLDS_REAL(field) _Generic((field), double: 1, default: 0)
#define SF_HOLDS_FLAG(field) _Generic((field), _Bool: 1, default: 0)
#define SF_HOLDS_CHOICE(field) _Generic((field), int: 1, unsigned: 1, default: 0)
#define SF_HOLDS_TEXT(field) _Generic((field), char *: 1, const char *: 1, default: 0)

// The offset of a field. It does not compile unless `holds` accepts the field's type.
#define SF_FIELD_OFFSET(owner, field, holds)                                                \
    (offsetof(owner, field) + 0 * sizeof(struct {                                           \
        _Static_assert(holds(((owner *)0)->field),                                          \
                       "the field " #field " has the wrong type for its option: REAL needs " \
                       "double, FLAG bool, CHOICE int, TEXT char *, and the others int64_t"); \
        char unused;                                                                        \
    }))
// clang-format on

// The row for `field` of the struct `owner`. More members may follow: .min = 1, .max = 64
#define SF_OPTION(owner, field, name_, type_, initial_, ...)                              \
    {                                                                                     \
        .name = (name_), .type = SF_OPTION_##type_,                                       \
        .offset = SF_FIELD_OFFSET(owner, field, SF_HOLDS_##type_), .initial = (initial_), \
        .help = __VA_ARGS__                                                               \
    }

#endif

// Numbers and units, as text. Parsers take the whole string, and their errors quote it.
#ifndef SF_BASE_UNITS_H
#define SF_BASE_UNITS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define SF_US INT64_C(1000)
#define SF_MS INT64_C(1000000)
#define SF_SECOND INT64_C(1000000000)

// Reads `length` bytes such as "-12.5e3", times ten to the `scale`, rounded to the nearest integer.
// Every digit counts, where a double would lose some. False if it is no number, or overflows.
bool sf_parse_scaled(const char *text, size_t length, int scale, int64_t *value);

// A whole number; 1e6 is one.
bool sf_parse_integer(const char *text, int64_t *value, sf_error *error);

// A number, or `inf`.
bool sf_parse_real(const char *text, double *value, sf_error *error);

// A number with ns, us, µs, ms, s, min, h or d. Only 0 needs no unit.
bool sf_parse_duration(const char *text, int64_t *ns, sf_error *error);

// FROM..UNTIL, as durations. An end that is left out keeps the value that it has.
bool sf_parse_window(const char *text, int64_t *from_ns, int64_t *until_ns, sf_error *error);

// A number, bare or with B, kB, MB, GB, KiB, MiB or GiB.
bool sf_parse_bytes(const char *text, int64_t *bytes, sf_error *error);

// Returned by value, so that a call can be an argument: sf_duration_text(ns).text
typedef struct sf_short_text {
    char text[40];
} sf_short_text;

// Exact, and read back by the parsers: "150us", "0.1".
sf_short_text sf_duration_text(int64_t ns);
sf_short_text sf_real_text(double value);

// Three digits, for people: "1.25 ms", "3.4 GB".
sf_short_text sf_rough_duration(int64_t ns);
sf_short_text sf_rough_bytes(double bytes);

// The monotonic clock.
int64_t sf_clock_ns(void);

static inline struct timespec sf_timespec_of(int64_t ns) {
    return (struct timespec){ns / SF_SECOND, ns % SF_SECOND};
}

#endif

// Compiles a policy's C file with $CC, or cc, into a cache under $XDG_CACHE_HOME, or ~/.cache.
#ifndef SF_POLICIES_LOAD_COMPILE_H
#define SF_POLICIES_LOAD_COMPILE_H

#include "base/error.h"

#include <stdint.h>

typedef struct sf_compiled {
    char *path;           // of the shared object
    bool temporary;       // there was no cache to keep it in
    uint64_t source_hash; // of the file, and of those that it includes in quotes
} sf_compiled;

// The error holds what the compiler said. Any number of processes may compile one file at once.
bool sf_compile_policy(const char *source, sf_compiled *compiled, sf_error *error);

void sf_compiled_free(sf_compiled *compiled);

#endif

// Strings. Functions that return `char *` allocate it, and return NULL if memory runs out.
#ifndef SF_BASE_TEXT_H
#define SF_BASE_TEXT_H

#include "base/error.h"

#include <stddef.h>

char *sf_format(const char *format, ...) SF_PRINTF(1, 2);

// Cuts the white space off the end of `text`, and returns where the rest starts. Allocates nothing.
char *sf_trim(char *text);

bool sf_ends_with(const char *text, const char *suffix);

// `path` as the file `beside` means it: relative to that file's folder, unless it is absolute.
char *sf_path_beside(const char *beside, const char *path);

// A SPEC from its file's name on: `./best.c:slots=2` gives `best.c:slots=2`.
const char *sf_skip_folder(const char *spec);

// Finds the nearest of some words to one that is mistyped. Start from {.typed = word}.
typedef struct sf_suggestion {
    const char *typed;
    size_t distance;
    char text[160]; // `; did you mean "sigma"?`, or empty while no word is near
} sf_suggestion;

void sf_suggest(sf_suggestion *suggestion, const char *word);

#endif

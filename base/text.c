#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_SUGGESTION = 100 };

char *sf_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

char *sf_trim(char *text) {
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1])) text[--length] = '\0';
    while (isspace((unsigned char)*text)) text++;
    return text;
}

bool sf_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *sf_skip_folder(const char *spec) {
    const char *slash = memrchr(spec, '/', strcspn(spec, ":"));
    return slash ? slash + 1 : spec;
}

char *sf_path_beside(const char *beside, const char *path) {
    const char *slash = strrchr(beside, '/');
    if (path[0] == '/' || !slash) return strdup(path);
    return sf_format("%.*s/%s", (int)(slash - beside), beside, path);
}

// Levenshtein's distance, blind to letter case.
static size_t edit_distance(const char *a, const char *b, size_t b_length) {
    size_t row[LONGEST_SUGGESTION + 1];
    for (size_t j = 0; j <= b_length; j++) row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t best =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            if (row[j] + 1 < best) best = row[j] + 1;
            if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
            row[j] = best;
        }
    }
    return row[b_length];
}

void sf_suggest(sf_suggestion *suggestion, const char *word) {
    size_t length = strlen(word);
    if (length > LONGEST_SUGGESTION) return;
    size_t distance = edit_distance(suggestion->typed, word, length);
    if (distance > (length + 1) / 2) return;
    if (suggestion->text[0] && distance >= suggestion->distance) return;
    suggestion->distance = distance;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean \"%s\"?", word);
}

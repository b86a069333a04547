// How Sofrito's library reports errors and warnings. It never prints them, and never exits.
#ifndef SOFRITO_ERROR_H
#define SOFRITO_ERROR_H

typedef enum sf_error_kind {
    SF_ERROR_NONE,
    SF_ERROR_INPUT,       // bad usage or a bad file: exit status 2
    SF_ERROR_SYSTEM,      // anything else: exit status 1
    SF_ERROR_INTERRUPTED, // the user asked to stop: exit status 1
} sf_error_kind;

// A message gives the place, the cause and the way out, with no final newline or full stop.
typedef struct sf_error {
    sf_error_kind kind;
    char message[4096];
} sf_error;

// Where warnings go. A NULL sf_warnings discards them.
typedef struct sf_warnings {
    void (*emit)(void *context, const char *message);
    void *context;
} sf_warnings;

#endif

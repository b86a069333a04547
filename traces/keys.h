// The keys that say how to read a trace, and their values.
#ifndef SF_TRACES_KEYS_H
#define SF_TRACES_KEYS_H

#include "base/settings.h"

#include <sofrito/option.h>

// The names and help of the keys that choose one job out of a GPU trace, and of those that say how
// to read an arrival trace. They are workload keys and flags of `import` and `inspect` alike.
extern const sf_option sf_profile_keys[];
extern const sf_option sf_arrival_trace_keys[];

// What `iteration` holds besides a number.
enum { SF_ITERATION_UNSET = 0, SF_ITERATION_TYPICAL = -1, SF_ITERATION_ALL = -2 };

typedef struct sf_window {
    int64_t from_ns, until_ns; // until, but not including
} sf_window;

// A number that was not given is -1, and a text NULL.
typedef struct sf_keys {
    int64_t profiler_step, gpu, process;
    char *annotation, *iteration_text, *profile_window, *streams;
    char *profile_model, *profile_name;
    int64_t profile_batch; // 0 if it was not given
    const char *model;

    char *time_column, *time_unit, *model_column, *arrival_window;

    int64_t iteration;
    sf_window window; // whichever was given
    int time_scale;   // one `time_unit` is ten to this many nanoseconds
} sf_keys;

// `settings` may be NULL, and outlives the keys. Free the keys even if this fails.
bool sf_keys_parse(const sf_settings *settings, sf_keys *keys, sf_error *error);

bool sf_keys_take_stream(const sf_keys *keys, int64_t stream);

// Steps through the keys' `streams`, which may be NULL. Returns false after the last.
bool sf_next_stream(const char **list, int64_t *stream);

void sf_keys_free(sf_keys *keys);

#endif

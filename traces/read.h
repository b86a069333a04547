// Reads profiles and arrival traces. The format is told from the content; gzip is transparent.
#ifndef SF_TRACES_READ_H
#define SF_TRACES_READ_H

#include "traces/arrival_trace.h"
#include "traces/readers/run_database.h"

// Reads one job's stages, at least one. `keys` holds values for sf_profile_keys, or is NULL.
bool sf_profile_read(const char *path, const sf_settings *keys, sf_profile *profile,
                     const sf_warnings *warnings, sf_error *error);

// The same, for one of many files: a trace that is taken whole is added to `wholes` in place of a
// warning of its own. With `read_recorded` the file may be a run database, and `keys` may hold
// `model`, the name to look for there if no key gives another.
bool sf_profile_read_among(const char *path, const sf_settings *keys, sf_profile *profile,
                           sf_recorded_reader *read_recorded, sf_whole_traces *wholes,
                           const sf_warnings *warnings, sf_error *error);

// Warns once of them all, if there are any, and starts again from none.
void sf_whole_traces_report(sf_whole_traces *wholes, const sf_warnings *warnings);

// `keys` holds values for sf_arrival_trace_keys, or is NULL. It also reads the whole numbers, or
// the lists (see SF_LIST), in `columns`, which ends with NULL or is NULL.
bool sf_arrival_trace_read(const char *path, const sf_settings *keys, const char *const *columns,
                           sf_arrival_trace *trace, const sf_warnings *warnings, sf_error *error);

#endif

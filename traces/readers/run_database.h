// A run database as a trace. This folder only recognises one; its caller supplies the reading.
#ifndef SF_TRACES_READERS_RUN_DATABASE_H
#define SF_TRACES_READERS_RUN_DATABASE_H

#include "traces/keys.h"
#include "traces/profile.h"

bool sf_is_run_database_at(const char *path);

// Reads the profile that the keys choose.
typedef bool sf_recorded_reader(const char *path, const sf_keys *keys, sf_profile *profile,
                                sf_error *error);

#endif

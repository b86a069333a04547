// A stored run's settings, by the keys that reports show.
#ifndef SF_ANALYSIS_RUN_KEYS_H
#define SF_ANALYSIS_RUN_KEYS_H

#include "base/units.h"
#include "database/runs.h"

// The key that stands for an input's hash is its name with this ending: "policy.hash".
#define SF_HASH_ENDING ".hash"

// The value of a varied key, of an option, of execution, workload, device or gpu, or of INPUT.hash;
// else NULL.
const char *sf_run_setting(const sf_stored_run *run, const char *key);

// The value as people should read it: a computed one, such as a trace's rate, is rounded into
// `room`. NULL gives NULL.
const char *sf_brief_value(const char *value, sf_short_text *room);

bool sf_is_seed_key(const char *key);
bool sf_is_policy_key(const sf_stored_run *run, const char *key);

// "slots" and "policy.slots" are one key.
bool sf_is_same_key(const char *a, const char *b);

#endif

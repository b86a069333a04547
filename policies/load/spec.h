// A policy with its options settled, from a SPEC: NAME[:OPTION=VALUE,...]. The list may
// also hold keys of the workload, as MODEL.KEY=VALUE, which apply under this policy alone.
#ifndef SF_POLICIES_LOAD_SPEC_H
#define SF_POLICIES_LOAD_SPEC_H

#include "base/settings.h"

#include <sofrito/option.h>

typedef struct sf_spec sf_spec;

// The options that every policy takes. They come first among its own.
enum { SF_COMMON_OPTION_COUNT = 4 };
extern const sf_option sf_common_options[SF_COMMON_OPTION_COUNT];

// NAME is a built-in policy, or the path of a .c or .so file.
sf_spec *sf_spec_open(const char *text, sf_error *error);

// The policy's own name and its one-line summary.
const char *sf_spec_name(const sf_spec *spec);
const char *sf_spec_summary(const sf_spec *spec);

// The names and help of all its options, those that every policy takes first.
const sf_option *sf_spec_options(const sf_spec *spec);

// Overrides an option. An unknown one is an error.
bool sf_spec_set(sf_spec *spec, const char *option, const char *value, sf_error *error);

// Every option's effective value, in its canonical spelling.
const sf_settings *sf_spec_values(const sf_spec *spec);

// The MODEL.KEY pairs of its list, in order. Only a workload can check them.
const sf_settings *sf_spec_model_keys(const sf_spec *spec);

// Whether an option counts in a run's `pairing`. An option that Sofrito has gained since
// its first release counts only where it departs from its default, so that old runs still pair.
bool sf_spec_option_pairs(const sf_spec *spec, const char *name);

// False for a .c or .so file.
bool sf_spec_is_built_in(const sf_spec *spec);

// The handle that dlopen gave for such a file, or NULL.
void *sf_spec_library(const sf_spec *spec);

// The size of its slices, as workloads/grain.h gives it.
int64_t sf_spec_grain_ns(const sf_spec *spec);

// A hash of the policy's source, or of its shared object.
uint64_t sf_spec_source_hash(const sf_spec *spec);

void sf_spec_close(sf_spec *spec);

// The built-in policies' names in order; NULL past the last.
const char *sf_builtin_policy_name(size_t index);

#endif

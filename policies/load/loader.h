// Finds a policy: built in, in a shared object, or in a C file.
#ifndef SF_POLICIES_LOAD_LOADER_H
#define SF_POLICIES_LOAD_LOADER_H

#include "base/error.h"

#include <sofrito/policy.h>

typedef struct sf_loaded_policy {
    sf_policy policy; // in this version's layout, with what it inherits
    const char *inherited_defaults;
    uint64_t source_hash;
    void *library;
} sf_loaded_policy;

bool sf_policy_load(const char *name, sf_loaded_policy *loaded, sf_error *error);

void sf_policy_unload(sf_loaded_policy *loaded);

// The files of policies/, as the build lists them. The last has no policy.
typedef struct sf_builtin {
    const sf_policy *policy;
    uint64_t source_hash;
} sf_builtin;

extern const sf_builtin sf_builtins[];

#endif

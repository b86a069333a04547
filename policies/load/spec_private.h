// What the dispatcher needs of a spec.
#ifndef SF_POLICIES_LOAD_SPEC_PRIVATE_H
#define SF_POLICIES_LOAD_SPEC_PRIVATE_H

#include "policies/load/spec.h"

#include <sofrito/policy.h>

// The options that every policy takes.
typedef struct sf_dispatch_limits {
    int64_t grain_ns;
    bool grows; // a whole step may go as one slice
    int64_t slots, depth, gate;
} sf_dispatch_limits;

const sf_dispatch_limits *sf_spec_limits(const sf_spec *spec);

// Its hooks, with those that it inherits.
const sf_policy *sf_spec_policy(const sf_spec *spec);

// A fresh state with the options filled in, valid while the spec is. The caller frees it.
// NULL if the policy has none, or memory has run out.
void *sf_spec_new_state(const sf_spec *spec);

#endif

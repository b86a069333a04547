// Brings out what a policy takes from outside its run, for sf_check_policy.
#ifndef SF_TESTBED_CHECK_ENTROPY_H
#define SF_TESTBED_CHECK_ENTROPY_H

#include "policies/load/spec.h"

// The name of a function that the policy's file calls and that reads a clock, or NULL. Running the
// policy again would not show it, since time() stands still for a second.
const char *sf_policy_clock(const sf_spec *spec);

// For a forked process, which has its parent's addresses: closes `spec`, and opens `text` again at
// another address. From then on, malloc gives memory in another order, and filled with other bytes.
sf_spec *sf_policy_displace(sf_spec *spec, const char *text, int64_t seed, sf_error *error);

#endif

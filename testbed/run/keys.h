// Whose a KEY is: the machine's, the workload's, a policy's or a backend's.
#ifndef SF_TESTBED_RUN_KEYS_H
#define SF_TESTBED_RUN_KEYS_H

#include "policies/load/spec.h"

// The values of the keys `device` and `connections`.
typedef struct sf_machine {
    char *device;
    int64_t connections;
} sf_machine;

extern const sf_option sf_machine_keys[];

typedef enum sf_key_owner {
    SF_KEY_UNKNOWN,
    SF_KEY_MACHINE,
    SF_KEY_WORKLOAD, // MODEL.KEY too; only the workload can tell whether it has the model
    SF_KEY_POLICY,
    SF_KEY_SIM,
    SF_KEY_GPU,
} sf_key_owner;

typedef struct sf_key {
    sf_key_owner owner;
    const sf_option *option; // its name has no prefix; NULL if unknown, and for some of a model's
} sf_key;

// A bare name is the machine's or the workload's before it is the policy's.
sf_key sf_key_find(const char *key, const sf_spec *spec);

// Fills the error for a key that is unknown under each of these policies, and gives false.
bool sf_key_refuse(const char *key, sf_spec *const *specs, size_t spec_count, sf_error *error);

// Puts a key last, so that it wins over other spellings of itself.
bool sf_keys_put(sf_settings *keys, const char *key, const char *value, sf_error *error);

#endif

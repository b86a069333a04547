// The keys of the workload file.
#ifndef SF_WORKLOADS_KEYS_H
#define SF_WORKLOADS_KEYS_H

#include "base/error.h"

#include <sofrito/option.h>

#define SF_USER_PREFIX "user."
#define SF_PROFILE_PREFIX "profile."
#define SF_SIZES_PREFIX "sizes."

// A synthetic model: `kernels` copies of one kernel.
typedef struct sf_synthetic {
    int64_t kernels, blocks, threads, registers, shared_bytes, block_ns;
} sf_synthetic;

extern const sf_option sf_workload_keys[];     // fill an sf_workload
extern const sf_option sf_fleet_keys[];        // likewise
extern const sf_option sf_process_keys[];      // fill an sf_process
extern const sf_option sf_shaping_keys[];      // fill an sf_process that has a trace
extern const sf_option sf_own_seed_key[];      // fills a model's sf_process
extern const sf_option sf_estimate_key[];      // fills an int: whether estimates are exact
extern const sf_option sf_model_keys[];        // fill an sf_model
extern const sf_option sf_batch_keys[];        // fill an sf_model
extern const sf_option sf_token_keys[];        // fill an sf_token_model
extern const sf_option sf_token_source_keys[]; // fill nothing
extern const sf_option sf_synthetic_keys[];    // fill an sf_synthetic
extern const sf_option sf_partition_keys[];    // fill an int64_t: its SMs

// What follows the prefix, or NULL if the key lacks it or has nothing more.
const char *sf_after_prefix(const char *key, const char *prefix);

// Whether the key says how jobs arrive, in [workload] or in a model.
bool sf_is_arrival_key(const char *key);

// Fails unless the key belongs in the section of `model`, or in [workload] if that is NULL.
bool sf_check_key(const char *model, const char *key, sf_error *error);

bool sf_check_partition_key(const char *partition, const char *key, sf_error *error);

#endif

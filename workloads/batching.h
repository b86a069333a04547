// Which sizes a model's batches can have.
#ifndef SF_WORKLOADS_BATCHING_H
#define SF_WORKLOADS_BATCHING_H

#include "workloads/loader.h"

// Reads the batch keys. A model with a `max_batch` above 1 gets the sizes that it asks for, in
// `batch_sizes` and `profile_count`. Any other loses the keys that only batches use.
bool sf_batching_load(const sf_loader *loader, sf_section *section, sf_model *model);

// For a model whose profiles are files: its sizes become those that the files have.
bool sf_batching_fit(const sf_loader *loader, const sf_section *section, const sf_settings *sizes,
                     sf_model *model);

// The N of a key `profile.N`, else 0.
int32_t sf_profile_key_size(const char *key);

#endif

#include "policies/core/share.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool sf_share_add(sf_share *share, int64_t number, const sf_arrival *arrival, sf_error *error) {
    if (!SF_RESERVE(share->jobs, share->capacity, share->count + 1)) return sf_no_memory(error);
    size_t bytes = (size_t)arrival->phase_count * sizeof *arrival->phases;
    sf_phase *phases = bytes ? malloc(bytes) : NULL;
    if (bytes && !phases) return sf_no_memory(error);
    if (bytes) memcpy(phases, arrival->phases, bytes);
    sf_routed_job *job = &share->jobs[share->count++];
    *job = (sf_routed_job){number, *arrival};
    job->arrival.phases = phases;
    return true;
}

void sf_share_free(sf_share *share) {
    for (size_t i = 0; i < share->count; i++) free((void *)share->jobs[i].arrival.phases);
    free(share->jobs);
}

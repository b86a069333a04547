#include "traces/profile.h"

#include "base/array.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

bool sf_profile_add(sf_profile *profile, const sf_stage *stage, sf_error *error) {
    if (profile->stage_count == INT32_MAX) return sf_bad_input(error, "too many stages");
    if (!SF_RESERVE(profile->stages, profile->capacity, (size_t)profile->stage_count + 1))
        return sf_no_memory(error);
    char *name = strdup(stage->name ? stage->name : "");
    int64_t *trace = stage->block_trace_ns ? calloc((size_t)stage->blocks, sizeof *trace) : NULL;
    sf_confined_times *confined = stage->confined ? malloc(sizeof *confined) : NULL;
    if (!name || (stage->block_trace_ns && !trace) || (stage->confined && !confined)) {
        free(name);
        free(trace);
        free(confined);
        return sf_no_memory(error);
    }
    if (trace) memcpy(trace, stage->block_trace_ns, (size_t)stage->blocks * sizeof *trace);
    if (confined) *confined = *stage->confined;
    sf_stage *copy = &profile->stages[profile->stage_count++];
    *copy = *stage;
    copy->name = name;
    copy->block_trace_ns = trace;
    copy->confined = confined;
    return true;
}

// A sum, since their order means nothing.
static uint64_t hash_confined(const sf_confined_times *confined) {
    uint64_t sum = 0;
    for (const sf_confined_time *time = confined->items; time < confined->items + confined->count;
         time++) {
        uint64_t hash = sf_hash_integer(SF_HASH_START, 2 * (int64_t)time->sms + time->beside_copy);
        sum += sf_hash_integer(hash, time->duration_ns);
    }
    return sum;
}

uint64_t sf_profile_hash(const sf_profile *profile) {
    uint64_t hash = SF_HASH_START;
    for (int32_t i = 0; i < profile->stage_count; i++) {
        const sf_stage *stage = &profile->stages[i];
        const int64_t fields[] = {stage->kind,     stage->duration_ns, stage->blocks,
                                  stage->threads,  stage->registers,   stage->shared_bytes,
                                  stage->block_ns, stage->direction,   stage->bytes};
        for (size_t field = 0; field < SF_COUNT(fields); field++)
            hash = sf_hash_integer(hash, fields[field]);
        for (int64_t block = 0; stage->block_trace_ns && block < stage->blocks; block++)
            hash = sf_hash_integer(hash, stage->block_trace_ns[block]);
        if (stage->confined) hash = sf_hash_integer(hash, (int64_t)hash_confined(stage->confined));
    }
    return hash;
}

void sf_profile_free(sf_profile *profile) {
    for (int32_t i = 0; i < profile->stage_count; i++) {
        free((void *)profile->stages[i].name);
        free((void *)profile->stages[i].block_trace_ns);
        free((void *)profile->stages[i].confined);
    }
    free(profile->stages);
    free(profile->recorded_on);
    *profile = (sf_profile){0};
}

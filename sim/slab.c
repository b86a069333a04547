#include "sim/slab.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { ITEMS_PER_CHUNK = 16 };

bool sf_slab_grow(sf_slab *slab) {
    size_t stride = (size_t)sf_round_up((int64_t)slab->item_bytes, SF_SLAB_ALIGNMENT);
    size_t bytes = SF_SLAB_ALIGNMENT + ITEMS_PER_CHUNK * stride;
    sf_slab_link *chunk = aligned_alloc(SF_SLAB_ALIGNMENT, bytes);
    if (!chunk) return false;
    memset(chunk, 0, bytes); // vectors read past the lanes in use
    chunk->next = slab->chunks;
    slab->chunks = chunk;
    for (size_t i = 0; i < ITEMS_PER_CHUNK; i++)
        sf_slab_give(slab, (char *)chunk + SF_SLAB_ALIGNMENT + i * stride);
    return true;
}

void sf_slab_free(sf_slab *slab) {
    while (slab->chunks) {
        sf_slab_link *chunk = slab->chunks;
        slab->chunks = chunk->next;
        free(chunk);
    }
    slab->spare = NULL;
}

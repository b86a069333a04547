#include "gpu_backend/cuda/kept.h"

#include "base/array.h"
#include "gpu_backend/captured.h"

static sf_kept *items;
static size_t count, capacity;

sf_kept *sf_kept_find(CUgraph graph) {
    for (size_t i = 0; i < count; i++)
        if (items[i].graph == graph) return &items[i];
    return NULL;
}

void sf_gpu_keep(void *graph) {
    if (!sf_kept_find(graph) && SF_RESERVE(items, capacity, count + 1))
        items[count++] = (sf_kept){graph};
}

void sf_kept_free_slices(void) {
    for (size_t i = 0; i < count; i++) sf_sliced_graph_free(&items[i].sliced);
}

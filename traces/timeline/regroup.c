#include "traces/timeline/regroup.h"

#include <stdlib.h>

enum { STRETCH = 1 << 16 };

// Some consecutive stages, whose shapes are fetched in one sweep through the old ones.
typedef struct stretch {
    size_t first, count;
    struct wish {
        uint32_t shape, place;
    } wishes[STRETCH];
    sf_shape shapes[STRETCH];
    size_t name_starts[STRETCH];
    sf_spool names;
} stretch;

// Whether a pass would often jump to a far part of the shapes.
static bool shapes_are_scattered(const sf_timeline *timeline) {
    size_t jumps = 0;
    for (size_t i = 1; timeline->shapes.count > SF_POOL_RECENT && i < timeline->activity_count; i++)
        jumps += llabs((int64_t)sf_activity_at(timeline, i)->shape -
                       sf_activity_at(timeline, i - 1)->shape) > SF_POOL_RECENT / 4;
    return jumps > timeline->activity_count / 100;
}

static int by_shape(const void *left, const void *right) {
    const struct wish *a = left, *b = right;
    return (a->shape > b->shape) - (a->shape < b->shape);
}

static bool fetch(const sf_timeline *timeline, stretch *s, sf_error *error) {
    for (uint32_t i = 0; i < s->count; i++)
        s->wishes[i] = (struct wish){sf_activity_at(timeline, s->first + i)->shape, i};
    qsort(s->wishes, s->count, sizeof *s->wishes, by_shape);
    size_t used = 0;
    for (const struct wish *wish = s->wishes; wish < s->wishes + s->count; wish++) {
        const sf_shape *shape = sf_id_pool_at(&timeline->shapes, wish->shape);
        const char *name = sf_name_at(timeline, shape->name);
        size_t bytes = strlen(name) + 1;
        if (!sf_spool_reserve(&s->names, used + bytes, error)) return false;
        memcpy(sf_spool_at(&s->names, used, bytes), name, bytes);
        s->shapes[wish->place] = *shape;
        s->name_starts[wish->place] = used;
        used += bytes;
    }
    return true;
}

static bool store(const sf_timeline *timeline, stretch *s, sf_id_pool *names, sf_id_pool *shapes,
                  sf_error *error) {
    for (size_t i = 0; i < s->count; i++) {
        const char *name = sf_spool_at(&s->names, s->name_starts[i], 1);
        if (!sf_id_pool_add_recent(names, name, strlen(name), &s->shapes[i].name, error) ||
            !sf_id_pool_add_recent(shapes, &s->shapes[i], sizeof *s->shapes,
                                   &sf_activity_at(timeline, s->first + i)->shape, error))
            return false;
    }
    return true;
}

bool sf_regroup_shapes(sf_timeline *timeline, sf_error *error) {
    if (!shapes_are_scattered(timeline)) return true;
    stretch *s = calloc(1, sizeof *s);
    if (!s) return sf_no_memory(error);
    sf_id_pool names = {0}, shapes = {0};
    bool ok = true;
    for (; ok && s->first < timeline->activity_count; s->first += s->count) {
        size_t left = timeline->activity_count - s->first;
        s->count = left < STRETCH ? left : STRETCH;
        ok = fetch(timeline, s, error) && store(timeline, s, &names, &shapes, error);
    }
    sf_spool_free(&s->names);
    free(s);
    sf_id_pool_free(&timeline->names);
    sf_id_pool_free(&timeline->shapes);
    timeline->names = names;
    timeline->shapes = shapes;
    return ok;
}

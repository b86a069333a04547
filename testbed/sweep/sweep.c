#include "testbed/sweep/sweep.h"

#include <stdlib.h>

static size_t list_points(const sf_grid *grid, sf_shard shard, sf_point *points) {
    size_t seeds = (size_t)grid->seeds, count = 0;
    for (size_t i = (size_t)shard.index - 1; i < grid->count * seeds; i += (size_t)shard.count)
        points[count++] = sf_grid_point(grid, i / seeds, (int64_t)(i % seeds));
    return count;
}

bool sf_sweep(sf_runner *runner, const sf_grid *grid, sf_shard shard, sf_run_ids *runs,
              sf_error *error) {
    size_t most = grid->count * (size_t)grid->seeds / (size_t)shard.count + 1;
    sf_point *points = calloc(most, sizeof *points);
    int64_t *ids = calloc(most, sizeof *ids);
    *runs = (sf_run_ids){ids, 0, most};
    bool ok = (points && ids) || sf_no_memory(error);
    size_t count = ok ? list_points(grid, shard, points) : 0;
    ok = ok && sf_runner_run(runner, points, count, ids, error);
    for (size_t i = 0; i < count; i++)
        if (ids[i]) ids[runs->count++] = ids[i];
    free(points);
    return ok;
}

#include "policies/core/router.h"

#include "workloads/quantity.h"

#include <stdlib.h>
#include <string.h>

// Most prompts may begin alike, so `prefix` passes over a GPU that has this many jobs more than
// one and a half times the least loaded one's.
enum { PREFIX_SPARE_JOBS = 8 };

// The GPUs that hold a model. Models that are on the same GPUs share one, and so take turns.
typedef struct gpu_pool {
    sf_fleet_gpu **gpus;
    int32_t count, next;
} gpu_pool;

struct sf_router {
    const sf_workload *workload;
    gsl_rng *random;
    gpu_pool *pools;
    int32_t *pool_of; // by model
    int32_t pool_count;
};

static bool add_pool(sf_router *router, const sf_fleet *fleet, const sf_gpu_set *on) {
    gpu_pool *pool = &router->pools[router->pool_count++];
    pool->gpus = calloc((size_t)fleet->count, sizeof(sf_fleet_gpu *));
    for (int32_t i = 0; pool->gpus && i < fleet->count; i++)
        if (sf_gpu_set_has(on, fleet->gpus[i].index)) pool->gpus[pool->count++] = &fleet->gpus[i];
    return pool->gpus;
}

static bool make_pools(sf_router *router, const sf_fleet *fleet) {
    const sf_model *models = router->workload->models;
    for (int32_t i = 0; i < router->workload->model_count; i++) {
        int32_t twin = 0;
        while (memcmp(&models[twin].on, &models[i].on, sizeof models->on) != 0) twin++;
        router->pool_of[i] = twin < i ? router->pool_of[twin] : router->pool_count;
        if (twin == i && !add_pool(router, fleet, &models[i].on)) return false;
    }
    return true;
}

sf_router *sf_router_open(const sf_workload *workload, const sf_fleet *fleet, sf_error *error) {
    size_t models = (size_t)workload->model_count;
    sf_router *router = malloc(sizeof *router);
    if (router) {
        *router = (sf_router){workload, sf_random_stream(workload->seed, "route", ""),
                              calloc(models, sizeof *router->pools),
                              calloc(models, sizeof *router->pool_of)};
        if (router->random && router->pools && router->pool_of && make_pools(router, fleet))
            return router;
    }
    sf_router_close(router);
    sf_no_memory(error);
    return NULL;
}

static int32_t after(const gpu_pool *pool, int32_t place) {
    return place + 1 < pool->count ? place + 1 : 0;
}

// Ties go round the pool, so that they do not all fall to its first GPU.
static int32_t least_loaded(const gpu_pool *pool) {
    int32_t best = pool->next;
    int64_t least = pool->gpus[best]->open_jobs;
    for (int32_t i = after(pool, best); least > 0 && i != pool->next; i = after(pool, i))
        if (pool->gpus[i]->open_jobs < least) least = pool->gpus[best = i]->open_jobs;
    return best;
}

static int32_t longest_prefix(const gpu_pool *pool, const sf_arrival *arrival) {
    int32_t best = least_loaded(pool);
    int64_t most_jobs = pool->gpus[best]->open_jobs * 3 / 2 + PREFIX_SPARE_JOBS;
    int64_t longest = sf_fleet_cached_tokens(pool->gpus[best], *arrival);
    for (int32_t i = 0; i < pool->count; i++) {
        const sf_fleet_gpu *gpu = pool->gpus[i];
        int64_t tokens = gpu->open_jobs <= most_jobs ? sf_fleet_cached_tokens(gpu, *arrival) : -1;
        if (tokens < longest ||
            (tokens == longest && gpu->open_jobs >= pool->gpus[best]->open_jobs))
            continue;
        best = i;
        longest = tokens;
    }
    return best;
}

sf_fleet_gpu *sf_router_choose(sf_router *router, const sf_arrival *arrival) {
    gpu_pool *pool = &router->pools[router->pool_of[arrival->model]];
    int32_t place = pool->next;
    switch ((sf_route)router->workload->route) {
    case SF_ROUTE_LEAST_LOADED: place = least_loaded(pool); break;
    case SF_ROUTE_ROUND_ROBIN: break;
    case SF_ROUTE_RANDOM:
        place = (int32_t)gsl_rng_uniform_int(router->random, (unsigned long)pool->count);
        break;
    case SF_ROUTE_PREFIX: place = longest_prefix(pool, arrival); break;
    }
    pool->next = after(pool, place);
    return pool->gpus[place];
}

void sf_router_close(sf_router *router) {
    if (!router) return;
    for (int32_t i = 0; i < router->pool_count; i++) free((void *)router->pools[i].gpus);
    gsl_rng_free(router->random);
    free(router->pools);
    free(router->pool_of);
    free(router);
}

#include "serve/http/pool.h"

#include "base/array.h"
#include "base/units.h"
#include "gpu_backend/captured.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool sf_pool_open(sf_pool *pool, int64_t bytes, bool pin, sf_error *error) {
    *pool = (sf_pool){.bytes = sf_round_up(sf_max(bytes, 1), getpagesize()),
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    void *memory =
        mmap(NULL, (size_t)pool->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return sf_fail(error, "cannot set %s aside for HTTP jobs: %s; lower --client-memory",
                       sf_rough_bytes((double)bytes).text, strerror(errno));
    pool->memory = memory;
    pool->pinned = pin && sf_gpu_pin(memory, (size_t)pool->bytes, error);
    return pool->pinned == pin;
}

// The first gap that fits. There is at most one loan for each connection.
bool sf_pool_borrow(sf_pool *pool, int64_t bytes, sf_loan *loan) {
    pthread_mutex_lock(&pool->lock);
    char *start = pool->memory;
    sf_loan **next = &pool->loans;
    for (; *next && (*next)->memory - start < bytes; next = &(*next)->next)
        start = (*next)->memory + (*next)->bytes;
    bool fits = pool->memory + pool->bytes - start >= bytes;
    if (fits) {
        *loan = (sf_loan){start, bytes, *next};
        *next = loan;
        pool->lent_bytes += bytes;
    }
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

void sf_pool_give_back(sf_pool *pool, sf_loan *loan) {
    pthread_mutex_lock(&pool->lock);
    sf_loan **link = &pool->loans;
    while (*link != loan) link = &(*link)->next;
    *link = loan->next;
    pool->lent_bytes -= loan->bytes;
    pthread_mutex_unlock(&pool->lock);
}

void sf_pool_close(sf_pool *pool) {
    if (pool->pinned) sf_gpu_unpin(pool->memory);
    if (pool->memory) munmap(pool->memory, (size_t)pool->bytes);
}

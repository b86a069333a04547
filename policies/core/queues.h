// The eligible jobs in order of rank, by model and overall, and the batches that hold slots.
// Every change costs O(log jobs + log models), and only sf_job_queues_reserve allocates.
#ifndef SF_POLICIES_CORE_QUEUES_H
#define SF_POLICIES_CORE_QUEUES_H

#include "base/heap.h"

// What a job needs, beyond the policy's choice, for its next slice to go.
typedef enum sf_need {
    SF_NEEDS_NOTHING, // it has slices in flight, and room for another
    SF_NEEDS_SLOT,
    SF_NEEDS_REPLICA, // and a slot
    SF_NOT_ELIGIBLE,
} sf_need;

// Embedded in a job.
typedef struct sf_queued {
    sf_heap_node in_queue;
    int64_t rank, id;
    int32_t model;
} sf_queued;

static inline bool sf_queued_before(const sf_queued *a, const sf_queued *b) {
    return a->rank != b->rank ? a->rank < b->rank : a->id < b->id;
}

typedef struct sf_model_queues sf_model_queues;

typedef struct sf_job_queues {
    sf_model_queues *models;
    int32_t model_count;
    sf_heap running, waiting; // models, by their best job with a slot and without one
    sf_heap slots;            // batches in flight, the worst first
} sf_job_queues;

bool sf_job_queues_init(sf_job_queues *queues, int32_t model_count);

// Makes room for the model's open jobs, and for all the models' together.
bool sf_job_queues_reserve(sf_job_queues *queues, int32_t model, int64_t jobs, int64_t replicas,
                           int64_t most_in_flight);

// Files the job under its present rank. Then update its model.
void sf_job_queues_update(sf_job_queues *queues, sf_queued *job, sf_need need);

// Files a batch that holds a slot under its leader's rank. With no leader, it gives up the slot.
void sf_job_queues_update_slot(sf_job_queues *queues, sf_heap_node *batch, const sf_queued *leader);

// `may_start` says whether the model's jobs that need a replica are eligible.
void sf_job_queues_update_model(sf_job_queues *queues, int32_t model, bool may_start);

// The model's best job that needs a replica, eligible or not. NULL if there is none.
sf_queued *sf_job_queues_best_unbatched(const sf_job_queues *queues, int32_t model);

// The best eligible job of a model, or of all if `model` is negative. NULL if there is none.
sf_queued *sf_job_queues_best(const sf_job_queues *queues, int32_t model, bool only_with_slot);

// Of the batches in flight; there must be one.
sf_heap_node *sf_job_queues_worst(const sf_job_queues *queues);

// How many batches in flight rank before `job`.
int32_t sf_job_queues_standing(const sf_job_queues *queues, const sf_queued *job);

void sf_job_queues_free(sf_job_queues *queues);

#endif

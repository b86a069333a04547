// Forms batches from waiting jobs, each on a replica, and dissolves them.
#include "policies/core/state.h"

#include <stdlib.h>

int64_t sf_replica_shortage_ns(model_record *model, int64_t now_ns) {
    if (model->view.batches == model->view.replicas)
        model->shortage_ns += now_ns - model->counted_until_ns;
    model->counted_until_ns = now_ns;
    return model->shortage_ns;
}

sf_position sf_batch_position(const sf_dispatcher *dispatcher, const job_record *job,
                              int32_t size) {
    if (job->batch) return job->batch->position;
    const model_record *model = &dispatcher->models[job->view.model];
    const sf_profile_info *chosen =
        sf_profile_for(&model->view, size > 0 ? size : model->view.waiting_jobs);
    const sf_cutting *first = &dispatcher->cuttings[model->first_program];
    return sf_position_start(dispatcher, job,
                             (int32_t)(SF_OWNER(chosen, sf_cutting, profile) - first));
}

static bool add_record(model_record *model) {
    size_t rows = (size_t)model->view.max_batch;
    if (!SF_RESERVE(model->batches, model->batch_capacity, model->batch_count + 1)) return false;
    batch_record *batch = malloc(sizeof *batch + rows * sizeof *batch->rows);
    if (!batch) return false;
    model->batches[model->batch_count++] = batch;
    batch->payloads = calloc(rows, sizeof *batch->payloads);
    return batch->payloads;
}

batch_record *sf_batch_open(sf_dispatcher *dispatcher, int32_t index) {
    model_record *model = &dispatcher->models[index];
    int32_t replica;
    if (!sf_numbers_take(&model->replicas, &replica) ||
        ((size_t)replica == model->batch_count && !add_record(model)))
        return NULL;
    sf_replica_shortage_ns(model, dispatcher->host.now_ns);
    model->view.batches++;
    batch_record *batch = model->batches[replica];
    *batch = (batch_record){
        .id = dispatcher->numberer->next_batch++,
        .model = index,
        .replica = replica,
        .start_ns = dispatcher->host.now_ns,
        .first_step_ns = SF_ABSENT,
        .payloads = batch->payloads,
    };
    return batch;
}

batch_row *sf_batch_join(sf_dispatcher *dispatcher, batch_record *batch, job_record *job) {
    model_record *model = &dispatcher->models[batch->model];
    if (!job->started) {
        job->started = true;
        job->replica_wait_ns += model->shortage_ns;
        TAILQ_REMOVE(&model->waiting, job, link);
        TAILQ_INSERT_TAIL(&model->started, job, link);
        model->view.waiting_jobs--;
        if (dispatcher->hook.started)
            dispatcher->hook.started(dispatcher->hook.context, job->cookie);
    }
    if (!batch->leader) {
        batch->leader = job;
        batch->first_job = job->view.id;
    }
    job->batch = batch;
    job->row = batch->row_count++;
    batch->rows[job->row] = (batch_row){job};
    batch->payloads[job->row] = job->payload;
    batch->open_jobs++;
    batch->jobs_with_work++;
    sf_heap_place(NULL, &job->queued.in_queue, 0, 0);
    return &batch->rows[job->row];
}

batch_record *sf_batch_form(sf_dispatcher *dispatcher, job_record *leader, sf_position position) {
    batch_record *batch = sf_batch_open(dispatcher, leader->view.model);
    if (!batch) return NULL;
    batch->position = position;
    // A job that brings its own steps shares them with no other.
    int64_t size = leader->phases ? 1 : dispatcher->programs[position.program].batch_size;
    size = sf_min(size, dispatcher->models[batch->model].view.waiting_jobs);
    sf_batch_join(dispatcher, batch, leader);
    while (batch->row_count < size)
        sf_batch_join(dispatcher, batch,
                      SF_OWNER(sf_job_queues_best_unbatched(&dispatcher->queues, batch->model),
                               job_record, queued));
    return batch;
}

void sf_batch_leave(sf_dispatcher *dispatcher, job_record *job) {
    batch_record *batch = job->batch;
    model_record *model = &dispatcher->models[batch->model];
    batch->rows[job->row].job = NULL;
    job->batch = NULL;
    if (--batch->open_jobs > 0) return;
    sf_replica_shortage_ns(model, dispatcher->host.now_ns);
    model->view.batches--;
    sf_numbers_give(&model->replicas, batch->replica);
}

bool sf_batch_flush(sf_dispatcher *dispatcher, batch_record *batch, sf_error *error) {
    if (!batch->ends_quietly || batch->slices_in_flight == 0) return true;
    batch->ends_quietly = false;
    sf_backend *backend = dispatcher->config.backend;
    int32_t first = dispatcher->plan.stream_groups[batch->stream_group].first;
    return backend->ops->flush(backend, first + batch->stream, error);
}

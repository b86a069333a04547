// A token model's batch lasts for one step. This forms it, and takes in the tokens that it gives.
#include "policies/core/state.h"
#include "policies/core/step_inputs.h"

#include <inttypes.h>

static job_record *job_with(const sf_sequence *sequence) {
    return SF_OWNER(sequence->queued, job_record, queued);
}

void sf_token_job_estimate(const sf_dispatcher *dispatcher, job_record *job) {
    const model_record *model = &dispatcher->models[job->view.model];
    job->view.remaining_ns = sf_sequence_later_ns(model->sequences, job->sequence);
    job->view.remaining_sm_ns = (int64_t)((double)job->view.remaining_ns * model->token_density);
}

static bool add(sf_dispatcher *dispatcher, batch_record *batch, sf_sequence *sequence) {
    const model_record *model = &dispatcher->models[batch->model];
    if (!sf_step_add(model->sequences, sequence)) return false;
    if (sequence->start_ns == SF_ABSENT) sequence->start_ns = batch->start_ns;
    batch_row *row = sf_batch_join(dispatcher, batch, job_with(sequence));
    row->later_ns = sf_sequence_later_ns(model->sequences, sequence);
    row->later_sm_ns = (int64_t)((double)row->later_ns * model->token_density);
    return true;
}

static bool add_jobs(sf_dispatcher *dispatcher, batch_record *batch) {
    sf_sequences *sequences = dispatcher->models[batch->model].sequences;
    for (int32_t i = 0; i < sequences->running_count; i++)
        if (sequences->running[i]->decoding && !add(dispatcher, batch, sequences->running[i]))
            return false;
    for (sf_queued *best;
         (best = sf_job_queues_best_unbatched(&dispatcher->queues, batch->model));) {
        sf_sequence *sequence = SF_OWNER(best, job_record, queued)->sequence;
        if (!sf_step_has_room(sequences, sequence)) break;
        if (!add(dispatcher, batch, sequence)) return false;
    }
    for (sf_sequence *reader; (reader = sf_step_next_reader(sequences));)
        if (!add(dispatcher, batch, reader)) return false;
    return true;
}

static int32_t nearest_shape(const sf_model_info *model, int64_t step_ns) {
    int32_t nearest = 0;
    double least = INFINITY;
    for (int32_t i = 0; i < model->profile_count; i++) {
        double ratio = (double)model->profiles[i]->duration_ns / (double)step_ns;
        if (ratio < 1) ratio = 1 / ratio;
        if (ratio >= least) continue;
        nearest = i;
        least = ratio;
    }
    return nearest;
}

batch_record *sf_token_batch_form(sf_dispatcher *dispatcher, int32_t index) {
    model_record *model = &dispatcher->models[index];
    sf_sequences *sequences = model->sequences;
    sf_step_begin(sequences);
    for (sf_sequence *preempted; (preempted = sf_step_preempt(sequences));) {
        sf_token_job_estimate(dispatcher, job_with(preempted));
        sf_job_rerank(dispatcher, job_with(preempted));
    }
    batch_record *batch = sf_batch_open(dispatcher, index);
    if (!batch || !add_jobs(dispatcher, batch)) return NULL;

    for (int32_t i = 1; i < batch->row_count; i++)
        if (sf_queued_before(&batch->rows[i].job->queued, &batch->leader->queued))
            batch->leader = batch->rows[i].job;
    const sf_token_model *tokens = sequences->model;
    const sf_step_work *work = &sequences->work;
    int64_t step_ns = sf_step_cost_ns(&tokens->costs, work);
    int32_t profile = tokens->request.size_count > 0
                          ? sf_step_size_for(&tokens->request, work->prefill_tokens, work->decodes)
                          : nearest_shape(&model->view, step_ns);
    if (!tokens->engine)
        sequences->steps_far_outside += sf_step_is_far_outside(&tokens->costs, work);
    else if (!sf_step_inputs_write(sequences, batch, &tokens->request.sizes[profile]))
        return NULL;
    batch->position = sf_position_start(dispatcher, batch->leader, profile);
    sf_position_stretch(&batch->position, step_ns);
    batch->position.step = batch->steps_finished = sequences->step;
    return batch;
}

static bool take_token(sf_dispatcher *dispatcher, const job_record *job, sf_step_row *step,
                       sf_error *error) {
    sf_sequence *sequence = job->sequence;
    int64_t before_ns = sequence->last_token_ns;
    if (sequence->text)
        sf_step_output_take(dispatcher->models[job->view.model].sequences, sequence, job->row);
    sequence->generated++;
    sequence->decoding = true;
    sequence->last_token_ns = step->finish_ns;
    if (before_ns == SF_ABSENT) {
        sequence->first_token_ns = step->finish_ns;
    } else if (step->finish_ns - before_ns == step->gap_ns) {
        step->gaps++;
    } else {
        sf_event stall = {
            .kind = SF_EVENT_STALL,
            .stall = {job->view.id, job->view.model, step->finish_ns, step->finish_ns - before_ns}};
        return dispatcher->sink.put(dispatcher->sink.context, &stall, error);
    }
    return true;
}

bool sf_token_batch_end(sf_dispatcher *dispatcher, const batch_record *batch, sf_error *error) {
    sf_sequences *sequences = dispatcher->models[batch->model].sequences;
    const sf_kv_pool *pool = &sequences->pool;
    int64_t now_ns = dispatcher->host.now_ns;
    sf_event event = {
        .kind = SF_EVENT_STEP,
        .step = {.batch = batch->id,
                 .model = batch->model,
                 .jobs = batch->row_count,
                 .start_ns = batch->start_ns,
                 .finish_ns = now_ns,
                 .prefill_tokens = sequences->work.prefill_tokens,
                 .prefill_context = sequences->work.prefill_context,
                 .decodes = sequences->work.decodes,
                 .decode_context = sequences->work.decode_context,
                 .kv_tokens = (pool->blocks - sf_kv_available(pool)) * sequences->model->kv_block,
                 .gap_ns =
                     sequences->last_step_ns == SF_ABSENT ? 0 : now_ns - sequences->last_step_ns},
    };
    sequences->last_step_ns = now_ns;
    for (const batch_row *row = batch->rows; row < batch->rows + batch->row_count; row++) {
        event.step.sm_ns += row->sm_ns;
        if (!row->job || row->job->dropped) continue;
        row->job->sequence->sm_ns += row->sm_ns;
        if (sf_sequence_emits(row->job->sequence) &&
            !take_token(dispatcher, row->job, &event.step, error))
            return false;
    }
    return dispatcher->sink.put(dispatcher->sink.context, &event, error);
}

double sf_dispatcher_part_far_outside(const sf_dispatcher *dispatcher, int32_t model) {
    const sf_sequences *sequences = dispatcher->models[model].sequences;
    return (double)sequences->steps_far_outside / fmax((double)(sequences->step + 1), 1);
}

// A move reads and writes each token, so it costs what two reads by attention do.
static void warn_of_moves(const model_record *model, const sf_warnings *warnings) {
    const sf_sequences *sequences = model->sequences;
    int64_t moved = sequences->layout.moved_tokens;
    if (2 * moved <= sequences->read_tokens / 10) return;
    sf_warn(
        warnings,
        "the KV pool of \"%s\" was so full that %" PRId64
        " tokens were moved to keep each job's together, beside the %" PRId64
        " that attention read; a simulation leaves out that time, so raise kv_tokens to compare",
        model->view.name, moved, sequences->read_tokens);
}

void sf_token_models_warn(const sf_dispatcher *dispatcher, const sf_warnings *warnings) {
    for (int32_t i = 0; i < dispatcher->host.model_count; i++) {
        const sf_sequences *sequences = dispatcher->models[i].sequences;
        if (sequences) warn_of_moves(&dispatcher->models[i], warnings);
        if (!sequences || sequences->steps_far_outside == 0) continue;
        const sf_step_costs *costs = &sequences->model->costs;
        sf_warn(warnings,
                "%" PRId64 " of the %" PRId64
                " steps of \"%s\" are far larger than its step_costs, "
                "which reach %" PRId64 " tokens, a prefill_context of %" PRId64
                " and a decode_context of %" PRId64
                "; their times are guesses, so measure larger steps",
                sequences->steps_far_outside, sequences->step + 1, dispatcher->models[i].view.name,
                costs->most_tokens, costs->most_prefill_context, costs->most_decode_context);
    }
}

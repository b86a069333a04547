#include "policies/core/step_inputs.h"

#include "base/array.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

typedef struct writer {
    int32_t *ids, *positions, *places, *last_tokens;
    int32_t *decode_starts, *decode_lengths, *piece_tokens, *piece_starts, *piece_lengths;
    int32_t tokens, pieces; // so far
} writer;

static int32_t *take(int32_t **rest, int32_t count) {
    *rest += count;
    return *rest - count;
}

static writer begin(int32_t *inputs, const sf_step_size *size) {
    writer w = {0};
    int32_t *rest = inputs;
    w.ids = take(&rest, size->tokens);
    w.positions = take(&rest, size->tokens);
    w.places = take(&rest, size->tokens);
    w.last_tokens = take(&rest, size->jobs);
    w.decode_starts = take(&rest, size->jobs + 1);
    w.decode_lengths = take(&rest, size->jobs);
    w.piece_tokens = take(&rest, size->pieces + 1);
    w.piece_starts = take(&rest, size->pieces + 1);
    w.piece_lengths = take(&rest, size->pieces);
    memset(inputs, 0, (size_t)(rest - inputs) * sizeof *inputs);
    return w;
}

static bool make_text(sf_sequence *job, int64_t vocabulary) {
    int64_t tokens = job->asked.prompt + job->asked.output;
    job->text = malloc(sizeof *job->text + (size_t)tokens * sizeof *job->text->ids);
    if (!job->text) return false;
    job->text->range = (sf_kv_range){.most = tokens - 1};
    uint64_t seed = sf_mix_bits((uint64_t)job->queued->id);
    // Given tokens are never fed, and drawing them would count in the time that `record` measures.
    for (int64_t i = job->asked.given; i < job->asked.prompt; i++)
        job->text->ids[i] = (int32_t)(sf_mix_bits(seed + (uint64_t)i) % (uint64_t)vocabulary);
    return true;
}

// A piece attends to its job's tokens up to its own last. Flash attention starts a block for every
// 128 tokens that any of its sequences might have, so whole chunks would leave most blocks empty.
static void add_pieces(writer *w, const sf_sequence *job) {
    for (int64_t left = job->chunk; left > 0; left -= SF_PIECE_TOKENS) {
        w->piece_tokens[w->pieces] = (int32_t)(w->tokens + job->chunk - left);
        w->piece_starts[w->pieces] = (int32_t)job->text->range.start;
        w->piece_lengths[w->pieces++] =
            (int32_t)(job->computed - sf_max(left - SF_PIECE_TOKENS, 0));
    }
}

static void add_job(writer *w, sf_sequence *job, int32_t row) {
    sf_kv_range *range = &job->text->range;
    if (job->decoding) {
        w->decode_starts[w->tokens] = (int32_t)range->start;
        w->decode_lengths[w->tokens] = (int32_t)job->computed;
    } else {
        add_pieces(w, job);
    }
    for (int64_t position = job->computed - job->chunk; position < job->computed; position++) {
        w->ids[w->tokens] = job->text->ids[position];
        w->positions[w->tokens] = (int32_t)position;
        w->places[w->tokens++] = (int32_t)(range->start + position);
    }
    w->last_tokens[row] = w->tokens - 1;
    range->held = job->computed;
}

// Padding writes to the spare places, and attends to nothing, which gives zeros.
static void pad(writer *w, const sf_step_size *size, int64_t first_spare) {
    for (int32_t i = w->tokens; i < size->tokens; i++) w->places[i] = (int32_t)(first_spare + i);
    for (int32_t i = w->pieces, at = w->tokens; i <= size->pieces; i++) {
        w->piece_tokens[i] = at;
        at = (int32_t)sf_min(at + SF_PIECE_TOKENS, size->tokens);
    }
}

static void add_jobs(writer *w, const batch_record *batch, bool decoding) {
    for (int32_t row = 0; row < batch->row_count; row++) {
        sf_sequence *job = batch->rows[row].job->sequence;
        if (job->decoding == decoding) add_job(w, job, row);
    }
}

bool sf_step_inputs_write(sf_sequences *sequences, const batch_record *batch,
                          const sf_step_size *size) {
    const sf_token_engine *engine = sequences->model->engine;
    sf_kv_layout *layout = &sequences->layout;
    layout->move_count = 0;
    for (int32_t row = 0; row < batch->row_count; row++) {
        sf_sequence *job = batch->rows[row].job->sequence;
        if ((!job->text && !make_text(job, engine->vocabulary)) ||
            !sf_kv_layout_fit(layout, &job->text->range, sf_known_tokens(job)))
            return false;
    }
    writer w = begin(engine->inputs, size);
    add_jobs(&w, batch, true);
    add_jobs(&w, batch, false);
    pad(&w, size, engine->places);
    sequences->read_tokens += sequences->work.decode_context + sequences->work.prefill_context;
    sequences->io = (sf_step_io){.inputs = engine->inputs,
                                 .outputs = engine->outputs,
                                 .cache = engine->cache,
                                 .planes = engine->planes,
                                 .plane_bytes = engine->plane_bytes,
                                 .token_bytes = engine->token_bytes,
                                 .moves = layout->moves,
                                 .move_count = layout->move_count};
    return true;
}

void sf_step_output_take(const sf_sequences *sequences, sf_sequence *job, int32_t row) {
    const sf_token_engine *engine = sequences->model->engine;
    job->text->ids[sf_known_tokens(job)] = (int32_t)engine->outputs[row];
    if (engine->finished && sf_sequence_ends(job))
        engine->finished(job->queued->id, job->text->ids, job->asked.prompt, job->asked.output);
}

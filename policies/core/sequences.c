#include "policies/core/sequences.h"

#include "base/array.h"
#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

sf_sequences *sf_sequences_open(const sf_token_model *model) {
    sf_sequences *sequences = calloc(1, sizeof *sequences);
    if (!sequences) return NULL;
    sf_step_work reading = {0}, decoding = {0};
    int64_t chunk = sf_clamp(llround(model->mean_prompt), 1, model->max_tokens);
    sf_step_add_chunk(&reading, chunk, 0);
    sf_step_add_decode(&decoding, llround(model->mean_prompt + model->mean_output / 2));
    *sequences = (sf_sequences){
        .model = model,
        .running = calloc((size_t)model->max_jobs, sizeof *sequences->running),
        .prompt_token_ns = (double)sf_step_cost_ns(&model->costs, &reading) / (double)chunk,
        .decode_ns = (double)sf_step_cost_ns(&model->costs, &decoding),
        .step = -1,
        .last_step_ns = SF_ABSENT,
    };
    if (model->engine)
        sf_kv_layout_init(&sequences->layout, model->engine->places, model->max_tokens,
                          model->kv_tokens);
    if (sf_kv_pool_init(&sequences->pool, model->kv_tokens / model->kv_block,
                        model->prefix_block > 0) &&
        sequences->running)
        return sequences;
    sf_sequences_close(sequences);
    return NULL;
}

void sf_sequences_close(sf_sequences *sequences) {
    if (!sequences) return;
    sf_kv_pool_free(&sequences->pool);
    free(sequences->running);
    free(sequences->layout.moves);
    free(sequences);
}

sf_sequence sf_sequence_of(const sf_token_model *model, sf_job_tokens asked,
                           const sf_queued *queued) {
    if (asked.prompt < 1) asked.prompt = sf_max(llround(model->mean_prompt), 1);
    if (asked.output < 1) asked.output = sf_max(llround(model->mean_output), 1);
    return (sf_sequence){.queued = queued,
                         .asked = asked,
                         .chosen = -1,
                         .start_ns = SF_ABSENT,
                         .first_token_ns = SF_ABSENT,
                         .last_token_ns = SF_ABSENT};
}

static int64_t blocks_for(const sf_sequences *sequences, int64_t tokens) {
    return (tokens + sequences->model->kv_block - 1) / sequences->model->kv_block;
}

// A job that has outlived the mean is expected to go on for as long again as it has overrun.
int64_t sf_sequence_later_ns(const sf_sequences *sequences, const sf_sequence *sequence) {
    if (sf_sequence_ends(sequence)) return 0;
    const sf_token_model *model = sequences->model;
    double output = model->exact ? (double)sequence->asked.output : model->mean_output;
    double decodes = fabs(output - (double)(sequence->generated + 1));
    double unread = (double)(sf_known_tokens(sequence) - sequence->computed);
    double ns = sequence->decoding && unread > 0
                    ? (decodes + 1) * sequences->decode_ns
                    : decodes * sequences->decode_ns + unread * sequences->prompt_token_ns;
    return ns < 1 ? 1 : ns < 0x1p60 ? (int64_t)ns : INT64_C(1) << 60;
}

void sf_sequence_stop(sf_sequences *sequences, sf_sequence *sequence) {
    if (!sequence->running) return;
    int32_t kept = 0;
    for (int32_t i = 0; i < sequences->running_count; i++)
        if (sequences->running[i] != sequence) sequences->running[kept++] = sequences->running[i];
    sequences->running_count = kept;
    sf_kv_release(&sequences->pool, &sequence->holding);
    if (sequence->text) sf_kv_layout_release(&sequences->layout, &sequence->text->range);
    sequence->running = false;
    sequence->computed = 0;
    sequence->decoding = false;
}

void sf_step_begin(sf_sequences *sequences) {
    sequences->step++;
    sequences->work = (sf_step_work){0};
    sequences->budget = sequences->model->max_tokens;
    sequences->admits = true;
}

static bool needs_block(const sf_sequences *sequences, const sf_sequence *sequence) {
    return sf_known_tokens(sequence) > sequence->holding.blocks * sequences->model->kv_block;
}

sf_sequence *sf_step_preempt(sf_sequences *sequences) {
    int64_t spare = sf_kv_available(&sequences->pool);
    if (spare >= sequences->running_count) return NULL;
    sf_sequence *worst = sequences->running[0];
    for (int32_t i = 0; i < sequences->running_count; i++) {
        spare -= needs_block(sequences, sequences->running[i]);
        if (sf_queued_before(worst->queued, sequences->running[i]->queued))
            worst = sequences->running[i];
    }
    if (spare >= 0) return NULL;
    sf_sequence_stop(sequences, worst);
    worst->preemptions++;
    sequences->admits = false;
    return worst;
}

// FNV is too nearly linear for chains of small ids, whose names then collide.
static uint64_t mix(uint64_t name, int64_t id) {
    return sf_mix_bits(name * UINT64_C(0xd1342543de82ef95) + (uint64_t)id);
}

// Tokens that have no id, the output among them, are the job's own.
static uint64_t name_of_block(const sf_sequences *sequences, const sf_sequence *sequence,
                              int64_t block, uint64_t name_before) {
    const sf_token_model *model = sequences->model;
    int64_t first = block * model->kv_block, last = first + model->kv_block - 1;
    if (last >= sequence->asked.prompt ||
        last / model->prefix_block >= sequence->asked.prefix_id_count)
        return mix(mix(name_before, -1), sequence->queued->id);
    for (int64_t i = first / model->prefix_block; i <= last / model->prefix_block; i++)
        name_before = mix(name_before, sequence->asked.prefix_ids[i]);
    return name_before;
}

// The sequence's cached block that follows `before`, or its first; NULL if there is none. Its last
// token is always computed, since that gives the next.
static sf_kv_block *next_hit(const sf_sequences *sequences, const sf_sequence *sequence,
                             int64_t block, const sf_kv_block *before) {
    const sf_token_model *model = sequences->model;
    if (model->prefix_block == 0 || (block + 1) * model->kv_block >= sf_known_tokens(sequence))
        return NULL;
    return sf_kv_find(&sequences->pool,
                      name_of_block(sequences, sequence, block, before ? before->name : 0));
}

int64_t sf_sequences_cached_tokens(const sf_sequences *sequences, sf_job_tokens asked) {
    const sf_queued no_job = {.id = SF_ABSENT};
    sf_sequence sequence = sf_sequence_of(sequences->model, asked, &no_job);
    int64_t blocks = 0;
    for (const sf_kv_block *hit = NULL; (hit = next_hit(sequences, &sequence, blocks, hit));)
        blocks++;
    return blocks * sequences->model->kv_block;
}

bool sf_step_has_room(const sf_sequences *sequences, const sf_sequence *sequence) {
    if (sequences->budget == 0 || sequence->running) return sequences->budget > 0;
    if (!sequences->admits || sequences->running_count == sequences->model->max_jobs) return false;
    int64_t lacking =
        blocks_for(sequences, sf_known_tokens(sequence)) - sf_kv_available(&sequences->pool);
    const sf_kv_block *hit = NULL;
    for (int64_t block = 0; lacking > 0 && (hit = next_hit(sequences, sequence, block, hit));
         block++)
        lacking -= hit->holders > 0;
    return lacking <= 0;
}

sf_sequence *sf_step_next_reader(const sf_sequences *sequences) {
    sf_sequence *best = NULL;
    bool any = sequences->budget > 0 && sequences->work.decodes < sequences->running_count;
    for (int32_t i = 0; any && i < sequences->running_count; i++) {
        sf_sequence *sequence = sequences->running[i];
        if (sequence->chosen != sequences->step &&
            (!best || sf_queued_before(sequence->queued, best->queued)))
            best = sequence;
    }
    return best;
}

static bool admit(sf_sequences *sequences, sf_sequence *sequence) {
    sequence->running = true;
    sequences->running[sequences->running_count++] = sequence;
    sf_kv_holding *holding = &sequence->holding;
    for (sf_kv_block *hit = NULL; (hit = next_hit(sequences, sequence, holding->blocks, hit));)
        if (!sf_kv_share(&sequences->pool, holding, hit)) return false;
    sequence->computed = holding->blocks * sequences->model->kv_block;
    if (sequence->preemptions == 0) sequence->cached_tokens = sequence->computed;
    if (sequence->asked.given > sequence->computed) {
        sequence->computed = sequence->asked.given;
        sequence->decoding = sequence->computed == sf_known_tokens(sequence) - 1;
    }
    return true;
}

static bool name_full_blocks(sf_sequences *sequences, sf_sequence *sequence) {
    const sf_token_model *model = sequences->model;
    sf_kv_holding *holding = &sequence->holding;
    for (int64_t block = (int64_t)holding->named_count;
         model->prefix_block > 0 && (block + 1) * model->kv_block <= sequence->computed; block++) {
        uint64_t before = block > 0 ? holding->named[block - 1]->name : 0;
        if (!sf_kv_name(&sequences->pool, holding,
                        name_of_block(sequences, sequence, block, before)))
            return false;
    }
    return true;
}

bool sf_step_add(sf_sequences *sequences, sf_sequence *sequence) {
    if (!sequence->running && !admit(sequences, sequence)) return false;
    if (needs_block(sequences, sequence))
        sf_kv_take(&sequences->pool, &sequence->holding,
                   blocks_for(sequences, sf_known_tokens(sequence)) - sequence->holding.blocks);
    int64_t tokens = sf_min(sf_known_tokens(sequence) - sequence->computed, sequences->budget);
    if (sequence->decoding)
        sf_step_add_decode(&sequences->work, sequence->computed);
    else
        sf_step_add_chunk(&sequences->work, tokens, sequence->computed);
    sequence->chosen = sequences->step;
    sequence->chunk = tokens;
    sequence->computed += tokens;
    sequences->budget -= tokens;
    return name_full_blocks(sequences, sequence);
}

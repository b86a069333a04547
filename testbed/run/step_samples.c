#include "testbed/run/step_samples.h"

#include "base/array.h"

// A step is cut down to what the model allows, and left out if no context then fits.
static bool add(const sf_token_model *model, int64_t prefill_tokens, int64_t prefill_context,
                int64_t decodes, int64_t context, sf_step_samples *samples, sf_error *error) {
    int64_t longest = model->engine->max_context, block = model->kv_block;
    sf_step_sample sample = {.prefill_tokens = sf_min(prefill_tokens, longest), .duration_ns = 1};
    sample.prefill_context = sf_min(prefill_context, longest - sample.prefill_tokens);
    sample.decodes = sf_min(decodes, model->max_jobs - (prefill_tokens > 0));
    int64_t blocks = model->kv_tokens / block -
                     sf_divide_up(sample.prefill_tokens + sample.prefill_context, block);
    if (sample.decodes > 0) {
        context = sf_min(context, sf_min(longest, blocks / sample.decodes * block) - 1);
        if (context < 1) return true;
        sample.decode_context = sample.decodes * context;
    }
    return blocks < 0 || sf_step_samples_add(samples, sample, error);
}

// Padding makes the time rise in stairs, and the fit is a line. So each size is measured halfway up
// from the one before. The largest is measured full, as most of its steps are.
static int64_t typical_tokens(const sf_engine_request *request, int32_t index) {
    const sf_step_size *size = &request->sizes[index];
    if (index == request->size_count - 1) return size->tokens;
    bool follows = index > 0 && (size[-1].pieces > 0) == (size->pieces > 0);
    return ((follows ? size[-1].tokens : 0) + size->tokens + 2) / 2;
}

bool sf_step_samples_choose(const sf_token_model *model, sf_step_samples *samples,
                            sf_error *error) {
    int64_t far = sf_min(model->engine->max_context, 4096), middle = far / 4, near = far / 16;
    for (int32_t i = 0; i < model->request.size_count; i++) {
        int64_t tokens = typical_tokens(&model->request, i);
        int64_t few = sf_min(tokens / 8, 8), many = sf_min(tokens / 2, 64);
        bool added = model->request.sizes[i].pieces == 0
                         ? add(model, 0, 0, tokens, near, samples, error) &&
                               add(model, 0, 0, tokens, middle, samples, error) &&
                               add(model, 0, 0, tokens, far, samples, error)
                         : add(model, tokens, 0, 0, 0, samples, error) &&
                               add(model, tokens, far, 0, 0, samples, error) &&
                               add(model, tokens - few, middle, few, far / 2, samples, error) &&
                               add(model, tokens - many, 0, many, middle, samples, error);
        if (!added) return false;
    }
    return true;
}

sf_job_tokens sf_step_sample_job(const sf_step_sample *sample, int64_t index) {
    bool decodes = index < sample->decodes;
    int64_t given = decodes ? sample->decode_context / sample->decodes : sample->prefill_context;
    return (sf_job_tokens){given + (decodes ? 1 : sample->prefill_tokens), 1, .given = given};
}

#include "workloads/tokens.h"

#include "base/array.h"

#include <stdlib.h>

sf_job_tokens sf_tokens_draw(const sf_token_model *model, sf_request_row row, gsl_rng *stream) {
    sf_job_tokens job = {0};
    job.prompt = sf_max(sf_quantity_value(&model->prompt, row, stream), 1);
    job.output = sf_max(sf_quantity_value(&model->output, row, stream), 1);
    if (model->prefix_ids.column)
        job.prefix_ids = sf_request_list(row.trace, row.request, model->prefix_ids.column_index,
                                         &job.prefix_id_count);
    return job;
}

static void add_steps(sf_lone_jobs *sums, const sf_token_model *model, const sf_step_work *work,
                      int64_t steps) {
    sums->steps += (double)steps;
    if (steps > 0) sums->ns += (double)steps * (double)sf_step_cost_ns(&model->costs, work);
}

// A step's cost is linear in its context, so steps of one size cost as much as their middle one.
void sf_lone_jobs_add(sf_lone_jobs *sums, const sf_token_model *model, sf_job_tokens job) {
    int64_t whole = job.prompt / model->max_tokens, rest = job.prompt % model->max_tokens;
    sf_step_work whole_chunk = {0}, last_chunk = {0}, decode = {0};
    sf_step_add_chunk(&whole_chunk, model->max_tokens, (whole - 1) * model->max_tokens / 2);
    sf_step_add_chunk(&last_chunk, rest, job.prompt - rest);
    sf_step_add_decode(&decode, job.prompt + job.output / 2 - 1);
    add_steps(sums, model, &whole_chunk, whole);
    add_steps(sums, model, &last_chunk, rest > 0);
    add_steps(sums, model, &decode, job.output - 1);
    sums->jobs++;
}

void sf_token_model_free(sf_token_model *model) {
    if (!model) return;
    free(model->prompt.column);
    free(model->output.column);
    free(model->prefix_ids.column);
    sf_settings_free(&model->recorded_shapes);
    free(model);
}

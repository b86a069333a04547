#include "workloads/token_keys.h"

#include "base/array.h"
#include "base/options.h"
#include "workloads/keys.h"
#include "workloads/requests.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Enough to tell the mean time alone of drawn jobs to about a percent.
enum { DRAWS = 4000 };

static bool is_for_tokens(const char *key) {
    return sf_option_find(sf_token_keys, key) || sf_option_find(sf_token_source_keys, key);
}

// A token model has one batch, which it forms anew for each step.
static bool is_for_others(const sf_entry *entry) {
    const char *key = entry->key;
    return strcmp(key, "batch_delay") == 0 || strcmp(key, "batch_sizes") == 0 ||
           (strcmp(key, "replicas") == 0 && strcmp(entry->value, "1") != 0);
}

// An override may be meant for the other models, as `*.kv_tokens` is.
static bool drop_token_keys(const sf_loader *loader, sf_section *section) {
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        if (!is_for_tokens(entry->key) || strcmp(entry->key, "max_batch") == 0) continue;
        if (entry->line > 0)
            return sf_refuse(section, entry, loader->error,
                             "%s is for a token model, and \"%.200s\" has no step costs; add "
                             "`step_costs = FILE`, or the name of shipped ones such as llama3_8b",
                             entry->key, section->name);
        sf_warn(loader->warnings, "%s.%s is unused: the model has no `step_costs`", section->name,
                entry->key);
        sf_section_remove(section, entry);
    }
    return true;
}

static bool drop_other_keys(const sf_loader *loader, sf_section *section) {
    const sf_entry *wrong = sf_section_find(section, "steps");
    if (!wrong) wrong = sf_section_find(section, "plugin");
    if (!wrong) wrong = sf_section_find_any(section, sf_synthetic_keys);
    if (wrong)
        return sf_refuse(section, wrong, loader->error,
                         "model \"%.200s\" has both %s and %s; keep one", section->name, wrong->key,
                         sf_section_find(section, "step_costs") ? "step_costs" : "prompt_tokens");
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        if (!is_for_others(entry)) continue;
        sf_warn(loader->warnings, "%s.%s is unused: a token model forms one batch for each step",
                section->name, entry->key);
        sf_section_remove(section, entry);
    }
    return true;
}

static bool read_count(const sf_section *section, const char *key, sf_quantity *count,
                       sf_error *error) {
    const sf_entry *entry = sf_section_find(section, key);
    if (!entry)
        return sf_refuse(section, NULL, error,
                         "token model \"%.200s\" needs %s: a number, a column of its arrival "
                         "trace, or " SF_DISTRIBUTIONS,
                         section->name, key);
    bool ok = sf_quantity_parse(entry->value, count, error) &&
              (count->kind != SF_CONSTANT || count->parameters[0] >= 1 ||
               sf_bad_input(error, "a job has at least one such token"));
    return ok || sf_fail_at(error, "%s", key) || sf_blame(section, entry, error);
}

// `prefix_block` is void rather than wrong without ids, so that an override can take them away.
static bool read_prefix(sf_section *section, sf_token_model *tokens, sf_error *error) {
    const sf_entry *ids = sf_section_find(section, "prefix_hashes");
    if (!ids) {
        sf_entry *block = sf_section_find(section, "prefix_block");
        if (block) sf_section_remove(section, block);
        tokens->prefix_block = 0;
        return true;
    }
    tokens->prefix_ids = (sf_quantity){SF_COLUMN, .column = sf_format("%s" SF_LIST, ids->value)};
    return tokens->prefix_ids.column || sf_no_memory(error);
}

static bool check_limits(const sf_section *section, sf_token_model *tokens, sf_error *error) {
    const sf_entry *jobs = sf_section_find(section, "max_batch");
    if (!jobs) tokens->max_jobs = sf_min(tokens->max_jobs, tokens->max_tokens);
    return tokens->max_jobs <= tokens->max_tokens ||
           sf_refuse(section, jobs, error,
                     "%" PRId64 " jobs cannot each have a token in a step of %" PRId64
                     "; lower max_batch, or raise max_batch_tokens",
                     tokens->max_jobs, tokens->max_tokens);
}

static bool read_costs(const sf_loader *loader, const sf_section *section, sf_step_costs *costs) {
    const sf_entry *entry = sf_section_find(section, "step_costs");
    if (!entry) return true;
    bool shipped;
    char *path = sf_entry_find_file(section, entry, "step_costs", &shipped, loader->error);
    const sf_step_costs *found =
        path ? sf_inputs_step_costs(loader->inputs, path, section->name, loader->error) : NULL;
    free(path);
    if (found) *costs = *found;
    return found || sf_blame(section, entry, loader->error);
}

// A real model needs no costs, so that they can be recorded.
static bool is_token_model(const sf_section *section) {
    const sf_entry *prompt = sf_section_find(section, "prompt_tokens");
    return sf_section_find(section, "step_costs") ||
           (prompt && prompt->line > 0 && sf_section_find(section, "torch"));
}

bool sf_tokens_load(const sf_loader *loader, sf_section *section, sf_model *model) {
    sf_error *error = loader->error;
    if (!is_token_model(section)) return drop_token_keys(loader, section);
    sf_token_model *tokens = model->tokens = calloc(1, sizeof *tokens);
    if (!tokens) return sf_no_memory(error);
    bool ok = drop_other_keys(loader, section) &&
              sf_section_fill(section, sf_token_keys, tokens, error) &&
              check_limits(section, tokens, error) &&
              read_count(section, "prompt_tokens", &tokens->prompt, error) &&
              read_count(section, "output_tokens", &tokens->output, error) &&
              read_prefix(section, tokens, error) && read_costs(loader, section, &tokens->costs);
    tokens->asked_kv_tokens = tokens->kv_tokens;
    model->replicas = 1;
    model->max_batch = tokens->max_jobs;
    return ok;
}

static bool request_engine(const sf_section *section, sf_model *model, sf_error *error) {
    sf_token_model *tokens = model->tokens;
    if (tokens->prefix_block > 0)
        return sf_refuse(section, sf_section_find(section, "prefix_hashes"), error,
                         "a real model has no prefix cache; remove prefix_hashes, or run stand-ins "
                         "with plain `sofrito`");
    if (tokens->max_tokens > SF_MOST_LIVE_STEP_TOKENS)
        return sf_refuse(section, sf_section_find(section, "max_batch_tokens"), error,
                         "a real model's step has at most %d tokens; lower max_batch_tokens",
                         SF_MOST_LIVE_STEP_TOKENS);
    sf_engine_request *request = &tokens->request;
    request->kv_tokens = tokens->kv_tokens;
    request->max_context = tokens->max_context;
    request->kv_block = tokens->kv_block;
    sf_step_sizes_choose(request, tokens->max_jobs, tokens->max_tokens);
    model->profile_count = request->size_count;
    model->profiles = calloc((size_t)model->profile_count, sizeof *model->profiles);
    model->profile_names = calloc((size_t)model->profile_count, sizeof *model->profile_names);
    if (!model->profiles || !model->profile_names) return sf_no_memory(error);
    for (int32_t i = 0; i < model->profile_count; i++)
        model->profile_names[i] = request->sizes[i].name;
    return true;
}

bool sf_tokens_prepare(const sf_section *section, sf_model *model, sf_error *error) {
    if (model->supplied) return request_engine(section, model, error);
    return model->tokens->costs.sample_count > 0 ||
           sf_refuse(
               section, NULL, error,
               "token model \"%.200s\" has no step costs; run it with `python3 -m sofrito run "
               "--backend gpu`, or measure them with `python3 -m sofrito record` and add "
               "`step_costs = FILE`",
               model->name);
}

typedef struct census {
    sf_token_model *tokens;
    gsl_rng *stream;
    int64_t with_prefix;
} census;

static bool count_job(void *context, sf_request_row row, sf_error *error) {
    census *sums = context;
    sf_token_model *tokens = sums->tokens;
    if (!sf_quantity_check(&tokens->prompt, row, error) ||
        !sf_quantity_check(&tokens->output, row, error))
        return false;
    sf_job_tokens job = sf_tokens_draw(tokens, row, sums->stream);
    tokens->mean_prompt += sf_quantity_mean(&tokens->prompt, row);
    tokens->mean_output += sf_quantity_mean(&tokens->output, row);
    tokens->least_tokens = sf_min(tokens->least_tokens, job.prompt + job.output - 1);
    sf_lone_jobs_add(&tokens->expected, tokens, job);
    sums->with_prefix += job.prefix_id_count > 0;
    return true;
}

static const sf_entry *first_column(const sf_section *section, const sf_token_model *tokens) {
    return sf_section_find(section, tokens->prompt.column   ? "prompt_tokens"
                                    : tokens->output.column ? "output_tokens"
                                                            : "prefix_hashes");
}

static bool count_draws(census *sums, sf_error *error) {
    const sf_token_model *tokens = sums->tokens;
    bool drawn = sf_quantity_is_drawn(&tokens->prompt) || sf_quantity_is_drawn(&tokens->output);
    for (int i = 0; i < (drawn ? DRAWS : 1); i++)
        if (!count_job(sums, (sf_request_row){0}, error)) return false;
    return true;
}

bool sf_tokens_settle(const sf_loader *loader, sf_workload *workload, int32_t index) {
    const sf_model *model = &workload->models[index];
    sf_token_model *tokens = model->tokens;
    if (!tokens) return true;
    sf_error *error = loader->error;
    const sf_section *section = sf_sections_model(workload->sections, model->name);
    const sf_process *process = model->arrivals ? model->arrivals : &workload->arrivals;
    const sf_entry *column = first_column(section, tokens);
    if (column && !process->trace)
        return sf_refuse(section, column, error,
                         "%s: \"%.200s\" would be a column of an arrival trace, and model "
                         "\"%.200s\" has none; add `arrivals = FILE` to it or to [workload]",
                         column->key, column->value, model->name);
    census sums = {tokens, sf_random_stream(0, "census", NULL)};
    if (!sums.stream) return sf_no_memory(error);
    tokens->least_tokens = INT64_MAX;
    bool ok = column ? sf_requests_visit(process, index, count_job, &sums, error)
                     : count_draws(&sums, error);
    gsl_rng_free(sums.stream);
    if (!ok) return sf_blame(section, column, error);
    if (tokens->expected.jobs == 0) tokens->least_tokens = 1;
    tokens->mean_prompt /= fmax(tokens->expected.jobs, 1);
    tokens->mean_output /= fmax(tokens->expected.jobs, 1);
    const sf_entry *ids = sf_section_find(section, "prefix_hashes");
    if (ids && sums.with_prefix == 0)
        sf_warn(loader->caveats,
                "%s.prefix_hashes: no request has any \"%s\", so none shares a prefix", model->name,
                ids->value);
    return true;
}

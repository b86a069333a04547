#include "workloads/keys.h"

#include "base/options.h"
#include "workloads/workload.h"

#include <math.h>
#include <string.h>
#include <strings.h>

// Far enough from the end of an int64_t that adding a run's time to it is safe.
#define LONGEST_NS 1e18

const sf_option sf_workload_keys[] = {
    SF_OPTION(sf_workload, seed, "seed", INTEGER, "1", "chooses the jobs and their times"),
    SF_OPTION(sf_workload, warmup, "warmup", INTEGER, "0", "first jobs left out of the statistics",
              .max = INFINITY),
    SF_OPTION(sf_workload, unmatched, "unmatched", TEXT, NULL,
              "for a trace's names that match no model: refuse, skip, share or a model"),
    {0},
};

const sf_option sf_fleet_keys[] = {
    SF_OPTION(sf_workload, gpus, "gpus", INTEGER, "1", "in the fleet", .min = 1,
              .max = SF_MOST_GPUS),
    SF_OPTION(sf_workload, route, "route", CHOICE, "least-loaded", "how a job's GPU is chosen",
              .choices =
                  (const char *const[]){"least-loaded", "round-robin", "random", "prefix", NULL}),
    SF_OPTION(sf_workload, gpu_index, "gpu_index", INTEGER, NULL, "run only this GPU's jobs",
              .max = SF_MOST_GPUS - 1),
    {0},
};

const sf_option sf_process_keys[] = {
    SF_OPTION(sf_process, sigma, "sigma", REAL, "1.5", "of the log of the gaps", .max = 20),
    SF_OPTION(sf_process, rate, "rate", REAL, NULL, "jobs per second", .max = INFINITY),
    SF_OPTION(sf_process, jobs, "jobs", INTEGER, NULL, "how many arrive", .min = 1, .max = 1e9),
    SF_OPTION(sf_process, duration_ns, "duration", DURATION, NULL, "how long they arrive for",
              .min = 1, .max = LONGEST_NS),
    SF_OPTION(sf_process, clients, "clients", INTEGER, "1", "jobs outstanding", .min = 1,
              .max = 1e7),
    {0},
};

const sf_option sf_shaping_keys[] = {
    SF_OPTION(sf_process, busiest_ns, "busiest", DURATION, NULL,
              "take the window of this length with the most requests", .min = 1, .max = LONGEST_NS),
    SF_OPTION(sf_process, overlay, "overlay", REAL, "1", "copies of the trace, shifted in time",
              .min = 1e-6, .max = 1e6),
    SF_OPTION(sf_process, rescaling, "rescale", CHOICE, "time", "how a trace is brought to `rate`",
              .choices = (const char *const[]){"time", "overlay", NULL}),
    {0},
};

const sf_option sf_own_seed_key[] = {
    SF_OPTION(sf_process, seed, "seed", INTEGER, NULL, "in place of the workload's"),
    {0},
};

const sf_option sf_estimate_key[] = {
    {"estimate", SF_OPTION_CHOICE, .help = "what policies are told of a job's steps",
     .choices = (const char *const[]){"mean", "exact", NULL}},
    {0},
};

const sf_option sf_model_keys[] = {
    SF_OPTION(sf_model, share, "share", REAL, "1", "its weight among the jobs", .max = 1e18),
    SF_OPTION(sf_model, replicas, "replicas", INTEGER, "8", "sets of buffers", .min = 1,
              .max = 1e6),
    SF_OPTION(sf_model, weights_bytes, "weights", BYTES, NULL, "GPU memory that replicas share",
              .max = 1e18),
    SF_OPTION(sf_model, replica_bytes, "replica_memory", BYTES, NULL, "GPU memory of each replica",
              .max = 1e18),
    SF_OPTION(sf_model, match, "match", TEXT, NULL, "patterns for its names in a trace"),
    SF_OPTION(sf_model, priority, "priority", INTEGER, "0", "higher goes first"),
    SF_OPTION(sf_model, deadline_ns, "deadline", DURATION, NULL, "after arrival", .min = 1,
              .max = LONGEST_NS),
    SF_OPTION(sf_model, depth, "depth", LIMIT, NULL, "slices of a job in flight", .min = 1,
              .max = INT32_MAX),
    SF_OPTION(sf_model, torch, "torch", TEXT, NULL, "MODULE:FUNCTION or FILE.py:FUNCTION"),
    SF_OPTION(sf_model, input, "input", TEXT, NULL, "the shapes and types of its inputs"),
    SF_OPTION(sf_model, output, "output", TEXT, NULL, "likewise, of its outputs, for a server"),
    SF_OPTION(sf_model, plugin, "plugin", TEXT, NULL, "a shared object with its CUDA code"),
    {0},
};

const sf_option sf_batch_keys[] = {
    SF_OPTION(sf_model, max_batch, "max_batch", INTEGER, "1", "the most jobs in a batch", .min = 1,
              .max = SF_LARGEST_BATCH),
    SF_OPTION(sf_model, batch_delay_ns, "batch_delay", DURATION, "0",
              "how long the oldest job may wait for a full batch", .max = LONGEST_NS),
    {0},
};

// The defaults of a step's limits and of `kv_block` are those of vLLM's server.
const sf_option sf_token_keys[] = {
    SF_OPTION(sf_token_model, max_jobs, "max_batch", INTEGER, "256", "the most jobs in a step",
              .min = 1, .max = SF_LARGEST_BATCH),
    SF_OPTION(sf_token_model, max_tokens, "max_batch_tokens", INTEGER, "2048",
              "the most tokens in a step", .min = 1, .max = SF_LARGEST_QUANTITY),
    SF_OPTION(sf_token_model, max_context, "max_context", INTEGER, NULL,
              "the most tokens that a job may hold", .min = 1, .max = 1e12),
    SF_OPTION(sf_token_model, kv_tokens, "kv_tokens", INTEGER, NULL, "room in the KV pool",
              .min = 1, .max = 1e12),
    SF_OPTION(sf_token_model, kv_token_bytes, "kv_per_token", BYTES, NULL,
              "GPU memory of each token in the KV pool", .min = 1, .max = 1e12),
    SF_OPTION(sf_token_model, kv_block, "kv_block", INTEGER, "16", "tokens in a block of the pool",
              .min = 1, .max = 1e6),
    SF_OPTION(sf_token_model, prefix_block, "prefix_block", INTEGER, "512",
              "tokens for each of prefix_hashes", .min = 1, .max = SF_LARGEST_QUANTITY),
    {0},
};

const sf_option sf_token_source_keys[] = {{"step_costs", SF_OPTION_TEXT},
                                          {"prompt_tokens", SF_OPTION_TEXT},
                                          {"output_tokens", SF_OPTION_TEXT},
                                          {"prefix_hashes", SF_OPTION_TEXT},
                                          {0}};

const sf_option sf_synthetic_keys[] = {
    SF_OPTION(sf_synthetic, kernels, "kernels", INTEGER, "1", "in a job", .min = 1, .max = 1e7),
    SF_OPTION(sf_synthetic, blocks, "blocks", INTEGER, "1", "in a kernel", .min = 1,
              .max = INT32_MAX),
    SF_OPTION(sf_synthetic, threads, "threads", INTEGER, "256", "in a block", .min = 1,
              .max = INT32_MAX),
    SF_OPTION(sf_synthetic, registers, "registers", INTEGER, "32", "of a thread", .max = INT32_MAX),
    SF_OPTION(sf_synthetic, shared_bytes, "shared_memory", BYTES, "0", "of a block",
              .max = INT32_MAX),
    SF_OPTION(sf_synthetic, block_ns, "block_time", DURATION, NULL, "how long a block runs",
              .min = 1, .max = 86400e9),
    {0},
};

const sf_option sf_partition_keys[] = {
    {"sms", SF_OPTION_INTEGER, .help = "how many SMs it has, or rest", .min = 1, .max = 1e6},
    {0},
};

// Keys whose values no table can parse.
static const sf_option policy_key[] = {{"policy"}, {0}};
static const sf_option arrivals_key[] = {{"arrivals"}, {0}};
static const sf_option other_model_keys[] = {{"profile"},   {"grain"}, {"steps"}, {"batch_sizes"},
                                             {"partition"}, {"on"},    {0}};

#define ARRIVAL_TABLES arrivals_key, sf_process_keys, sf_shaping_keys, sf_arrival_trace_keys

static const sf_option *const arrival_tables[] = {ARRIVAL_TABLES, NULL};
static const sf_option *const workload_tables[] = {ARRIVAL_TABLES, sf_workload_keys, sf_fleet_keys,
                                                   policy_key,     sf_estimate_key,  NULL};
static const sf_option *const model_tables[] = {other_model_keys,
                                                sf_model_keys,
                                                sf_synthetic_keys,
                                                sf_profile_keys,
                                                ARRIVAL_TABLES,
                                                sf_own_seed_key,
                                                sf_estimate_key,
                                                sf_batch_keys,
                                                sf_token_keys,
                                                sf_token_source_keys,
                                                NULL};

static bool is_among(const sf_option *const *tables, const char *key) {
    for (; *tables; tables++)
        if (sf_option_find(*tables, key)) return true;
    return false;
}

static void suggest_among(const sf_option *const *tables, sf_suggestion *suggestion) {
    for (; *tables; tables++) sf_options_suggest(*tables, suggestion);
}

const char *sf_after_prefix(const char *key, const char *prefix) {
    size_t length = strlen(prefix);
    return strncasecmp(key, prefix, length) == 0 && key[length] ? key + length : NULL;
}

bool sf_is_arrival_key(const char *key) {
    return is_among(arrival_tables, key);
}

bool sf_is_workload_key(const char *key) {
    return is_among(workload_tables, key) && !sf_option_find(policy_key, key);
}

void sf_suggest_workload_keys(sf_suggestion *suggestion) {
    suggest_among(workload_tables, suggestion);
}

static bool has_model_prefix(const char *key) {
    return sf_after_prefix(key, SF_USER_PREFIX) || sf_after_prefix(key, SF_PROFILE_PREFIX) ||
           sf_after_prefix(key, SF_SIZES_PREFIX);
}

bool sf_check_key(const char *model, const char *key, sf_error *error) {
    const sf_option *const *tables = model ? model_tables : workload_tables;
    if (is_among(tables, key) || (model && has_model_prefix(key))) return true;
    if (is_among(model ? workload_tables : model_tables, key) || has_model_prefix(key))
        return sf_bad_input(error, "\"%.200s\" belongs %s", key,
                            model ? "in [workload]" : "to a model, not to [workload]");
    sf_suggestion suggestion = {.typed = key};
    suggest_among(tables, &suggestion);
    return sf_bad_input(error, "unknown key \"%.200s\" in [%s%.200s]%s", key,
                        model ? "model " : "workload", model ? model : "", suggestion.text);
}

bool sf_check_partition_key(const char *partition, const char *key, sf_error *error) {
    return sf_option_find(sf_partition_keys, key) ||
           sf_bad_input(error,
                        "unknown key \"%.200s\" in [partition %.200s], whose only key is `sms`",
                        key, partition);
}

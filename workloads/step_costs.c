#include "workloads/step_costs.h"

#include "base/array.h"

#include <math.h>

// Attention ends when its longest job does, so a step whose jobs hold uneven contexts costs as if
// they were this much nearer to the longest. Samples cannot show it: it is from two vLLM servers.
static const double unevenness = 0.04;

static double tokens_ns(const sf_step_costs *costs, double tokens) {
    int32_t low = 0, high = costs->knot_count - 1;
    const double *at = costs->knot_tokens, *ns = costs->knot_ns;
    if (high < 1 || tokens <= at[0]) return ns[0];
    // Past the samples it goes on with the slope of their upper half, which no one sample sets.
    if (tokens >= at[high]) {
        while (low + 1 < high && at[low + 1] <= at[high] / 2) low++;
        return ns[high] + fmax(0, ns[high] - ns[low]) * (tokens - at[high]) / (at[high] - at[low]);
    }
    while (high - low > 1) {
        int32_t middle = (low + high) / 2;
        *(at[middle] <= tokens ? &low : &high) = middle;
    }
    return ns[low] + (ns[high] - ns[low]) * (tokens - at[low]) / (at[high] - at[low]);
}

void sf_step_costs_guess(sf_step_costs *costs, int64_t tokens, int64_t step_ns) {
    if (costs->knot_count > 0 && (double)tokens <= costs->knot_tokens[costs->knot_count - 1])
        return;
    costs->knot_tokens[costs->knot_count] = (double)tokens;
    costs->knot_ns[costs->knot_count++] = (double)step_ns;
}

void sf_attention_units(const sf_step_work *work, double units[SF_ATTENTION_TERMS]) {
    double context = (double)work->decode_context;
    context +=
        unevenness * fmax(0, (double)work->longest_context * (double)work->decodes - context);
    units[SF_TERM_PREFILL_PAIRS] = work->prefill_pairs;
    units[SF_TERM_PREFILL_CONTEXT] = (double)work->prefill_context;
    units[SF_TERM_DECODES] = (double)work->decodes;
    units[SF_TERM_DECODE_CONTEXT] = context;
    units[SF_TERM_MIXED_CONTEXT] = work->prefill_tokens > 0 ? context : 0;
}

int64_t sf_step_cost_ns(const sf_step_costs *costs, const sf_step_work *work) {
    double units[SF_ATTENTION_TERMS];
    sf_attention_units(work, units);
    double ns = tokens_ns(costs, (double)(work->prefill_tokens + work->decodes));
    for (int term = 0; term < SF_ATTENTION_TERMS; term++) ns += costs->term_ns[term] * units[term];
    return (int64_t)(fmin(fmax(ns, 1), 0x1p50) + 0.5);
}

bool sf_step_is_far_outside(const sf_step_costs *costs, const sf_step_work *work) {
    if (costs->sample_count == 0) return false;
    return work->prefill_tokens + work->decodes > 2 * costs->most_tokens ||
           work->prefill_context > 2 * (costs->most_prefill_context + costs->most_tokens) ||
           work->decode_context > 2 * costs->most_decode_context;
}

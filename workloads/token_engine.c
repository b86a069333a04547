#include "workloads/token_engine.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Sizes double up to `least_gap`. From there each doubling is cut into at most `parts`.
static int64_t next_size(int64_t size, int64_t least_gap, int64_t parts) {
    int64_t power = 1;
    while (2 * power <= size) power *= 2;
    return size + sf_max(sf_min(size, least_gap), power / parts);
}

static void add_size(sf_engine_request *request, int64_t tokens, int64_t jobs, bool reads) {
    sf_step_size *size = &request->sizes[request->size_count++];
    // Each job, and the padding, may leave one piece partly empty.
    *size = (sf_step_size){(int32_t)tokens, (int32_t)jobs,
                           reads ? (int32_t)(tokens / SF_PIECE_TOKENS + jobs + 1) : 0};
    snprintf(size->name, sizeof size->name, "%s.%d", reads ? "prefill" : "decode", size->tokens);
}

// Reading the weights takes most of a small step's time, so only large ones need close sizes.
void sf_step_sizes_choose(sf_engine_request *request, int64_t max_jobs, int64_t max_tokens) {
    request->size_count = 0;
    for (int64_t jobs = 1; jobs < max_jobs; jobs = next_size(jobs, 16, 2))
        add_size(request, jobs, jobs, false);
    add_size(request, max_jobs, max_jobs, false);
    for (int64_t tokens = 32; tokens < max_tokens; tokens = next_size(tokens, 128, 4))
        add_size(request, tokens, sf_min(tokens, max_jobs), true);
    add_size(request, max_tokens, max_jobs, true);
}

void sf_step_sizes_read(sf_engine_request *request, const char *const *names, int32_t count,
                        int64_t max_tokens) {
    request->size_count = 0;
    for (int32_t i = 0; i < count && i < SF_MOST_STEP_SIZES; i++) {
        const char *dot = strchr(names[i], '.');
        int64_t tokens = dot ? sf_clamp(strtol(dot + 1, NULL, 10), 1, SF_MOST_LIVE_STEP_TOKENS) : 1;
        bool reads = names[i][0] == 'p';
        add_size(request, tokens, tokens, reads);
        if (strcmp(request->sizes[i].name, names[i]) != 0) break;
        if (i == count - 1 && reads && tokens >= max_tokens) return;
    }
    request->size_count = 0;
}

int32_t sf_step_size_for(const sf_engine_request *request, int64_t prefill_tokens,
                         int64_t decodes) {
    const sf_step_size *size = request->sizes;
    while (size->tokens < prefill_tokens + decodes || (prefill_tokens > 0 && size->pieces == 0))
        size++;
    return (int32_t)(size - request->sizes);
}

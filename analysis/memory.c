#include "analysis/memory.h"

#include "analysis/fleet.h"
#include "analysis/jobs.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>

static double amount_of(const sf_stored_run *run, int32_t model, const char *key) {
    const char *text = sf_model_option(run, model, key);
    double amount = text ? strtod(text, NULL) : 0;
    return amount > 0 ? amount : NAN;
}

// A token model's one replica has its KV pool too.
static double replicas_bytes(const sf_stored_run *run, int32_t model) {
    double pool_bytes = amount_of(run, model, "kv_tokens") * amount_of(run, model, "kv_per_token");
    if (!isnan(pool_bytes)) return pool_bytes + fmax(amount_of(run, model, "replica_memory"), 0);
    return amount_of(run, model, "replicas") * amount_of(run, model, "replica_memory");
}

sf_model_memory sf_memory_of(const sf_stored_run *run, int32_t model) {
    double weights_bytes = amount_of(run, model, "weights");
    return (sf_model_memory){weights_bytes, amount_of(run, model, "replica_memory"),
                             weights_bytes + replicas_bytes(run, model)};
}

double sf_memory_on(const sf_stored_run *run, int32_t gpu_index) {
    double known_bytes = 0;
    for (int32_t i = 0; i < run->model_count; i++)
        if (sf_gpu_holds(run, gpu_index, i))
            known_bytes +=
                fmax(sf_memory_of(run, i).weights_bytes, 0) + fmax(replicas_bytes(run, i), 0);
    return known_bytes;
}

void sf_memory_print(FILE *out, const sf_stored_run *run) {
    sf_gpu_span gpus = sf_gpus_of(run);
    double known_bytes = 0;
    for (int32_t i = 0; i < gpus.count; i++)
        known_bytes = fmax(known_bytes, sf_memory_on(run, gpus.first + i));
    fprintf(out, "memory %s%s", known_bytes > 0 ? sf_rough_bytes(known_bytes).text : "unknown",
            known_bytes > 0 && gpus.count > 1 ? " on the fullest GPU" : "");
    const char *separator = ", and unknown for ";
    for (int32_t i = 0; known_bytes > 0 && i < run->model_count; i++) {
        if (!sf_run_holds(run, i) || !isnan(sf_memory_of(run, i).total_bytes)) continue;
        fprintf(out, "%s%s", separator, run->models[i].name);
        separator = ", ";
    }
    fputc('\n', out);
}

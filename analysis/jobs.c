#include "analysis/jobs.h"

#include <string.h>

const char *sf_model_option(const sf_stored_run *run, int32_t model, const char *key) {
    const char *name = run->models[model].name;
    size_t length = strlen(name);
    for (size_t i = 0; i < run->options.count; i++) {
        const char *full = run->options.items[i].key;
        if (strncmp(full, name, length) == 0 && full[length] == '.' &&
            strcmp(full + length + 1, key) == 0)
            return run->options.items[i].value;
    }
    return NULL;
}

int32_t sf_model_index(const sf_stored_run *run, const char *name) {
    for (int32_t i = 0; i < run->model_count; i++)
        if (strcmp(run->models[i].name, name) == 0) return i;
    return SF_ALL_MODELS;
}

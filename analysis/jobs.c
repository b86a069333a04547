#include "analysis/jobs.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *sf_model_option(const sf_stored_run *run, int32_t model, const char *key) {
    char *full = sf_format("%s.%s", run->models[model].name, key);
    const char *value = full ? sf_settings_get(&run->options, full) : NULL;
    free(full);
    return value;
}

int32_t sf_model_index(const sf_stored_run *run, const char *name) {
    for (int32_t i = 0; i < run->model_count; i++)
        if (strcmp(run->models[i].name, name) == 0) return i;
    return SF_ALL_MODELS;
}

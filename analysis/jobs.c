#include "analysis/jobs.h"

#include "base/text.h"

#include <stdlib.h>

const char *sf_model_option(const sf_stored_run *run, int32_t model, const char *key) {
    char *full = sf_format("%s.%s", run->models[model].name, key);
    const char *value = full ? sf_settings_get(&run->options, full) : NULL;
    free(full);
    return value;
}

int32_t sf_model_index(const sf_stored_run *run, const char *name) {
    ptrdiff_t place = sf_settings_place(&run->model_names, name);
    return place < 0 ? SF_ALL_MODELS : (int32_t)place;
}

#include "workloads/shipped_batches.h"

#include "base/shipped.h"

#include <stdio.h>
#include <string.h>

#define SIZED_SUFFIX ".csv.gz"

char *sf_shipped_batch_profile(const char *name, int32_t size) {
    char suffix[32];
    snprintf(suffix, sizeof suffix, "-%d" SIZED_SUFFIX, size);
    return sf_shipped_named("profiles", name, suffix, &(sf_error){0});
}

bool sf_shipped_batch_sizes(const char *name, sf_settings *sizes, sf_error *error) {
    glob_t paths;
    if (!sf_shipped_list("profiles", SIZED_SUFFIX, &paths, error)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < paths.gl_pathc; i++) {
        char *file = strrchr(paths.gl_pathv[i], '/') + 1, *dash = strrchr(file, '-');
        if (!dash) continue;
        *dash++ = '\0';
        dash[strcspn(dash, ".")] = '\0';
        if (strcmp(file, name) == 0) ok = sf_settings_put(sizes, dash, "", error);
    }
    globfree(&paths);
    return ok;
}

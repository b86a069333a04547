#include "analysis/caption.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *place_of(const sf_stored_run *run) {
    return run->gpu ? run->gpu : file_name(run->device);
}

static const char *manner_of(const sf_stored_run *run) {
    if (!sf_is_live(run)) return "simulated";
    return strcmp(run->execution, "real") == 0       ? "measured with real models"
           : strcmp(run->execution, "stand-in") == 0 ? "measured with stand-ins"
           : strcmp(run->execution, "mixed") == 0    ? "measured with some stand-ins"
                                                     : "measured";
}

static bool share_workload(const sf_stored_run *a, const sf_stored_run *b) {
    return strcmp(file_name(a->workload), file_name(b->workload)) == 0;
}

static bool share_place(const sf_stored_run *a, const sf_stored_run *b) {
    return strcmp(manner_of(a), manner_of(b)) == 0 && strcmp(place_of(a), place_of(b)) == 0;
}

static bool is_first(const sf_groups *groups, size_t index,
                     bool (*share)(const sf_stored_run *, const sf_stored_run *)) {
    for (size_t i = 0; i < index; i++)
        if (share(sf_group_run(&groups->items[i]), sf_group_run(&groups->items[index])))
            return false;
    return true;
}

char *sf_caption(const sf_groups *groups) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return NULL;
    for (size_t i = 0; i < groups->count; i++)
        if (is_first(groups, i, share_workload))
            fprintf(out, "%s%s", i ? " and " : "",
                    file_name(sf_group_run(&groups->items[i])->workload));
    double rate = sf_group_run(groups->items)->rate;
    for (size_t i = 1; i < groups->count; i++)
        if (sf_group_run(&groups->items[i])->rate != rate) rate = NAN;
    if (isfinite(rate)) fprintf(out, " at %.6g jobs/s", rate);
    for (size_t i = 0; i < groups->count; i++) {
        const sf_stored_run *run = sf_group_run(&groups->items[i]);
        if (is_first(groups, i, share_place))
            fprintf(out, "%s%s on %s", i ? " and " : ", ", manner_of(run), place_of(run));
    }
    if (fclose(out) == 0) return text;
    free(text);
    return NULL;
}

#include "devices/gpu_set.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

sf_gpu_set sf_gpu_range(int64_t first, int64_t count) {
    sf_gpu_set set = {0};
    for (int64_t gpu = first; gpu < first + count; gpu++) sf_gpu_set_put(&set, gpu, true);
    return set;
}

int32_t sf_gpu_set_count(const sf_gpu_set *set) {
    int32_t count = 0;
    for (size_t i = 0; i < SF_COUNT(set->words); i++) count += __builtin_popcountll(set->words[i]);
    return count;
}

// Moves past a number and the spaces around it. Gives -1 if there is none.
static int64_t take_number(const char **at) {
    *at += strspn(*at, " \t");
    if (!isdigit((unsigned char)**at)) return -1;
    char *end;
    int64_t number = strtoll(*at, &end, 10);
    *at = end + strspn(end, " \t");
    return number;
}

bool sf_gpu_set_parse(sf_gpu_set *set, const char *text, int64_t gpus, sf_error *error) {
    bool all = strcasecmp(text, "all") == 0;
    *set = sf_gpu_range(0, all ? gpus : 0);
    for (const char *at = text; !all && *at; at += *at == ',') {
        int64_t first = take_number(&at), last = first;
        if (*at == '-') at++, last = take_number(&at);
        if (first < 0 || last < first)
            return sf_bad_input(
                error, "on: \"%.200s\" is not a list of GPUs, such as `0-2, 5` or `all`", text);
        if (last >= gpus)
            return sf_bad_input(error,
                                "on: there is no GPU %" PRId64 ", since `gpus` is %" PRId64
                                " and they count from 0; raise `gpus` in [workload]",
                                last, gpus);
        for (; first <= last; first++) sf_gpu_set_put(set, first, true);
    }
    return true;
}

char *sf_gpu_set_text(const sf_gpu_set *set) {
    char *text = strdup("");
    for (int first = 0, last = 0; text && first < SF_MOST_GPUS; first = ++last) {
        if (!sf_gpu_set_has(set, first)) continue;
        while (last + 1 < SF_MOST_GPUS && sf_gpu_set_has(set, last + 1)) last++;
        char *before = text;
        const char *comma = *before ? ", " : "";
        text = first == last ? sf_format("%s%s%d", before, comma, first)
                             : sf_format("%s%s%d-%d", before, comma, first, last);
        free(before);
    }
    return text;
}

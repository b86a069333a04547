#include "traces/keys.h"

#include "base/options.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KEY(field, name, type, ...) SF_OPTION(sf_keys, field, name, type, NULL, __VA_ARGS__)

const sf_option sf_profile_keys[] = {
    KEY(profiler_step, "profiler_step", INTEGER, "take the range ProfilerStep#N", .max = 0x1p62),
    KEY(annotation, "annotation", TEXT, "take an annotation or NVTX range; * matches any text"),
    KEY(iteration_text, "iteration", TEXT,
        "which repeat to take: a number from 1, typical, or all"),
    KEY(profile_window, "profile_window", TEXT,
        "take the stages that start in FROM..UNTIL, timed from the first: 2ms..5ms"),
    KEY(streams, "stream", TEXT, "take these streams: 7, or 7,20"),
    KEY(gpu, "gpu", INTEGER, "take this GPU, not the busiest", .max = 0x1p62),
    KEY(process, "process", INTEGER, "take this process, not the busiest", .max = 0x1p62),
    KEY(profile_model, "profile_model", TEXT, "the model to take from a run database"),
    KEY(profile_name, "profile_name", TEXT, "which of that model's profiles to take"),
    KEY(profile_batch, "profile_batch", INTEGER,
        "which of its batch sizes to take, not the smallest", .min = 1, .max = INT32_MAX),
    {0},
};

const sf_option sf_arrival_trace_keys[] = {
    KEY(time_column, "time_column", TEXT,
        "the column or JSON key with the times; a.b is a nested key"),
    KEY(time_unit, "time_unit", TEXT, "the unit of those times: ns, us, ms or s"),
    KEY(model_column, "model_column", TEXT, "the one with its model, or none"),
    KEY(arrival_window, "window", TEXT, "take the requests in FROM..UNTIL: 10min..20min"),
    {0},
};

static bool parse_window(const char *key, const char *text, sf_window *window, sf_error *error) {
    return !text || sf_parse_window(text, &window->from_ns, &window->until_ns, error) ||
           sf_fail_at(error, "%s", key);
}

static bool parse_iteration(const char *text, int64_t *iteration, sf_error *error) {
    if (!text) return true;
    if (strcasecmp(text, "typical") == 0)
        *iteration = SF_ITERATION_TYPICAL;
    else if (strcasecmp(text, "all") == 0)
        *iteration = SF_ITERATION_ALL;
    else if (!sf_parse_integer(text, iteration, error) || *iteration < 1)
        return sf_bad_input(error, "iteration: \"%.200s\" is not a number from 1, typical or all",
                            text);
    return true;
}

static bool parse_unit(const char *text, int *scale, sf_error *error) {
    if (!text) return true;
    char *one = sf_format("1 %s", text);
    if (!one) return sf_no_memory(error);
    int64_t ns;
    bool ok = sf_parse_duration(one, &ns, error) && ns <= SF_SECOND;
    free(one);
    for (*scale = 0; ok && ns > 1; ns /= 10) ++*scale;
    return ok || sf_bad_input(error, "time_unit: \"%.200s\" is not ns, us, ms or s", text);
}

static bool check_streams(const char *list, sf_error *error) {
    return !list || (strpbrk(list, "0123456789") && !list[strspn(list, "0123456789, ")]) ||
           sf_bad_input(error, "stream: \"%.200s\" is not a list of numbers such as 7,20", list);
}

bool sf_next_stream(const char **list, int64_t *stream) {
    if (!*list || !*(*list += strspn(*list, ", "))) return false;
    char *end;
    *stream = strtoll(*list, &end, 10);
    *list = end;
    return true;
}

bool sf_keys_take_stream(const sf_keys *keys, int64_t stream) {
    int64_t listed;
    for (const char *list = keys->streams; sf_next_stream(&list, &listed);)
        if (listed == stream) return true;
    return !keys->streams;
}

static bool set_key(const sf_setting *setting, sf_keys *keys, sf_error *error) {
    if (strcmp(setting->key, "model") == 0) {
        keys->model = setting->value;
        return true;
    }
    const sf_option *option = sf_option_find(sf_profile_keys, setting->key);
    if (!option) option = sf_option_find(sf_arrival_trace_keys, setting->key);
    if (!option) return sf_bad_input(error, "unknown key \"%.200s\"", setting->key);
    return sf_option_set(option, keys, setting->value, error);
}

bool sf_keys_parse(const sf_settings *settings, sf_keys *keys, sf_error *error) {
    *keys = (sf_keys){.profiler_step = -1, .gpu = -1, .process = -1, .window = {0, SF_NEVER}};
    for (size_t i = 0; settings && i < settings->count; i++)
        if (!set_key(&settings->items[i], keys, error)) return false;
    return parse_window("profile_window", keys->profile_window, &keys->window, error) &&
           parse_window("window", keys->arrival_window, &keys->window, error) &&
           parse_iteration(keys->iteration_text, &keys->iteration, error) &&
           parse_unit(keys->time_unit, &keys->time_scale, error) &&
           check_streams(keys->streams, error);
}

void sf_keys_free(sf_keys *keys) {
    sf_options_free(sf_profile_keys, keys);
    sf_options_free(sf_arrival_trace_keys, keys);
}

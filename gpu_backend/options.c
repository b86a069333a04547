#include "gpu_backend/options.h"

#include "base/options.h"
#include "base/units.h"

#include <string.h>

static const char *const signals[] = {"flag", "event", "callback", NULL};

const sf_option sf_gpu_options[] = {
    SF_OPTION(sf_gpu_choices, signal, "signal", CHOICE, "flag",
              "how the host learns that a slice is complete", .choices = signals),
    SF_OPTION(sf_gpu_choices, ahead, "ahead", FLAG, "no",
              "launch a job's next slice early, behind a flag that the host releases"),
    SF_OPTION(sf_gpu_choices, graph_per_priority, "graph_per_priority", FLAG, "yes",
              "keep a copy of each slice for each priority; `no` starts sooner and saves memory"),
    SF_OPTION(sf_gpu_choices, time_confined, "time_confined", FLAG, "yes",
              "also time a real model's stages on parts of the GPU, for the simulator"),
    SF_OPTION(sf_gpu_choices, watchdog_ns, "watchdog", DURATION, "10s",
              "end the run once the slices in flight are this much overdue", .min = SF_MS,
              .max = 1e6 * SF_SECOND),
    {0},
};

static bool choose(const sf_setting *setting, sf_gpu_choices *choices, sf_error *error) {
    const char *name = setting->key + (strncmp(setting->key, "gpu.", 4) == 0 ? 4 : 0);
    const sf_option *option = sf_option_find(sf_gpu_options, name);
    if (option) return sf_option_set(option, choices, setting->value, error);
    sf_suggestion suggestion = {.typed = name};
    sf_options_suggest(sf_gpu_options, &suggestion);
    return sf_bad_input(error, "the GPU backend has no option \"%s\"%s", name, suggestion.text);
}

bool sf_gpu_choose(const sf_settings *options, sf_gpu_choices *choices, sf_error *error) {
    if (!sf_options_reset(sf_gpu_options, choices, error)) return false;
    for (size_t i = 0; options && i < options->count; i++)
        if (!choose(&options->items[i], choices, error)) return false;
    if (choices->ahead && choices->signal != SF_SIGNAL_FLAG)
        return sf_bad_input(error, "gpu.ahead=yes needs gpu.signal=flag");
    return true;
}

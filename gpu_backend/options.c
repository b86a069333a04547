#include "base/units.h"
#include "gpu_backend/gpu.h"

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

#include "testbed/calibration/launch.h"

#include "base/array.h"
#include "base/units.h"
#include "devices/nearest.h"
#include "sim/sim.h"
#include "testbed/run/burst.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { JOBS_PER_MODEL = 16, LEAST_ROUNDS = 5, MOST_ROUNDS = 64, FIT_STEPS = 2, STEP_NS = 500 };

// A shared host's speed wanders from one second to the next, so rounds go on for up to this long.
#define MEASURING_NS (12 * SF_SECOND)

// The host is the limit if this much of what is added to each launch shows in the whole.
#define HOST_BOUND 0.8

typedef struct burst {
    sf_dispatcher_config config;
    sf_arrival *jobs;
    int32_t job_count;
    int64_t launches;
} burst;

// The first round warms the backend up.
static bool measure(const burst *self, int64_t *span_ns, FILE *notes, sf_error *error) {
    if (!sf_time_burst(&self->config, self->jobs, self->job_count, span_ns, error)) return false;
    int64_t spans_ns[MOST_ROUNDS], until_ns = sf_clock_ns() + MEASURING_NS;
    int32_t rounds = 0;
    while (rounds < LEAST_ROUNDS || (rounds < MOST_ROUNDS && sf_clock_ns() < until_ns))
        if (!sf_time_burst(&self->config, self->jobs, self->job_count, &spans_ns[rounds++], error))
            return false;
    *span_ns = sf_sort_for_median(spans_ns, rounds);
    fprintf(notes,
            "; launch, of the models kernel by kernel\n;   %" PRId64 " in %" PRId64
            "; %d rounds took from %" PRId64 " to %" PRId64 "\n",
            self->launches, *span_ns, rounds, spans_ns[0], spans_ns[rounds - 1]);
    return true;
}

static bool simulate(const burst *self, sf_device device, int64_t launch_ns, int64_t *span_ns,
                     sf_error *error) {
    device.launch_ns = launch_ns;
    sf_dispatcher_config config = self->config;
    config.backend = sf_sim_open(&(sf_sim_config){&device, SF_CALIBRATION_QUEUES}, error);
    if (!config.backend) return false;
    bool ok = sf_time_burst(&config, self->jobs, self->job_count, span_ns, error);
    config.backend->ops->close(config.backend);
    return ok;
}

// Newton's method, from what a probe kernel cost.
static bool fit(const burst *self, sf_device *device, FILE *notes, sf_error *error) {
    int64_t live_ns, here_ns, slower_ns, launch_ns = device->launch_ns;
    if (!measure(self, &live_ns, notes, error)) return false;
    for (int i = 0; i < FIT_STEPS; i++) {
        if (!simulate(self, *device, launch_ns, &here_ns, error) ||
            !simulate(self, *device, launch_ns + STEP_NS, &slower_ns, error))
            return false;
        double slope = (double)(slower_ns - here_ns) / STEP_NS;
        if (slope < HOST_BOUND * (double)self->launches) {
            fputs(";   not used, since the host is not what limits them\n", notes);
            return true;
        }
        launch_ns = sf_max(launch_ns + llround((double)(live_ns - here_ns) / slope), 0);
    }
    return sf_device_set_number(device, "launch", launch_ns, SF_SOURCE_FITTED, error) &&
           sf_device_settle(device, error);
}

// A job is one step of its model's last profile, and the models take turns.
static void make_jobs(burst *self, sf_model *models, sf_phase *phases) {
    int32_t count = self->config.model_count;
    for (int32_t i = 0; i < count; i++) {
        models[i].grain_ns = models[i].depth = 0;
        phases[i] = (sf_phase){models[i].profile_count - 1, 1};
        self->launches +=
            (int64_t)JOBS_PER_MODEL * models[i].profiles[phases[i].profile].stage_count;
    }
    for (int32_t i = 0; i < self->job_count; i++)
        self->jobs[i] = (sf_arrival){
            .model = i % count, .phase_count = 1, .source_row = -1, .phases = &phases[i % count]};
}

bool sf_fit_launch(sf_backend *backend, const sf_model *models, int32_t count, sf_device *device,
                   FILE *notes, sf_error *error) {
    sf_spec *kbk = sf_spec_open("kbk", error);
    if (!kbk) return false;
    sf_model *copies = calloc((size_t)count, sizeof *copies);
    sf_phase *phases = calloc((size_t)count, sizeof *phases);
    burst self = {{copies, count, device, kbk, backend},
                  calloc((size_t)count, JOBS_PER_MODEL * sizeof *self.jobs),
                  count * JOBS_PER_MODEL};
    bool ok = (copies && phases && self.jobs) || sf_no_memory(error);
    if (ok) {
        for (int32_t i = 0; i < count; i++) copies[i] = models[i];
        make_jobs(&self, copies, phases);
        ok = fit(&self, device, notes, error);
    }
    free(self.jobs);
    free(phases);
    free(copies);
    sf_spec_close(kbk);
    return ok;
}

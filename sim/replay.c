#include "sim/replay.h"

#include "base/array.h"
#include "sim/sim.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct launch {
    const sf_traced_kernel *kernel;
    int32_t stream; // from 0
    sf_profile profile;
} launch;

// Each kernel is a program, and each of the recording's streams a group of one.
typedef struct replay {
    const sf_scenario *scenario;
    launch *launches;
    sf_program *programs;
    sf_stream_group *streams;
    sf_prediction *predictions;
} replay;

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_stream(const void *left, const void *right) {
    const sf_traced_kernel *a = ((const launch *)left)->kernel,
                           *b = ((const launch *)right)->kernel;
    return a->stream != b->stream ? order(a->stream, b->stream) : order(a->priority, b->priority);
}

static int by_time(const void *left, const void *right) {
    const sf_traced_kernel *a = ((const launch *)left)->kernel,
                           *b = ((const launch *)right)->kernel;
    return a->launch_ns != b->launch_ns ? order(a->launch_ns, b->launch_ns)
                                        : order(a->number, b->number);
}

static bool check_kernels(const sf_device *device, const sf_scenario *scenario, sf_error *error) {
    for (size_t i = 0; i < scenario->kernel_count; i++)
        if (!sf_device_check_stage(device, &scenario->kernels[i].stage, error))
            return sf_bad_input(error, "kernel %" PRId64 " of \"%.200s\" %s",
                                scenario->kernels[i].number, scenario->name, error->message);
    return true;
}

static sf_plan make_plan(replay *self) {
    static const sf_cut whole = {0, 1};
    size_t count = self->scenario->kernel_count;
    launch *launches = self->launches;
    for (size_t i = 0; i < count; i++) {
        const sf_traced_kernel *kernel = &self->scenario->kernels[i];
        launches[i] = (launch){kernel, .profile = {(sf_stage *)&kernel->stage, 1}};
    }
    qsort(launches, count, sizeof *launches, by_stream);
    int32_t stream = 0;
    for (size_t i = 0; i < count; i++) {
        stream += i > 0 && by_stream(&launches[i], &launches[i - 1]) != 0;
        launches[i].stream = stream;
        self->streams[stream] =
            (sf_stream_group){stream, 1, (int32_t)sf_min(launches[i].kernel->priority, INT32_MAX)};
    }
    qsort(launches, count, sizeof *launches, by_time);
    for (size_t i = 0; i < count; i++)
        self->programs[i] = (sf_program){.model_name = self->scenario->name,
                                         .profile = &launches[i].profile,
                                         .cuts = &whole,
                                         .cut_count = 1};
    return (sf_plan){self->programs, (int32_t)count, self->streams, stream + 1,
                     .log_level = SF_LOG_BLOCKS};
}

static bool keep_block(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    if (event->kind != SF_EVENT_BLOCK) return true;
    sf_prediction *prediction = &((replay *)context)->predictions[event->block.job];
    prediction->start_ns = sf_min(prediction->start_ns, event->block.start_ns);
    prediction->end_ns = sf_max(prediction->end_ns, event->block.end_ns);
    return true;
}

static bool play(replay *self, sf_backend *sim, sf_error *error) {
    int32_t count = (int32_t)self->scenario->kernel_count, seen = 0;
    int64_t first_ns = self->launches->kernel->launch_ns;
    for (int32_t next = 0; seen < count;) {
        const launch *own = &self->launches[next];
        int64_t due_ns = next < count ? own->kernel->launch_ns - first_ns : SF_NEVER;
        const int32_t *tickets;
        int32_t completed;
        if (!sim->ops->wait(sim, due_ns, &tickets, &completed, error)) return false;
        seen += completed;
        if (sim->ops->now_ns(sim) < due_ns) continue;
        sf_launch slice = {.program = next++,
                           .stream = own->stream,
                           .job = own->kernel - self->scenario->kernels,
                           .logged = true};
        self->predictions[slice.job] = (sf_prediction){SF_NEVER, 0};
        if (!sim->ops->launch(sim, &slice, error)) return false;
    }
    return true;
}

// As a recording's two clocks are: by the least time from a launch to its start.
static void align(const sf_scenario *scenario, sf_prediction *predictions) {
    int64_t offset_ns = INT64_MAX;
    for (size_t i = 0; i < scenario->kernel_count; i++)
        offset_ns = sf_min(offset_ns, predictions[i].start_ns - scenario->kernels[i].launch_ns);
    for (size_t i = 0; i < scenario->kernel_count; i++) {
        predictions[i].start_ns -= offset_ns;
        predictions[i].end_ns -= offset_ns;
    }
}

static bool simulate(replay *self, const sf_device *device, int32_t connections, sf_error *error) {
    static const sf_sim_choices spinning = {.kernels = SF_SIM_STAND_INS, .vectorise = true};
    sf_backend *sim = sf_sim_open(&(sf_sim_config){device, connections, &spinning}, error);
    if (!sim) return false;
    sf_plan plan = make_plan(self);
    bool ok = sim->ops->prepare(sim, &plan, error) &&
              sim->ops->start(sim, (sf_event_sink){keep_block, self}, error) &&
              play(self, sim, error);
    sim->ops->close(sim);
    if (ok) align(self->scenario, self->predictions);
    return ok;
}

bool sf_replay(const sf_device *device, int32_t connections, const sf_scenario *scenario,
               sf_prediction *predictions, sf_error *error) {
    size_t count = scenario->kernel_count;
    replay self = {scenario, calloc(count, sizeof(launch)), calloc(count, sizeof(sf_program)),
                   calloc(count, sizeof(sf_stream_group)), predictions};
    bool ok = ((self.launches && self.programs && self.streams) || sf_no_memory(error)) &&
              check_kernels(device, scenario, error) && simulate(&self, device, connections, error);
    free(self.launches);
    free(self.programs);
    free(self.streams);
    return ok;
}

static double relative_error(int64_t predicted_ns, int64_t recorded_ns) {
    return fabs((double)(predicted_ns - recorded_ns)) / (double)sf_max(recorded_ns, 1);
}

// Adds the makespans and their error to `score`, and fills in each kernel's error.
static void score_scenario(const sf_scenario *scenario, const sf_prediction *predictions,
                           double *errors, sf_replay_score *score) {
    const sf_traced_kernel *kernels = scenario->kernels;
    int64_t offset_ns = INT64_MAX, first_ns = INT64_MAX, recorded_ns = 0, predicted_ns = 0;
    for (size_t i = 0; i < scenario->kernel_count; i++) {
        offset_ns = sf_min(offset_ns, kernels[i].start_ns - kernels[i].launch_ns);
        first_ns = sf_min(first_ns, kernels[i].launch_ns);
    }
    for (size_t i = 0; i < scenario->kernel_count; i++) {
        int64_t end_ns = kernels[i].end_ns - offset_ns, launch_ns = kernels[i].launch_ns;
        errors[i] = relative_error(predictions[i].end_ns - launch_ns, end_ns - launch_ns);
        recorded_ns = sf_max(recorded_ns, end_ns - first_ns);
        predicted_ns = sf_max(predicted_ns, predictions[i].end_ns - first_ns);
    }
    score->recorded_ns += recorded_ns;
    score->predicted_ns += predicted_ns;
    score->makespan_error += relative_error(predicted_ns, recorded_ns);
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

bool sf_score_replay(const sf_scenario *scenarios, size_t count, const sf_prediction *predictions,
                     sf_replay_score *score, sf_error *error) {
    *score = (sf_replay_score){0};
    size_t kernels = 0;
    for (size_t i = 0; i < count; i++) kernels += scenarios[i].kernel_count;
    if (kernels == 0) return true;
    double *errors = calloc(kernels, sizeof *errors);
    if (!errors) return sf_no_memory(error);
    for (size_t i = 0, at = 0; i < count; at += scenarios[i++].kernel_count)
        score_scenario(&scenarios[i], &predictions[at], &errors[at], score);
    score->makespan_error /= (double)count;
    qsort(errors, kernels, sizeof *errors, by_value);
    score->median_error = (errors[(kernels - 1) / 2] + errors[kernels / 2]) / 2;
    for (size_t i = 0; i < kernels; i++) score->mean_error += errors[i] / (double)kernels;
    free(errors);
    return true;
}

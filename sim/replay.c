#include "sim/replay.h"

#include "sim/card.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct launch {
    const sf_traced_kernel *kernel;
    int32_t stream; // from 0
    sf_sim_stage stage;
} launch;

typedef struct replay {
    const sf_device *device;
    const sf_scenario *scenario;
    launch *launches;
    sf_prediction *predictions;
} replay;

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_stream(const void *left, const void *right) {
    const launch *a = left, *b = right;
    return order(a->kernel->stream, b->kernel->stream);
}

static int by_time(const void *left, const void *right) {
    const sf_traced_kernel *a = ((const launch *)left)->kernel,
                           *b = ((const launch *)right)->kernel;
    return a->launch_ns != b->launch_ns ? order(a->launch_ns, b->launch_ns)
                                        : order(a->number, b->number);
}

static bool prepare(replay *self, sf_error *error) {
    size_t count = self->scenario->kernel_count;
    launch *launches = self->launches;
    for (size_t i = 0; i < count; i++) {
        const sf_traced_kernel *kernel = &self->scenario->kernels[i];
        if (!sf_device_check_stage(self->device, &kernel->stage, error))
            return sf_bad_input(error, "kernel %" PRId64 " of \"%.200s\" %s", kernel->number,
                                self->scenario->name, error->message);
        launches[i] =
            (launch){kernel, .stage = sf_sim_stage_of(self->device, &kernel->stage, true)};
    }
    qsort(launches, count, sizeof *launches, by_stream);
    for (size_t i = 1; i < count; i++)
        launches[i].stream = launches[i - 1].stream + by_stream(&launches[i], &launches[i - 1]);
    qsort(launches, count, sizeof *launches, by_time);
    return true;
}

// The card's clock is ahead by a kernel's start, so that blocks start on arrival.
static bool keep_prediction(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    replay *self = context;
    const sf_kernel_row *row = &event->kernel;
    self->predictions[row->job] =
        (sf_prediction){row->start_ns, row->end_ns - self->device->kernel_start_ns};
    return true;
}

// A recording's clocks are aligned by its quickest launch. The more launches it has, the further
// that one is from the typical.
static int64_t typical_latency_ns(const replay *self) {
    int64_t spread_ns = self->device->launch_spread_ns;
    return spread_ns - spread_ns / (int64_t)self->scenario->kernel_count;
}

static bool play(replay *self, sf_card *card, sf_error *error) {
    for (size_t i = 0; i < self->scenario->kernel_count; i++) {
        const launch *own = &self->launches[i];
        sf_sim_launch launched = {
            .stages = &own->stage,
            .stage_count = 1,
            .stream = own->stream,
            .priority = (int32_t)sf_min(own->kernel->priority, self->device->stream_priorities - 1),
            .arrival_ns = own->kernel->launch_ns + typical_latency_ns(self),
            .quiet = true,
            .job = own->kernel - self->scenario->kernels,
            .logs_kernels = true,
        };
        int64_t before_ns = launched.arrival_ns - 1;
        if (!sf_card_run(card, before_ns, before_ns, error) ||
            !sf_card_launch(card, &launched, error))
            return false;
    }
    return sf_card_run(card, SF_NEVER - 1, SF_NEVER - 1, error);
}

bool sf_replay(const sf_device *device, int32_t connections, const sf_scenario *scenario,
               sf_prediction *predictions, sf_error *error) {
    replay self = {device, scenario, calloc(scenario->kernel_count, sizeof(launch)), predictions};
    if (!self.launches) return sf_no_memory(error);
    sf_card_config config = {.device = device,
                             .connections = connections,
                             .streams = (int64_t)scenario->kernel_count,
                             .vectorised = true,
                             .sink = {keep_prediction, &self}};
    sf_card *card = prepare(&self, error) ? sf_card_open(&config, error) : NULL;
    bool ok = card && play(&self, card, error);
    sf_card_close(card);
    free(self.launches);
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

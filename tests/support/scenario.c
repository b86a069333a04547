#include "tests/support/scenario.h"

#include "base/array.h"
#include "tests/support/test.h"

#include <string.h>

#define LAST_NS (INT64_C(1) << 50)

static bool keep_row(void *context, const sf_event *event, sf_error *error) {
    (void)error;
    scenario_result *result = context;
    if (event->kind == SF_EVENT_KERNEL) {
        require(SF_RESERVE(result->kernels, result->kernel_capacity, result->kernel_count + 1));
        result->kernels[result->kernel_count++] = event->kernel;
    } else {
        require(SF_RESERVE(result->blocks, result->block_capacity, result->block_count + 1));
        result->blocks[result->block_count++] = event->block;
    }
    return true;
}

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int compare_kernels(const void *left, const void *right) {
    const sf_kernel_row *a = left, *b = right;
    return a->job != b->job ? order(a->job, b->job) : order(a->stage, b->stage);
}

static int compare_blocks(const void *left, const void *right) {
    const sf_block_row *a = left, *b = right;
    if (a->job != b->job) return order(a->job, b->job);
    return a->stage != b->stage ? order(a->stage, b->stage) : order(a->block, b->block);
}

static int32_t wait_once(sf_backend *backend, int64_t until_ns, scenario_result *result) {
    sf_error error;
    const int32_t *tickets;
    int32_t count;
    require_ok(backend->ops->wait(backend, until_ns, &tickets, &count, &error), error);
    for (int32_t i = 0; i < count; i++) result->seen_ns[tickets[i]] = backend->ops->now_ns(backend);
    return count;
}

// Each partition, and the whole GPU, has a group of streams for each priority.
static int32_t stream_of(const scenario *played, const sf_plan *plan, const scenario_slice *slice) {
    int64_t group = slice->partition * played->device->stream_priorities + slice->priority;
    return plan->stream_groups[group].first + slice->stream;
}

static void launch_all(const scenario *played, const sf_plan *plan, sf_backend *backend,
                       scenario_result *result) {
    sf_error error;
    int32_t seen = 0;
    for (int32_t i = 0; i < played->slice_count; i++) {
        const scenario_slice *slice = &played->slices[i];
        do seen += wait_once(backend, slice->at_ns, result);
        while (backend->ops->now_ns(backend) < slice->at_ns);
        sf_launch launch = {.ticket = i,
                            .program = i,
                            .stream = stream_of(played, plan, slice),
                            .job = i,
                            .quiet = slice->quiet,
                            .logged = true,
                            .duration_ns = slice->duration_ns};
        require_ok(backend->ops->launch(backend, &launch, &error), error);
    }
    for (int32_t i = 0; i < played->slice_count; i++) {
        const scenario_slice *slice = &played->slices[i];
        if (!slice->quiet) continue;
        // After all else, so that the signals delay no slice.
        while (backend->ops->now_ns(backend) < LAST_NS) seen += wait_once(backend, LAST_NS, result);
        int32_t stream = stream_of(played, plan, slice);
        require_ok(backend->ops->flush(backend, stream, &error), error);
    }
    while (seen < played->slice_count) seen += wait_once(backend, SF_NEVER, result);
}

static void play_plan(const scenario *played, const sf_plan *plan, scenario_result *result) {
    sf_error error;
    sf_sim_config config = {.device = played->device,
                            .connections = played->connections ? played->connections : 32,
                            .choices = played->choices,
                            .seed = played->seed};
    sf_backend *backend = sf_sim_open(&config, &error);
    require_ok(backend, error);
    require_ok(backend->ops->prepare(backend, plan, &error), error);
    require_ok(backend->ops->start(backend, (sf_event_sink){keep_row, result}, &error), error);
    launch_all(played, plan, backend, result);
    require_ok(backend->ops->finish(backend, NULL, &error), error);
    backend->ops->close(backend);
}

scenario_result play_scenario(const scenario *played) {
    size_t count = (size_t)played->slice_count;
    scenario_result result = {.seen_ns = calloc(count, sizeof *result.seen_ns)};
    sf_program *programs = calloc(count, sizeof *programs);
    struct {
        sf_profile profile;
        sf_cut cut;
    } *parts = calloc(count, sizeof *parts);
    require(result.seen_ns && programs && parts);
    sf_stream_group groups[64];
    int32_t streams = 0, priorities = (int32_t)played->device->stream_priorities;
    sf_plan plan = {.programs = programs,
                    .program_count = played->slice_count,
                    .stream_groups = groups,
                    .stream_group_count = priorities * (played->partition_count + 1),
                    .partitions = played->partitions,
                    .partition_count = played->partition_count,
                    .log_level = (sf_log_level)sf_max(played->level, SF_LOG_KERNELS)};
    for (size_t i = 0; i < count; i++) {
        const scenario_slice *slice = &played->slices[i];
        parts[i].profile.stages = (sf_stage *)slice->stages;
        parts[i].profile.stage_count = parts[i].cut.stages = slice->stage_count;
        programs[i] = (sf_program){
            .model_name = "m", .profile = &parts[i].profile, .cuts = &parts[i].cut, .cut_count = 1};
        streams = (int32_t)sf_max(streams, slice->stream + 1);
    }
    for (int32_t i = 0; i < plan.stream_group_count; i++)
        groups[i] = (sf_stream_group){i * streams, streams, i % priorities, i / priorities};
    play_plan(played, &plan, &result);
    free(programs);
    free(parts);
    sort_scenario_result(&result);
    return result;
}

void sort_scenario_result(scenario_result *result) {
    require(result->kernels);
    qsort(result->kernels, result->kernel_count, sizeof *result->kernels, compare_kernels);
    if (result->blocks)
        qsort(result->blocks, result->block_count, sizeof *result->blocks, compare_blocks);
}

void free_scenario_result(scenario_result *result) {
    free(result->kernels);
    free(result->blocks);
    free(result->seen_ns);
}

sf_device changed_device(const char *name, const char *changes) {
    sf_error error;
    sf_device device;
    require_ok(sf_device_load(name, &device, &error), error);
    char *copy = strdup(changes), *rest = NULL;
    require(copy);
    for (char *key = strtok_r(copy, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(key, '=');
        require(equals);
        *equals = '\0';
        require_ok(sf_device_set(&device, key, equals + 1, SF_SOURCE_ASSUMED, &error), error);
    }
    free(copy);
    require_ok(sf_device_settle(&device, &error), error);
    return device;
}

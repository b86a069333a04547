#include "tests/support/gpu_fixture.h"

#include "base/array.h"
#include "base/options.h"
#include "gpu_backend/gpu.h"

#ifdef SF_HAVE_CUDA
#include "gpu_backend/cuda/card.h"
#include "gpu_backend/cuda/driver.h"
#endif

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void keep_warning(void *context, const char *message) {
    gpu_fixture *fixture = context;
    size_t used = strlen(fixture->warned);
    snprintf(fixture->warned + used, sizeof fixture->warned - used, "%s\n", message);
}

static bool keep_row(void *context, const sf_event *row, sf_error *error) {
    gpu_fixture *fixture = context;
    if (!SF_RESERVE(fixture->rows, fixture->row_capacity, fixture->row_count + 1))
        return sf_no_memory(error);
    fixture->rows[fixture->row_count++] = *row;
    return true;
}

bool gpu_is_present(void) {
    static gpu_fixture fixture;
    bool present = fixture_open(&fixture, NULL);
    if (!present) puts(fixture.error.message);
    fixture_close(&fixture);
    return present;
}

static void choose(sf_gpu_choices *choices, const char *option) {
    sf_error error;
    require_ok(sf_options_reset(sf_gpu_options, choices, &error), error);
    choices->time_confined = false;
    char name[32], value[32];
    if (option && sscanf(option, "%31[^=]=%31s", name, value) == 2)
        require_ok(sf_option_set(sf_option_find(sf_gpu_options, name), choices, value, &error),
                   error);
}

bool fixture_open(gpu_fixture *fixture, const char *option) {
    sf_gpu_choices choices;
    choose(&choices, option);
    require_ok(sf_device_load("h200", &fixture->device, &fixture->error), fixture->error);
    fixture->backend = sf_gpu_open(&(sf_gpu_config){&fixture->device, 8, &choices},
                                   &(sf_warnings){keep_warning, fixture}, &fixture->error);
#ifdef SF_HAVE_CUDA
    sf_cuda_card card;
    if (!fixture->backend || !sf_cuda_card_read(&card, &fixture->error)) return false;
    fixture->device.sms = card.sms;
#endif
    return fixture->backend;
}

static void add_program(gpu_fixture *fixture, const char *name, int32_t replicas, int32_t grain) {
    int32_t index = fixture->plan.program_count++, stages = fixture->profiles[index].stage_count,
            cuts = 0;
    require(sf_divide_up(stages, grain) <= FIXTURE_CUTS);
    for (int32_t first = 0; first < stages; first += grain)
        fixture->cuts[index][cuts++] = (sf_cut){first, (int32_t)sf_min(grain, stages - first)};
    fixture->programs[index] = (sf_program){
        name, index, 0, replicas, &fixture->profiles[index], fixture->cuts[index], cuts};
}

void fixture_add(gpu_fixture *fixture, const sf_stage *stages, int32_t count, int32_t replicas,
                 int32_t grain) {
    sf_profile *profile = &fixture->profiles[fixture->plan.program_count];
    for (int32_t i = 0; i < count; i++)
        require_ok(sf_profile_add(profile, &stages[i], &fixture->error), fixture->error);
    add_program(fixture, "spins", replicas, grain);
}

bool fixture_add_sizes(gpu_fixture *fixture, const sf_gpu_plugin_config *config, int32_t grain) {
    int32_t model = fixture->plan.program_count;
    sf_gpu_plugin *plugin = fixture->plugins[model] = sf_gpu_plugin_open(config, &fixture->error);
    for (int32_t i = 0; plugin && i < config->profile_count; i++) {
        const sf_gpu_capture *capture = sf_gpu_plugin_capture(plugin, i);
        if (!sf_gpu_profile(fixture->backend, capture->replicas[0].graph,
                            &fixture->profiles[model + i], &fixture->error) ||
            !sf_gpu_supply(fixture->backend, capture, &fixture->error))
            return false;
        add_program(fixture, config->model, config->replicas, grain);
        sf_program *program = &fixture->programs[model + i];
        program->model = model;
        program->profile_index = i;
        program->batch_size = config->batch_sizes ? config->batch_sizes[i] : 1;
    }
    return plugin;
}

bool fixture_add_plugin(gpu_fixture *fixture, const char *path, int32_t replicas, int32_t grain) {
    return fixture_add_sizes(fixture, &(sf_gpu_plugin_config){path, "mine", replicas, NULL, 1},
                             grain);
}

bool fixture_start(gpu_fixture *fixture, sf_log_level level) {
    sf_plan *plan = &fixture->plan;
    plan->programs = fixture->programs;
    plan->partitions = fixture->partitions;
    plan->stream_groups = fixture->groups;
    plan->stream_group_count = (plan->partition_count + 1) * FIXTURE_PRIORITIES;
    plan->log_level = level;
    for (int32_t i = 0; i < plan->stream_group_count; i++)
        fixture->groups[i] = (sf_stream_group){i * FIXTURE_STREAMS, FIXTURE_STREAMS,
                                               i % FIXTURE_PRIORITIES, i / FIXTURE_PRIORITIES};
    fixture->launched = fixture->completed = 0;
    return fixture->backend->ops->prepare(fixture->backend, &fixture->plan, &fixture->error) &&
           fixture->backend->ops->start(fixture->backend, (sf_event_sink){keep_row, fixture},
                                        &fixture->error);
}

bool fixture_launch(gpu_fixture *fixture, sf_launch launch) {
    require(fixture->launched < FIXTURE_TICKETS);
    launch.ticket = fixture->launched++;
    launch.first = launch.cut == 0;
    launch.last = launch.cut == fixture->programs[launch.program].cut_count - 1;
    fixture->completed_ns[launch.ticket] = 0;
    return fixture->backend->ops->launch(fixture->backend, &launch, &fixture->error);
}

bool fixture_poll(gpu_fixture *fixture, int64_t until_ns) {
    const int32_t *tickets;
    int32_t count;
    if (!fixture->backend->ops->wait(fixture->backend, until_ns, &tickets, &count, &fixture->error))
        return false;
    for (int32_t i = 0; i < count; i++) {
        require(fixture->completed_ns[tickets[i]] == 0);
        fixture->completed_ns[tickets[i]] = fixture_now_ns(fixture);
        fixture->order[fixture->completed++] = tickets[i];
    }
    return true;
}

bool fixture_wait(gpu_fixture *fixture, int32_t in_flight) {
    while (fixture->launched - fixture->completed > in_flight)
        if (!fixture_poll(fixture, SF_NEVER)) return false;
    return true;
}

bool fixture_run_job(gpu_fixture *fixture, sf_launch job) {
    for (job.cut = 0; job.cut < fixture->programs[job.program].cut_count; job.cut++)
        if (!fixture_launch(fixture, job) || !fixture_wait(fixture, 0)) return false;
    return true;
}

bool fixture_finish(gpu_fixture *fixture) {
    return fixture->backend->ops->finish(fixture->backend, &(sf_warnings){keep_warning, fixture},
                                         &fixture->error);
}

int64_t fixture_now_ns(gpu_fixture *fixture) {
    return fixture->backend->ops->now_ns(fixture->backend);
}

void fixture_close(gpu_fixture *fixture) {
    if (fixture->backend) fixture->backend->ops->close(fixture->backend);
    for (int i = 0; i < FIXTURE_PROGRAMS; i++) {
        sf_gpu_plugin_close(fixture->plugins[i]);
        sf_profile_free(&fixture->profiles[i]);
    }
    sf_device_free(&fixture->device);
    free(fixture->rows);
    memset(fixture, 0, sizeof *fixture);
}

int fixture_set_up(void **state) {
    *state = calloc(1, sizeof(gpu_fixture));
    return *state ? 0 : -1;
}

int fixture_tear_down(void **state) {
    fixture_close(*state);
    free(*state);
    return 0;
}

void synchronize(void) {
#ifdef SF_HAVE_CUDA
    sf_error error;
    require_ok(sf_cuda_synchronize(&error), error);
#endif
}

void *pinned(size_t bytes) {
    sf_error error = {.message = "this build has no CUDA"};
    void *memory = NULL;
#ifdef SF_HAVE_CUDA
    memory = sf_cuda_pin(bytes, &error);
#else
    (void)bytes;
#endif
    require_ok(memory, error);
    return memory;
}

const char *built_plugin(const char *name) {
    static char path[4096];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path / 2);
    require(length > 0);
    path[length] = '\0';
    snprintf(strrchr(path, '/'), sizeof path / 2, "/%s.so", name);
    return path;
}

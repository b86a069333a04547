// Drives the GPU backend by hand, with no dispatcher. A function that returns nothing fails the
// test on an error; one that returns false leaves the reason in `error`.
#ifndef SF_TESTS_SUPPORT_GPU_FIXTURE_H
#define SF_TESTS_SUPPORT_GPU_FIXTURE_H

#include "gpu_backend/captured.h"
#include "tests/support/test.h"

enum {
    FIXTURE_PROGRAMS = 4,
    FIXTURE_CUTS = 64,
    FIXTURE_TICKETS = 8192,
    FIXTURE_PRIORITIES = 2,
    FIXTURE_PARTITIONS = 2,
    FIXTURE_STREAMS = 48
};

// Start from {0}. It must not move.
typedef struct gpu_fixture {
    sf_device device; // h200, with the SMs of the card at hand
    sf_backend *backend;
    sf_error error;
    char warned[4096];

    sf_gpu_plugin *plugins[FIXTURE_PROGRAMS];
    sf_profile profiles[FIXTURE_PROGRAMS];
    sf_program programs[FIXTURE_PROGRAMS];
    sf_cut cuts[FIXTURE_PROGRAMS][FIXTURE_CUTS];
    sf_partition partitions[FIXTURE_PARTITIONS]; // set `plan.partition_count` to use them
    sf_stream_group groups[(FIXTURE_PARTITIONS + 1) * FIXTURE_PRIORITIES];
    sf_plan plan;

    sf_event *rows;
    size_t row_count, row_capacity;
    int32_t launched, completed;           // tickets count up
    int64_t completed_ns[FIXTURE_TICKETS]; // 0 while in flight
    int32_t order[FIXTURE_TICKETS];        // the tickets as they completed
} gpu_fixture;

// Says why not, if there is none.
bool gpu_is_present(void);

// `option` is KEY=VALUE or NULL. There are 8 hardware queues, and time_confined starts as no.
bool fixture_open(gpu_fixture *fixture, const char *option);

// Adds a program of stand-ins, cut every `grain` stages.
void fixture_add(gpu_fixture *fixture, const sf_stage *stages, int32_t count, int32_t replicas,
                 int32_t grain);

// Adds a program of real kernels.
bool fixture_add_plugin(gpu_fixture *fixture, const char *path, int32_t replicas, int32_t grain);

// Adds a program for each of a plug-in's batch sizes.
bool fixture_add_sizes(gpu_fixture *fixture, const sf_gpu_plugin_config *config, int32_t grain);

// The first of the streams with that partition and priority.
static inline int32_t fixture_stream(int32_t partition, int32_t priority) {
    return (partition * FIXTURE_PRIORITIES + priority) * FIXTURE_STREAMS;
}

bool fixture_start(gpu_fixture *fixture, sf_log_level level);

// Sets the launch's ticket, `first` and `last`.
bool fixture_launch(gpu_fixture *fixture, sf_launch launch);

// Waits once.
bool fixture_poll(gpu_fixture *fixture, int64_t until_ns);

// Until at most this many slices are in flight.
bool fixture_wait(gpu_fixture *fixture, int32_t in_flight);

// Launches each of a job's slices when the one before it has completed.
bool fixture_run_job(gpu_fixture *fixture, sf_launch job);

bool fixture_finish(gpu_fixture *fixture);

int64_t fixture_now_ns(gpu_fixture *fixture);

void fixture_close(gpu_fixture *fixture);

// A cmocka test that gets a zeroed fixture as its state, and need not close it.
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define fixture_test(function) \
    cmocka_unit_test_setup_teardown(function, fixture_set_up, fixture_tear_down)

// Waits for all work on the GPU, without the backend.
void synchronize(void);

// Pinned memory, kept until the program exits.
void *pinned(size_t bytes);

// The path of a plug-in that is built beside the test program. It lasts until the next call.
const char *built_plugin(const char *name);

static inline sf_stage spinning(int64_t blocks, int32_t threads, int64_t block_ns) {
    return (sf_stage){.blocks = blocks, .threads = threads, .registers = 32, .block_ns = block_ns};
}

#endif

// A kernel that traps, on a real GPU. The process cannot use CUDA afterwards.
#include "tests/support/gpu_fixture.h"

static void a_kernel_that_faults_ends_the_run(void **state) {
    gpu_fixture *fixture = *state;
    setenv("TEST_JOB", "obey", 1);
    require_ok(fixture_open(fixture, NULL) &&
                   fixture_add_plugin(fixture, built_plugin("jobs"), 1, 1) &&
                   fixture_start(fixture, SF_LOG_JOBS),
               fixture->error);
    uint32_t *words = pinned(sizeof(uint32_t[1024]));
    words[1] = 1;
    sf_gpu_payload payload = {.inputs = (const void *[]){words}};
    assert_false(
        fixture_run_job(fixture, (sf_launch){.payloads = (void *[]){&payload}, .rows = 1}));
    assert_contains(fixture->error.message, "a kernel failed on the GPU");
}

int main(void) {
    if (!gpu_is_present()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {fixture_test(a_kernel_that_faults_ends_the_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

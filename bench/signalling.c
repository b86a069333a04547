// What each way of signalling costs on the GPU at hand. Usage: signalling [DEVICE]
#include "base/options.h"
#include "base/units.h"
#include "bench/job_alone.h"
#include "gpu_backend/gpu.h"

#include <string.h>

enum { KERNELS = 100 };

static void add_kernels(sf_profile *profile, int count) {
    sf_stage kernel = {.blocks = 1, .threads = 32, .registers = 32, .block_ns = 10 * SF_US};
    for (int i = 0; i < count; i++) must(sf_profile_add(profile, &kernel, &error));
}

static void measure(const sf_device *device, const char *const option[2], sf_profile *one,
                    sf_profile *chain) {
    sf_gpu_choices choices;
    must(sf_options_reset(sf_gpu_options, &choices, &error) &&
         sf_option_set(sf_option_find(sf_gpu_options, option[0]), &choices, option[1], &error));
    sf_backend *gpu = sf_gpu_open(&(sf_gpu_config){device, 32, &choices}, NULL, &error);
    must(gpu);
    latencies alone = time_jobs(gpu, device, "one", one, "fifo", 2000);
    double whole_us = time_jobs(gpu, device, "chain", chain, "fifo", 50).p50_us;
    printf("gpu.%s=%-*s %7.1f %7.1f", option[0], 15 - (int)strlen(option[0]), option[1],
           alone.p50_us - 10, alone.p99_us - 10);
    const char *const policies[] = {"fifo:grain=kernel,depth=1", "fifo:grain=110us,depth=1",
                                    "fifo:grain=110us,depth=2"};
    for (size_t i = 0; i < SF_COUNT(policies); i++) {
        double sliced_us = time_jobs(gpu, device, "chain", chain, policies[i], 50).p50_us;
        printf(" %10.1f", (sliced_us - whole_us) / (i == 0 ? KERNELS - 1 : KERNELS / 10 - 1));
    }
    putchar('\n');
    gpu->ops->close(gpu);
}

int main(int argc, char **argv) {
    sf_device device;
    sf_profile one = {0}, chain = {0};
    must(sf_device_load(argc > 1 ? argv[1] : "h200", &device, &error));
    add_kernels(&one, 1);
    add_kernels(&chain, KERNELS);
    puts(
        "Microseconds beyond the work: a job of one 10 us kernel, and each cut in a chain of 100.\n"
        "                         one kernel    kernels, graphs of 10 kernels\n"
        "                         p50     p99    depth=1    depth=1    depth=2");
    const char *const options[][2] = {
        {"signal", "flag"}, {"signal", "event"}, {"signal", "callback"}, {"ahead", "yes"}};
    for (size_t i = 0; i < SF_COUNT(options); i++) measure(&device, options[i], &one, &chain);
    sf_profile_free(&one);
    sf_profile_free(&chain);
    sf_device_free(&device);
    return 0;
}

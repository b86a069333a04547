// Each shipped profile alone: its stand-ins on the GPU against their simulation (target: within
// 10%), and sliced against whole. Usage: stand_ins [DEVICE]
#include "base/shipped.h"
#include "bench/job_alone.h"
#include "gpu_backend/gpu.h"
#include "sim/sim.h"
#include "traces/read.h"

#include <math.h>
#include <string.h>

static double simulated_us(const sf_device *device, sf_profile *profile) {
    sf_sim_choices choices = {.kernels = SF_SIM_STAND_INS, .vectorise = true};
    sf_backend *sim = sf_sim_open(&(sf_sim_config){device, 32, &choices}, &error);
    must(sim);
    double us = time_jobs(sim, device, "model", profile, "fifo", 3).p50_us;
    sim->ops->close(sim);
    return us;
}

// Gives whether the simulation is within 10%.
static bool compare(sf_backend *gpu, const sf_device *device, const char *path) {
    sf_profile profile = {0};
    must(sf_profile_read(path, NULL, &profile, NULL, &error));
    double sim_us = simulated_us(device, &profile);
    double whole_us = time_jobs(gpu, device, "model", &profile, "fifo", 50).p50_us;
    double sliced_us =
        time_jobs(gpu, device, "model", &profile, "fifo:grain=150us,depth=2", 50).p50_us;
    printf("%-24s %9.1f %9.1f %9.3f %9.1f %13.3f\n", strrchr(path, '/') + 1, sim_us, whole_us,
           whole_us / sim_us, sliced_us, sliced_us / whole_us);
    sf_profile_free(&profile);
    return fabs(whole_us / sim_us - 1) <= 0.1;
}

int main(int argc, char **argv) {
    sf_device device;
    glob_t paths;
    must(sf_device_load(argc > 1 ? argv[1] : "h200", &device, &error) &&
         sf_shipped_list("profiles", ".csv", &paths, &error));
    sf_backend *gpu = sf_gpu_open(&(sf_gpu_config){&device, 32}, NULL, &error);
    must(gpu);
    printf("%-24s    sim us    gpu us   gpu/sim  150us us  sliced/whole\n", gpu->gpu);
    bool met = true;
    for (size_t i = 0; i < paths.gl_pathc; i++) met &= compare(gpu, &device, paths.gl_pathv[i]);
    gpu->ops->close(gpu);
    globfree(&paths);
    sf_device_free(&device);
    return !met;
}

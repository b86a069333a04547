// The backend of a build without the CUDA Toolkit: every way in says so.
#include "gpu_backend/captured.h"
#include "gpu_backend/probe.h"

static bool refuse(sf_error *error) {
    return sf_fail(error, "this build has no GPU backend; use --backend sim, or install the CUDA "
                          "Toolkit (12.4 or later) and build again");
}

sf_backend *sf_gpu_open(const sf_gpu_config *config, const sf_warnings *warnings, sf_error *error) {
    (void)config, (void)warnings;
    refuse(error);
    return NULL;
}

bool sf_gpu_pin(void *memory, size_t bytes, sf_error *error) {
    (void)memory, (void)bytes;
    return refuse(error);
}

void sf_gpu_unpin(void *memory) {
    (void)memory;
}

bool sf_gpu_profile(sf_backend *backend, void *graph, sf_profile *profile, sf_error *error) {
    (void)backend, (void)graph, (void)profile;
    return refuse(error);
}

void sf_gpu_keep(void *graph) {
    (void)graph;
}

void sf_gpu_share_cupti(bool (*is_idle)(void)) {
    (void)is_idle;
}

bool sf_gpu_supply(sf_backend *backend, const sf_gpu_capture *capture, sf_error *error) {
    (void)backend, (void)capture;
    return refuse(error);
}

sf_gpu_plugin *sf_gpu_plugin_open(const sf_gpu_plugin_config *config, sf_error *error) {
    (void)config;
    refuse(error);
    return NULL;
}

const sf_gpu_capture *sf_gpu_plugin_capture(const sf_gpu_plugin *plugin, int32_t profile) {
    (void)plugin, (void)profile;
    return NULL;
}

void sf_gpu_plugin_close(sf_gpu_plugin *plugin) {
    (void)plugin;
}

bool sf_gpu_limits(int32_t connections, sf_limits *limits, sf_error *error) {
    (void)connections, (void)limits;
    return refuse(error);
}

sf_gpu_probe *sf_gpu_probe_open(sf_backend *backend, const sf_device *device,
                                const sf_program *program, sf_error *error) {
    (void)backend, (void)device, (void)program;
    refuse(error);
    return NULL;
}

void sf_gpu_probe_close(sf_gpu_probe *probe) {
    (void)probe;
}

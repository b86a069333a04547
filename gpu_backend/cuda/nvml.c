// The library's header is not in every Toolkit, so the little that is needed is declared here.
#include "gpu_backend/cuda/nvml.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { TIMED_OUT = 10, XID_EVENTS = 8 };

typedef struct event {
    void *device;
    unsigned long long type, xid;
    unsigned gpu_instance, compute_instance;
} event;

struct sf_nvml {
    void *library, *device, *events;
    bool started;
    int (*wait)(void *events, event *next, unsigned timeout_ms);
};

static bool find_device(sf_nvml *nvml, const char *bus_id) {
    int (*start)(void) = dlsym(nvml->library, "nvmlInit_v2");
    int (*find)(const char *, void **) = dlsym(nvml->library, "nvmlDeviceGetHandleByPciBusId_v2");
    nvml->started = start && find && start() == 0;
    return nvml->started && find(bus_id, &nvml->device) == 0;
}

sf_nvml *sf_nvml_open(const char *bus_id) {
    sf_nvml *nvml = calloc(1, sizeof *nvml);
    if (!nvml) return NULL;
    nvml->library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (nvml->library && find_device(nvml, bus_id)) return nvml;
    sf_nvml_close(nvml);
    return NULL;
}

// Process ids mean nothing inside a container, so this counts, and takes one to be ours.
int sf_nvml_other_processes(const sf_nvml *nvml) {
    if (!nvml) return 0;
    int (*list)(void *, unsigned *, void *) =
        dlsym(nvml->library, "nvmlDeviceGetComputeRunningProcesses_v3");
    unsigned count = 0;
    // Given no room, the call only counts.
    if (list) list(nvml->device, &count, NULL);
    return count > 1 ? (int)count - 1 : 0;
}

bool sf_nvml_listen(sf_nvml *nvml) {
    if (!nvml) return false;
    int (*create)(void **) = dlsym(nvml->library, "nvmlEventSetCreate");
    int (*subscribe)(void *, unsigned long long, void *) =
        dlsym(nvml->library, "nvmlDeviceRegisterEvents");
    nvml->wait = dlsym(nvml->library, "nvmlEventSetWait_v2");
    return create && subscribe && nvml->wait && create(&nvml->events) == 0 &&
           subscribe(nvml->device, XID_EVENTS, nvml->events) == 0;
}

int sf_nvml_next_error(const sf_nvml *nvml, unsigned timeout_ms) {
    event next = {0};
    int result = nvml->wait(nvml->events, &next, timeout_ms);
    return result == 0 ? (int)next.xid : result == TIMED_OUT ? 0 : -1;
}

void sf_nvml_close(sf_nvml *nvml) {
    if (!nvml) return;
    if (nvml->library) {
        int (*free_events)(void *) = dlsym(nvml->library, "nvmlEventSetFree");
        int (*stop)(void) = dlsym(nvml->library, "nvmlShutdown");
        if (nvml->events && free_events) free_events(nvml->events);
        if (nvml->started && stop) stop();
        dlclose(nvml->library);
    }
    free(nvml);
}

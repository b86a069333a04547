// Reports Xid 43 for each file that appears at the path in FAKE_NVML_XID, and removes the file.
// Without that variable it does not start.
#include <stdlib.h>
#include <unistd.h>

enum { TIMED_OUT = 10 };

// NOLINTBEGIN(misc-unused-parameters)

#define SUCCEEDS(name, ...) \
    int name(__VA_ARGS__);  \
    int name(__VA_ARGS__) { \
        return 0;           \
    }

// clang-format off
SUCCEEDS(nvmlDeviceGetHandleByPciBusId_v2, const char *bus_id, void **device)
SUCCEEDS(nvmlEventSetCreate, void **events)
SUCCEEDS(nvmlDeviceRegisterEvents, void *device, unsigned long long types, void *events)
// clang-format on

int nvmlInit_v2(void);
int nvmlInit_v2(void) {
    return getenv("FAKE_NVML_XID") == NULL;
}

int nvmlEventSetWait_v2(void *events, unsigned long long *event, unsigned timeout_ms);
int nvmlEventSetWait_v2(void *events, unsigned long long *event, unsigned timeout_ms) {
    const char *path = getenv("FAKE_NVML_XID");
    event[2] = 43;
    for (unsigned ms = 0; ms < timeout_ms; ms++) {
        if (path && unlink(path) == 0) return 0;
        usleep(1000);
    }
    return TIMED_OUT;
}

// NOLINTEND(misc-unused-parameters)

#include "gpu_backend/cuda/driver.h"

#include "base/array.h"
#include "base/units.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONNECTIONS "CUDA_DEVICE_MAX_CONNECTIONS"
enum { DEFAULT_CONNECTIONS = 8, MAX_CONNECTIONS = 32 };

sf_cuda_driver sf_cuda;

typedef struct symbol {
    const char *name;
    size_t offset;
} symbol;

#define QUOTED(name) #name
#define SYMBOL(name) {QUOTED(name), offsetof(sf_cuda_driver, name)},
static const symbol needed[] = {SF_CUDA_FUNCTIONS(SYMBOL){0}};
static const symbol green[] = {SF_GREEN_FUNCTIONS(SYMBOL){0}};

void sf_cuda_explain(CUresult result, const char *function, sf_error *error) {
    const char *name = NULL, *text = NULL;
    sf_cuda.cuGetErrorName(result, &name);
    sf_cuda.cuGetErrorString(result, &text);
    sf_error_set(error, SF_ERROR_SYSTEM, "%s failed: %s (%s)%s", function,
                 text ? text : "unknown error", name ? name : "?",
                 result == CUDA_ERROR_OUT_OF_MEMORY
                     ? "; use fewer replicas or models, or --set gpu.graph_per_priority=no"
                     : "");
}

// Gives the name of the first that is missing, or NULL.
static const char *load_symbols(void *library, const symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *function = dlsym(library, symbols->name);
        if (!function) break;
        memcpy((char *)&sf_cuda + symbols->offset, &function, sizeof function);
    }
    return symbols->name;
}

static bool load_functions(sf_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return sf_fail(error, "no CUDA driver found (libcuda.so.1); use --backend sim, or install "
                              "the NVIDIA driver");
    sf_cuda.has_green_contexts = !load_symbols(library, green);
    const char *missing = load_symbols(library, needed);
    return !missing || sf_fail(error,
                               "the CUDA driver is too old (it lacks %s); use --backend sim, or "
                               "install NVIDIA driver 550 or later",
                               missing);
}

// The driver reads the variable once, as it starts.
static void settle_connections(int32_t wanted) {
    int devices;
    if (wanted > 0 && sf_cuda.cuDeviceGetCount(&devices) == CUDA_ERROR_NOT_INITIALIZED) {
        char text[16];
        snprintf(text, sizeof text, "%d", wanted);
        setenv(CONNECTIONS, text, 1);
    }
    const char *text = getenv(CONNECTIONS);
    long value = text ? strtol(text, NULL, 10) : 0;
    sf_cuda.connections = value > 0 ? (int32_t)sf_min(value, MAX_CONNECTIONS) : DEFAULT_CONNECTIONS;
}

static bool start(int32_t connections, sf_error *error) {
    if (!load_functions(error)) return false;
    settle_connections(connections);
    CUresult result = sf_cuda.cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return sf_fail(error, "the CUDA driver finds no GPU; use --backend sim, or check "
                              "nvidia-smi and CUDA_VISIBLE_DEVICES");
    CUcontext context;
    if (!sf_cuda_check(result, "cuInit", error) || !SF_CU(error, cuDeviceGet, &sf_cuda.device, 0) ||
        !SF_CU(error, cuDevicePrimaryCtxRetain, &context, sf_cuda.device))
        return sf_fail(error, "cannot start CUDA: %s; use --backend sim, or check nvidia-smi",
                       error->message);
    sf_cuda.context = context;
    return true;
}

bool sf_cuda_start(int32_t connections, sf_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool started = sf_cuda.context || start(connections, error);
    pthread_mutex_unlock(&lock);
    return started && SF_CU(error, cuCtxSetCurrent, sf_cuda.context);
}

bool sf_cuda_synchronize(sf_error *error) {
    return sf_cuda_check(sf_cuda.cuCtxSynchronize(), "cuCtxSynchronize", error);
}

bool sf_cuda_allocate(CUdeviceptr *address, size_t bytes, sf_error *error) {
    if (!SF_CU(error, cuMemAlloc, address, bytes))
        return sf_fail_at(error, "allocating %s on the GPU", sf_rough_bytes((double)bytes).text);
    return SF_CU(error, cuMemsetD8, *address, 0, bytes);
}

void *sf_cuda_pin(size_t bytes, sf_error *error) {
    void *memory;
    if (SF_CU(error, cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP))
        return memset(memory, 0, bytes);
    sf_error_prefix(error, "pinning %s", sf_rough_bytes((double)bytes).text);
    return NULL;
}

void sf_cuda_free(CUdeviceptr address) {
    if (address && !sf_cuda.stuck) sf_cuda.cuMemFree(address);
}

void sf_cuda_unpin(void *memory) {
    if (memory && !sf_cuda.stuck) sf_cuda.cuMemFreeHost(memory);
}

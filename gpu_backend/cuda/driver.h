// The CUDA driver, opened at run time. A process has one, and keeps it until it exits.
#ifndef SF_GPU_BACKEND_CUDA_DRIVER_H
#define SF_GPU_BACKEND_CUDA_DRIVER_H

#include "base/error.h"

#include <cuda.h>
#include <stdint.h>

// cuda.h maps some of these names to versioned symbols. Those that CUDA 12 and 13 map differently
// are spelled with their version.
// clang-format off
#define SF_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
    X(cuDeviceGetPCIBusId) X(cuDevicePrimaryCtxRetain) \
    X(cuCtxSetCurrent) X(cuCtxSynchronize) X(cuCtxGetStreamPriorityRange) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuFuncGetName) X(cuFuncGetModule) \
    X(cuKernelGetFunction) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernelEx) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemGetInfo) \
    X(cuMemHostRegister) X(cuMemHostUnregister) \
    X(cuMemcpy) X(cuMemcpyAsync) X(cuMemsetD8) X(cuPointerGetAttribute) \
    X(cuPointerGetAttributes) \
    X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamQuery) \
    X(cuStreamWaitEvent) X(cuStreamWaitValue32) X(cuStreamWriteValue32) X(cuStreamWriteValue64) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuLaunchHostFunc) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) \
    X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphGetNodes) X(cuGraphGetEdges_v2) \
    X(cuGraphNodeGetType) X(cuGraphKernelNodeGetParams) X(cuGraphKernelNodeGetAttribute) \
    X(cuGraphMemcpyNodeGetParams) X(cuGraphMemsetNodeGetParams) \
    X(cuGraphAddKernelNode) X(cuGraphKernelNodeSetAttribute) X(cuGraphAddMemcpyNode) \
    X(cuGraphAddMemsetNode) X(cuGraphAddDependencies_v2) \
    X(cuGraphInstantiateWithFlags) X(cuGraphUpload) X(cuGraphLaunch) X(cuGraphExecDestroy)

// Only partitions need these, so a driver may lack them.
#define SF_GREEN_FUNCTIONS(X) \
    X(cuDeviceGetDevResource) X(cuDevSmResourceSplitByCount) X(cuDevResourceGenerateDesc) \
    X(cuGreenCtxCreate) X(cuGreenCtxDestroy) X(cuCtxFromGreenCtx) X(cuGreenCtxStreamCreate) \
    X(cuStreamBeginCaptureToGraph) X(cuStreamGetCaptureInfo_v3) X(cuOccupancyMaxActiveClusters)
// clang-format on

#if CUDA_VERSION < 12050
CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority);
#endif

typedef struct sf_cuda_driver {
#define SF_CUDA_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    SF_CUDA_FUNCTIONS(SF_CUDA_MEMBER)
    SF_GREEN_FUNCTIONS(SF_CUDA_MEMBER)
#undef SF_CUDA_MEMBER
    bool has_green_contexts;
    CUdevice device;     // the first visible one
    CUcontext context;   // its primary context
    int32_t connections; // the hardware queues that the driver started with
    // A run gave up on work that is still on the GPU. Freeing CUDA's memory would wait for it.
    bool stuck;
} sf_cuda_driver;

// Filled in by sf_cuda_start.
extern sf_cuda_driver sf_cuda;

// Starts the driver if need be, and makes its context current on this thread. `connections` counts
// only if nothing in the process has used CUDA yet; 0 leaves it to the environment.
bool sf_cuda_start(int32_t connections, sf_error *error);

void sf_cuda_explain(CUresult result, const char *function, sf_error *error);

static inline bool sf_cuda_check(CUresult result, const char *function, sf_error *error) {
    if (result != CUDA_SUCCESS) sf_cuda_explain(result, function, error);
    return result == CUDA_SUCCESS;
}

// Calls the driver. On a failure it fills `error` and gives false.
#define SF_CU(error, function, ...) sf_cuda_check(sf_cuda.function(__VA_ARGS__), #function, error)

// Waits for all the context's work.
bool sf_cuda_synchronize(sf_error *error);

// Zeroed GPU memory. `address` is set even if zeroing fails.
bool sf_cuda_allocate(CUdeviceptr *address, size_t bytes, sf_error *error);

// Zeroed pinned memory, which the GPU reaches at the same address. NULL on a failure.
void *sf_cuda_pin(size_t bytes, sf_error *error);

// These take 0 and NULL. They leave the memory be while the GPU is stuck.
void sf_cuda_free(CUdeviceptr address);
void sf_cuda_unpin(void *memory);

static inline CUdeviceptr sf_cuda_address(const volatile void *pointer) {
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif

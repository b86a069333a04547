#include "tests/gpu_backend/fake_cuda.h"

#include "gpu_backend/cuda/kernel_args.h"

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

// NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)

fake_cuda_state fake_cuda;

bool fake_cuda_fails(const char *function) {
    // Of a long run of calls to one function, only the first few count.
    static const char *last;
    static int repeats;
    repeats = function == last ? repeats + 1 : 0;
    last = function;
    if (repeats > 2 || ++fake_cuda.calls != fake_cuda.failing_call) return false;
    fake_cuda.failed = function;
    return true;
}

static bool file_exists(const char *variable) {
    const char *path = getenv(variable);
    return path && access(path, F_OK) == 0;
}

static bool has_faulted(void) {
    return file_exists("FAKE_CUDA_FAULT");
}

static bool is_hung(void) {
    return fake_cuda.hung || file_exists("FAKE_CUDA_HUNG");
}

// Defines a function that can fail, and otherwise evaluates `effect`.
#define FAKE(name, parameters, ...)                            \
    CUresult name parameters {                                 \
        if (fake_cuda_fails(#name)) return CUDA_ERROR_UNKNOWN; \
        __VA_ARGS__;                                           \
        return CUDA_SUCCESS;                                   \
    }

// It frees the object even if it reports a failure.
#define DESTROY(name, type)                                                \
    CUresult name(type object) {                                           \
        fake_cuda.objects--;                                               \
        free(pointer((uintptr_t)object));                                  \
        return fake_cuda_fails(#name) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS; \
    }

static void *pointer(uintptr_t address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

// The tests count objects themselves, since a stuck GPU's are left on purpose.
static void *make(size_t bytes) {
    size_t rounded = (bytes + 63) / 64 * 64;
    void *object = memset(aligned_alloc(64, rounded), 0, rounded);
    fake_cuda.objects++;
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(object);
#endif
    return object;
}

// Graphs and executable graphs count their nodes.
static void *make_graph(long nodes) {
    long *graph = make(sizeof *graph);
    *graph = nodes;
    return graph;
}

static char thing, beacon, copy_rows;

// A captured graph: 4 -> {3, 2} -> 1 -> 0, listed against its order. Node 1 is empty.
enum { NODES = 5, EDGES = 5 };
static CUgraphNodeType nodes[NODES] = {CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_EMPTY,
                                       CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_KERNEL,
                                       CU_GRAPH_NODE_TYPE_MEMSET};
static const int edges[EDGES][2] = {{1, 0}, {2, 1}, {3, 1}, {4, 2}, {4, 3}};

static void list_nodes(CUgraphNode *handles, size_t *count) {
    *count = NODES;
    for (int i = 0; handles && i < NODES; i++) handles[i] = (CUgraphNode)&nodes[i];
}

static void list_edges(CUgraphNode *from, CUgraphNode *to, size_t *count) {
    *count = EDGES;
    for (int i = 0; from && i < EDGES; i++) {
        from[i] = (CUgraphNode)&nodes[edges[i][0]];
        to[i] = (CUgraphNode)&nodes[edges[i][1]];
    }
}

// Captured kernels have no arguments.
static void run_kernel(CUfunction function, void **arguments) {
    fake_cuda.graph_nodes = 1;
    if (function == (CUfunction)&beacon) {
        **(uint64_t **)arguments[0] = 1;
    } else if (function != (CUfunction)&copy_rows && arguments && !is_hung()) {
        sf_own_signal signal = ((const sf_stand_in_args *)arguments[0])->signal;
        if (signal.flag) *(uint32_t *)pointer(signal.flag) = signal.mark;
    }
}

static int attribute(CUdevice_attribute which) {
    if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return 132;
    return which == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 227 << 10;
}

CUresult cuInit(unsigned flags) {
    return fake_cuda.start_result;
}
CUresult cuDeviceGetCount(int *count) {
    return CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuGetErrorName(CUresult result, const char **name) {
    *name = "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult result, const char **text) {
    *text = "injected";
    return CUDA_SUCCESS;
}
CUresult cuStreamQuery(CUstream stream) {
    while (file_exists("FAKE_CUDA_SILENT")) usleep(1000);
    if (fake_cuda_fails("cuStreamQuery") || has_faulted()) return CUDA_ERROR_UNKNOWN;
    return is_hung() && stream ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

// clang-format off
FAKE(cuDeviceGet, (CUdevice *device, int index), *device = 0)
FAKE(cuDeviceGetName, (char *name, int size, CUdevice d), snprintf(name, size, "Fake GPU"))
FAKE(cuDeviceGetPCIBusId, (char *id, int size, CUdevice d), snprintf(id, size, "none"))
FAKE(cuDeviceGetAttribute, (int *value, CUdevice_attribute a, CUdevice d), *value = attribute(a))
FAKE(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice d), *context = (CUcontext)&thing)
FAKE(cuCtxSetCurrent, (CUcontext context))
FAKE(cuCtxSynchronize, (void))
FAKE(cuCtxGetStreamPriorityRange, (int *least, int *greatest), *least = 0, *greatest = -5)

FAKE(cuModuleLoadData, (CUmodule *module, const void *image), *module = make(1))
FAKE(cuModuleGetFunction, (CUfunction *f, CUmodule m, const char *name),
     *f = (CUfunction)(strcmp(name, "sf_beacon") == 0 ? &beacon :
                       strcmp(name, "sf_copy_rows") == 0 ? &copy_rows : &thing))
FAKE(cuModuleGetGlobal, (CUdeviceptr *address, size_t *bytes, CUmodule m, const char *name),
     static uint64_t global; *address = (uintptr_t)&global)
FAKE(cuFuncGetAttribute, (int *value, CUfunction_attribute a, CUfunction f), *value = 32)
FAKE(cuFuncSetAttribute, (CUfunction f, CUfunction_attribute a, int value))
FAKE(cuFuncGetName, (const char **name, CUfunction f), *name = "kernel")
FAKE(cuFuncGetModule, (CUmodule *module, CUfunction f), *module = (CUmodule)&thing)
FAKE(cuKernelGetFunction, (CUfunction *f, CUkernel kernel), *f = (CUfunction)&thing)
FAKE(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *n, CUfunction f, int t, size_t s), *n = 1)
FAKE(cuLaunchKernelEx, (const CUlaunchConfig *c, CUfunction f, void **arguments, void **extra),
     run_kernel(f, arguments))

FAKE(cuMemAlloc, (CUdeviceptr *address, size_t bytes), *address = (uintptr_t)make(bytes))
FAKE(cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags), *memory = make(bytes))
FAKE(cuMemHostRegister, (void *memory, size_t bytes, unsigned flags))
FAKE(cuMemHostUnregister, (void *memory))
FAKE(cuMemGetInfo, (size_t *free_bytes, size_t *total), *free_bytes = *total = 1024)
FAKE(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t n), memcpy(pointer(to), pointer(from), n))
FAKE(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream stream))
FAKE(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t n), memset(pointer(to), value, n))
FAKE(cuPointerGetAttribute, (void *value, CUpointer_attribute a, CUdeviceptr address))
FAKE(cuPointerGetAttributes, (unsigned n, CUpointer_attribute *a, void **values, CUdeviceptr at),
     *(CUdeviceptr *)values[0] = at)

FAKE(cuDeviceGetDevResource, (CUdevice d, CUdevResource *all, CUdevResourceType t),
     all->sm.smCount = 132)
FAKE(cuDevSmResourceSplitByCount, (CUdevResource *groups, unsigned *n, const CUdevResource *all,
                                   CUdevResource *rest, unsigned flags, unsigned least),
     rest->sm.smCount = 12; for (*n = 0; *n < 15; ++*n) groups[*n].sm.smCount = 8)
FAKE(cuDevResourceGenerateDesc, (CUdevResourceDesc *d, CUdevResource *parts, unsigned n))
FAKE(cuGreenCtxCreate, (CUgreenCtx *green, CUdevResourceDesc d, CUdevice device, unsigned flags),
     *green = make(1))
FAKE(cuCtxFromGreenCtx, (CUcontext *context, CUgreenCtx green), *context = (CUcontext)green)
FAKE(cuGreenCtxStreamCreate, (CUstream *stream, CUgreenCtx g, unsigned flags, int p),
     *stream = make(1))
FAKE(cuOccupancyMaxActiveClusters, (int *n, CUfunction f, const CUlaunchConfig *c), *n = 1)
FAKE(cuStreamBeginCaptureToGraph, (CUstream s, CUgraph g, const CUgraphNode *after,
                                   const CUgraphEdgeData *data, size_t n, CUstreamCaptureMode m),
     ++*(long *)g)
FAKE(cuStreamGetCaptureInfo_v3, (CUstream s, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *g, const CUgraphNode **last,
                                 const CUgraphEdgeData **data, size_t *n),
     static CUgraphNode node; *last = &node)

FAKE(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int p), *stream = make(1))
FAKE(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags))
FAKE(cuStreamWaitValue32, (CUstream stream, CUdeviceptr at, cuuint32_t value, unsigned flags))
FAKE(cuStreamWriteValue32, (CUstream stream, CUdeviceptr at, cuuint32_t value, unsigned flags),
     if (!is_hung() && !has_faulted()) *(uint32_t *)pointer(at) = value)
FAKE(cuStreamWriteValue64, (CUstream stream, CUdeviceptr at, cuuint64_t value, unsigned flags),
     *(uint64_t *)pointer(at) = value)
FAKE(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode))
FAKE(cuStreamEndCapture, (CUstream stream, CUgraph *graph),
     if (!*graph) *graph = make_graph(NODES))
FAKE(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data), function(data))
FAKE(cuEventCreate, (CUevent *event, unsigned flags), *event = make(1))
FAKE(cuEventRecord, (CUevent event, CUstream stream))
FAKE(cuEventQuery, (CUevent event))

FAKE(cuGraphCreate, (CUgraph *graph, unsigned flags), *graph = make_graph(0))
FAKE(cuGraphGetNodes, (CUgraph graph, CUgraphNode *handles, size_t *n), list_nodes(handles, n))
FAKE(cuGraphGetEdges_v2, (CUgraph g, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                          size_t *n), list_edges(from, to, n))
FAKE(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type),
     *type = fake_cuda.host_node ? CU_GRAPH_NODE_TYPE_HOST : *(CUgraphNodeType *)node)
FAKE(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *p),
     *p = (CUDA_KERNEL_NODE_PARAMS){NULL, 12, 1, 1, 64, 1, 1})
FAKE(cuGraphKernelNodeGetAttribute, (CUgraphNode n, CUkernelNodeAttrID a, CUkernelNodeAttrValue *v),
     v->cooperative = a == CU_LAUNCH_ATTRIBUTE_COOPERATIVE || a == FAKE_FUTURE_ATTRIBUTE)
FAKE(cuGraphMemcpyNodeGetParams, (CUgraphNode node, CUDA_MEMCPY3D *p), *p = (CUDA_MEMCPY3D){0})
FAKE(cuGraphMemsetNodeGetParams, (CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *p), p->width = 1)
FAKE(cuGraphAddKernelNode, (CUgraphNode *node, CUgraph g, const CUgraphNode *after, size_t n,
                            const CUDA_KERNEL_NODE_PARAMS *p), ++*(long *)g)
FAKE(cuGraphAddMemcpyNode, (CUgraphNode *node, CUgraph g, const CUgraphNode *after, size_t n,
                            const CUDA_MEMCPY3D *p, CUcontext c), ++*(long *)g)
FAKE(cuGraphAddMemsetNode, (CUgraphNode *node, CUgraph g, const CUgraphNode *after, size_t n,
                            const CUDA_MEMSET_NODE_PARAMS *p, CUcontext c), ++*(long *)g)
FAKE(cuGraphKernelNodeSetAttribute, (CUgraphNode n, CUkernelNodeAttrID a,
                                     const CUkernelNodeAttrValue *v),
     if (a > fake_cuda.newest_attribute) fake_cuda.newest_attribute = a)
FAKE(cuGraphAddDependencies_v2, (CUgraph g, const CUgraphNode *from, const CUgraphNode *to,
                                 const CUgraphEdgeData *data, size_t n))
FAKE(cuGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph g, unsigned long long flags),
     *exec = make_graph(*(long *)g))
FAKE(cuGraphUpload, (CUgraphExec exec, CUstream stream))
FAKE(cuGraphLaunch, (CUgraphExec exec, CUstream stream), fake_cuda.graph_nodes = *(long *)exec)

DESTROY(cuModuleUnload, CUmodule)
DESTROY(cuMemFree, CUdeviceptr)
DESTROY(cuMemFreeHost, void *)
DESTROY(cuStreamDestroy, CUstream)
DESTROY(cuGreenCtxDestroy, CUgreenCtx)
DESTROY(cuEventDestroy, CUevent)
DESTROY(cuGraphDestroy, CUgraph)
DESTROY(cuGraphExecDestroy, CUgraphExec)
// clang-format on

// NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)

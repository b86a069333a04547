// A plug-in for the tests. The variable TEST_JOB chooses its job. Each job works in place on one
// buffer of WORDS words, which is both its input and its output.
#include <cooperative_groups.h>
#include <sofrito/block_trace.h>
#include <sofrito/plugin.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1024, THREADS = 128, BLOCKS = WORDS / THREADS };

struct job {
    unsigned *words, *spare, *host;
    cudaStream_t side;
    cudaEvent_t event;
};

static bool is(const char *name) {
    return strcmp(getenv("TEST_JOB"), name) == 0;
}

static __device__ void spin(unsigned long long ns) {
    for (unsigned long long start = sf_gpu_clock_ns(); sf_gpu_clock_ns() - start < ns;) {
    }
}

// Slow enough that a broken order shows.
static __global__ void affine(unsigned *x, unsigned factor, unsigned term, unsigned ns) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, value = x[i];
    spin(ns);
    x[i] = value * factor + term;
}

static __global__ void add(unsigned *x, const unsigned *y) {
    x[blockIdx.x * blockDim.x + threadIdx.x] += y[blockIdx.x * blockDim.x + threadIdx.x];
}

static __global__ void reverse(unsigned *x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, value = x[i];
    cooperative_groups::this_grid().sync();
    x[WORDS - 1 - i] = value;
}

static __global__ void add_cluster_size(unsigned *x) {
    unsigned size = 2;
#if __CUDA_ARCH__ >= 900
    size = cooperative_groups::this_cluster().num_blocks();
#endif
    x[blockIdx.x * blockDim.x + threadIdx.x] += size;
}

// In block b, only thread 18 b stays, for 20 (b + 1) µs. The others leave by two ways.
static __global__ void leave_early() {
    SF_TRACE_BLOCKS();
    unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
    unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread < 18 * block) return;
    spin(2000);
    if (thread > 18 * block) return;
    spin(20000 * (block + 1) - 2000);
}

// Its first word is a time in milliseconds; its second asks for a trap (1) or a bad address (2).
static __global__ void obey(const unsigned *x) {
    if (x[1] == 1) __trap();
    if (x[1] == 2) *(volatile unsigned *)(size_t)(8 * x[1]) = 0;
    spin(x[0] * 1000000ULL);
}

template <typename... Arguments>
static void launch_with(cudaLaunchAttribute attribute, bool is_hopper_only, cudaStream_t stream,
                        void (*kernel)(Arguments...), Arguments... arguments) {
    int major;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, stream, &attribute};
    config.numAttrs = major >= 9 || !is_hopper_only;
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

// Word i becomes 7 (13 x + 4 + 0x01010101) + 5, where x is word WORDS - 1 - i.
static void enqueue_every_kind(job *j, cudaStream_t stream) {
    cudaMemcpyAsync(j->spare, j->words, WORDS * 4, cudaMemcpyDeviceToDevice, stream);
    cudaEventRecord(j->event, stream);
    cudaStreamWaitEvent(j->side, j->event);
    affine<<<BLOCKS, THREADS, 0, j->side>>>(j->spare, 10, 1, 40000);
    affine<<<BLOCKS, THREADS, 0, stream>>>(j->words, 3, 1, 10000);
    cudaEventRecord(j->event, j->side);
    cudaStreamWaitEvent(stream, j->event);
    add<<<BLOCKS, THREADS, 0, stream>>>(j->words, j->spare);
    cudaMemsetAsync(j->spare, 1, WORDS * 4, stream);
    add<<<BLOCKS, THREADS, 0, stream>>>(j->words, j->spare);
    cudaMemcpyAsync(j->host, j->words, WORDS * 4, cudaMemcpyDeviceToHost, stream);
    cudaMemcpyAsync(j->words, j->host, WORDS * 4, cudaMemcpyHostToDevice, stream);

    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    cooperative.val.cooperative = overlap.val.programmaticStreamSerializationAllowed = 1;
    cluster.val.clusterDim = {2, 1, 1};
    launch_with(cooperative, false, stream, reverse, j->words);
    launch_with(cluster, true, stream, add_cluster_size, j->words);
    affine<<<BLOCKS, THREADS, 0, stream>>>(j->words, 7, 0, 20000);
    launch_with(overlap, true, stream, affine, j->words, 1U, 5U, 5000U);
}

static __global__ void meet() {
    cooperative_groups::this_grid().sync();
}

// A cooperative kernel with a block for every SM, and an attribute that came after CUDA 12.4:
// the preferred carve-out, in per cent.
static void enqueue_wide(cudaStream_t stream) {
    int sms, driver;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaDriverGetVersion(&driver);
    cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeCooperative},
                                        {(cudaLaunchAttributeID)14}};
    attributes[0].val.cooperative = 1;
    attributes[1].val.pad[0] = 50;
    cudaLaunchConfig_t config = {(unsigned)sms, 1024,       0,
                                 stream,        attributes, driver >= 12080 ? 2U : 1U};
    cudaLaunchKernelEx(&config, meet);
}

static const char *failure(cudaError_t error) {
    return error ? cudaGetErrorString(error) : nullptr;
}

static const char *setup(sf_plugin_replica *replica) {
    static int too_large;
    job *j = (job *)(replica->state = calloc(1, sizeof(job)));
    cudaMalloc(&j->words, WORDS * 4);
    cudaMalloc(&j->spare, is("large") && ++too_large == 3 ? size_t(1) << 50 : WORDS * 4);
    cudaMemset(j->words, 0, WORDS * 4);
    cudaMallocHost(&j->host, WORDS * 4);
    cudaStreamCreateWithFlags(&j->side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&j->event, cudaEventDisableTiming);
    replica->inputs[0] = replica->outputs[0] = {j->words, WORDS * 4};
    return failure(cudaGetLastError());
}

static const char *enqueue(sf_plugin_replica *replica, cudaStream_t stream) {
    job *j = (job *)replica->state;
    if (is("every kind"))
        enqueue_every_kind(j, stream);
    else
        obey<<<1, 1, 0, stream>>>(j->words);
    if (is("early")) leave_early<<<dim3(4, 2), dim3(32, 4), 0, stream>>>();
    if (is("wide")) enqueue_wide(stream);
    if (is("callback")) cudaLaunchHostFunc(stream, free, nullptr);
    if (is("synchronise")) cudaStreamSynchronize(stream);
    return failure(cudaGetLastError());
}

static void teardown(sf_plugin_replica *replica) {
    job *j = (job *)replica->state;
    cudaFree(j->words);
    cudaFree(j->spare);
    cudaFreeHost(j->host);
    cudaStreamDestroy(j->side);
    cudaEventDestroy(j->event);
    free(j);
}

SF_PLUGIN(setup, enqueue, teardown)

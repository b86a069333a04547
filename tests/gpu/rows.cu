// A batched plug-in for the tests. See rows.h for what it does.
#include "rows.h"

#include <sofrito/block_trace.h>
#include <sofrito/plugin.h>

struct tensors {
    unsigned *words, *sms;
    unsigned char *bytes;
};

// Its blocks stay long enough to spread over every SM that they may use.
static __global__ void note_sms(unsigned *sms) {
    for (unsigned long long start = sf_gpu_clock_ns(); sf_gpu_clock_ns() - start < 5000;) {
    }
    if (threadIdx.x == 0) sms[blockIdx.y * ROW_SMS + sf_sm_index()] = 1;
}

static __global__ void work(tensors t, unsigned jobs) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    t.words[i] = 3 * t.words[i] + jobs;
    if (i < jobs * ROW_BYTES) t.bytes[i]++;
}

static const char *setup(sf_plugin_replica *replica, int max_batch) {
    tensors *t = new tensors();
    replica->state = t;
    cudaMalloc(&t->words, max_batch * sizeof(unsigned[ROW_WORDS]));
    cudaMalloc(&t->bytes, max_batch * ROW_BYTES);
    cudaMalloc(&t->sms, max_batch * sizeof(unsigned[ROW_SMS]));
    replica->inputs[0] = replica->outputs[0] = {t->words, sizeof(unsigned[ROW_WORDS])};
    replica->inputs[1] = replica->outputs[1] = {t->bytes, ROW_BYTES};
    replica->outputs[2] = {t->sms, sizeof(unsigned[ROW_SMS])};
    cudaError_t error = cudaGetLastError();
    return error ? cudaGetErrorString(error) : nullptr;
}

static const char *enqueue(sf_plugin_replica *replica, int jobs, cudaStream_t stream) {
    tensors *t = (tensors *)replica->state;
    cudaMemsetAsync(t->sms, 0, jobs * sizeof(unsigned[ROW_SMS]), stream);
    note_sms<<<dim3(4 * ROW_SMS, jobs), 1024, 0, stream>>>(t->sms);
    work<<<jobs * ROW_WORDS / 256, 256, 0, stream>>>(*t, jobs);
    return nullptr;
}

static void teardown(sf_plugin_replica *replica) {
    tensors *t = (tensors *)replica->state;
    cudaFree(t->words);
    cudaFree(t->bytes);
    cudaFree(t->sms);
    delete t;
}

SF_BATCHED_PLUGIN(setup, enqueue, teardown)

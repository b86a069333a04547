// A plug-in: four dense layers through cuBLAS, with the batch copied in and the result copied out.
//
//     nvcc -shared -Xcompiler -fPIC -I "$(sofrito --include-dir)" mlp.cu -lcublas -o mlp.so
#include <cublas_v2.h>
#include <sofrito/block_trace.h>
#include <sofrito/plugin.h>

enum { BATCH = 64, WIDTH = 1024, LAYERS = 4, VALUES = BATCH * WIDTH, WORKSPACE_BYTES = 32 << 20 };

struct mlp {
    cublasHandle_t blas;
    void *workspace;
    float *weights, *values[2]; // on the GPU
    float *request, *answer;    // pinned
};

static __global__ void make_up_weights(float *weights) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    weights[i] = ((i * 2654435761U >> 16) / 32768.0F - 1) / 16;
}

static __global__ void relu(float *values) {
    SF_TRACE_BLOCKS();
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = fmaxf(values[i], 0);
}

static const char *last_failure() {
    cudaError_t error = cudaGetLastError();
    return error ? cudaGetErrorString(error) : nullptr;
}

static const char *setup(sf_plugin_replica *replica) {
    mlp *m = new mlp();
    replica->state = m;
    cudaMalloc(&m->workspace, WORKSPACE_BYTES);
    cudaMalloc(&m->weights, sizeof(float[LAYERS][WIDTH][WIDTH]));
    for (float *&values : m->values) cudaMalloc(&values, sizeof(float[VALUES]));
    cudaMallocHost(&m->request, sizeof(float[VALUES]));
    cudaMallocHost(&m->answer, sizeof(float[VALUES]));
    if (const char *failure = last_failure()) return failure;
    if (cublasStatus_t status = cublasCreate(&m->blas)) return cublasGetStatusString(status);

    make_up_weights<<<LAYERS * WIDTH, WIDTH>>>(m->weights);
    for (int i = 0; i < VALUES; i++) m->request[i] = i % 7;
    replica->inputs[0] = {m->request, sizeof(float[VALUES])};
    replica->outputs[0] = {m->answer, sizeof(float[VALUES])};
    return last_failure();
}

static const char *enqueue(sf_plugin_replica *replica, cudaStream_t stream) {
    mlp *m = (mlp *)replica->state;
    // Without a workspace of its own, cuBLAS would allocate one inside the graph.
    cublasSetStream(m->blas, stream);
    cublasSetWorkspace(m->blas, m->workspace, WORKSPACE_BYTES);

    cudaMemcpyAsync(m->values[0], m->request, sizeof(float[VALUES]), cudaMemcpyDefault, stream);
    for (int layer = 0; layer < LAYERS; layer++) {
        const float one = 1, zero = 0, *weights = m->weights + layer * WIDTH * WIDTH;
        float *in = m->values[layer % 2], *out = m->values[1 - layer % 2];
        if (cublasStatus_t status =
                cublasSgemm(m->blas, CUBLAS_OP_N, CUBLAS_OP_N, WIDTH, BATCH, WIDTH, &one, weights,
                            WIDTH, in, WIDTH, &zero, out, WIDTH))
            return cublasGetStatusString(status);
        relu<<<VALUES / 256, 256, 0, stream>>>(out);
    }
    cudaMemcpyAsync(m->answer, m->values[LAYERS % 2], sizeof(float[VALUES]), cudaMemcpyDefault,
                    stream);
    return last_failure();
}

static void teardown(sf_plugin_replica *replica) {
    mlp *m = (mlp *)replica->state;
    if (m->blas) cublasDestroy(m->blas);
    cudaFree(m->workspace);
    cudaFree(m->weights);
    for (float *values : m->values) cudaFree(values);
    cudaFreeHost(m->request);
    cudaFreeHost(m->answer);
    delete m;
}

SF_PLUGIN(setup, enqueue, teardown)

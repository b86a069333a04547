// Your own CUDA code as a model: a shared object that a workload names with `plugin = ./mine.so`.
// Sofrito captures one job on each replica as a CUDA graph, and schedules slices of that graph.
#ifndef SOFRITO_PLUGIN_H
#define SOFRITO_PLUGIN_H

#include <stddef.h>

#define SF_PLUGIN_VERSION 2
#define SF_PLUGIN_MAX_BUFFERS 16

// What cudaStream_t and CUstream point to.
struct CUstream_st;

typedef struct sf_plugin_buffer {
    void *address; // on the GPU, or pinned
    size_t bytes;  // one job's; in a batch, job j has the `bytes` from `address + j * bytes`
} sf_plugin_buffer;

// One set of buffers. It starts zeroed. Replicas run at the same time, so they may share weights,
// but nothing that a job writes.
typedef struct sf_plugin_replica {
    void *state; // the plug-in's own
    // Optional: where the data of a job that brings its own is copied to, and its results from.
    // Each list ends at its first null address.
    sf_plugin_buffer inputs[SF_PLUGIN_MAX_BUFFERS], outputs[SF_PLUGIN_MAX_BUFFERS];
} sf_plugin_replica;

// Functions return NULL, or a lasting message that says what failed.
typedef struct sf_plugin {
    unsigned version;

    // Allocates one replica's buffers and handles.
    const char *(*setup)(sf_plugin_replica *replica);

    // Enqueues one job: kernels, library calls, copies and memsets. It is called once to warm up
    // and once under stream capture, so it must neither allocate nor synchronise.
    const char *(*enqueue)(sf_plugin_replica *replica, struct CUstream_st *stream);

    // Frees what `setup` made, also if that failed half way. May be NULL.
    void (*teardown)(sf_plugin_replica *replica);

    // From version 2, a plug-in that can batch gives these two in place of `setup` and `enqueue`.
    // The first allocates for up to `max_batch` jobs. The second enqueues the first `jobs` of them,
    // and is called twice for each batch size. No job's results may depend on another's inputs.
    const char *(*setup_batch)(sf_plugin_replica *replica, int max_batch);
    const char *(*enqueue_batch)(sf_plugin_replica *replica, int jobs, struct CUstream_st *stream);
} sf_plugin;

#ifdef __cplusplus
#define SF_PLUGIN_LINKAGE extern "C"
#else
#define SF_PLUGIN_LINKAGE
#endif

// One of these two, once in the shared object, at file scope.
#define SF_PLUGIN(setup, enqueue, teardown)                  \
    SF_PLUGIN_LINKAGE __attribute__((visibility("default"))) \
    const sf_plugin sofrito_plugin = {SF_PLUGIN_VERSION, setup, enqueue, teardown, NULL, NULL};

#define SF_BATCHED_PLUGIN(setup_batch, enqueue_batch, teardown)                                 \
    SF_PLUGIN_LINKAGE __attribute__((visibility("default"))) const sf_plugin sofrito_plugin = { \
        SF_PLUGIN_VERSION, NULL, NULL, teardown, setup_batch, enqueue_batch};

#endif

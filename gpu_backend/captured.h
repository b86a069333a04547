// Real models on the GPU backend: CUDA graphs that a caller has captured, and their jobs' data.
// Handles are `void *` and addresses are plain pointers, so this header needs no CUDA Toolkit.
// All of them belong to the primary context of the first visible GPU, which PyTorch and the CUDA
// runtime use too.
#ifndef SF_GPU_BACKEND_CAPTURED_H
#define SF_GPU_BACKEND_CAPTURED_H

#include "policies/core/backend.h"

#include <sofrito/tensor.h>

// A tensor with a row for each job of a batch. Row r is the `bytes` from `address + r * bytes`.
typedef struct sf_gpu_buffer {
    void *address;
    int64_t bytes; // of one row, which is one job's at any batch size
} sf_gpu_buffer;

// One step, at one batch size, on one set of buffers. Replicas run at the same time, so they share
// only what they do not write. A replica's profiles never overlap, so they may share any memory.
typedef struct sf_gpu_replica {
    void *graph; // a CUgraph, which is only read
    const sf_gpu_buffer *inputs, *outputs;
    int32_t input_count, output_count;
} sf_gpu_replica;

// One profile of one model.
typedef struct sf_gpu_capture {
    const char *model;
    int32_t profile_index;
    const sf_gpu_replica *replicas; // at least as many as the model asks for
    int32_t replica_count;
    int64_t weights_bytes, replica_bytes; // what replicas share, and what each takes; 0 if unknown
    // One job's part of each of a replica's buffers, if known. A name may be NULL.
    const sf_tensor *inputs, *outputs;
    const struct sf_token_engine *engine; // of a token model
} sf_gpu_capture;

// What a job is submitted with; without one, nothing is copied. Inputs are copied to the job's row
// before its batch's first slice, and outputs from that row after the last slice. The memory is on
// the GPU or pinned, and stays valid until the job has its outcome.
typedef struct sf_gpu_payload {
    const void *const *inputs; // one for each of the replica's; a NULL entry or array is skipped
    void *const *outputs;      // likewise
    void *ready;               // a recorded CUevent that the job waits for, or NULL
} sf_gpu_payload;

// Pins whole pages of the caller's own memory for payloads, from any thread, once the backend is
// open. Unpin them before they are unmapped. Both hold up launches, and unpinning first waits
// for all the work on the GPU.
bool sf_gpu_pin(void *memory, size_t bytes, sf_error *error);
void sf_gpu_unpin(void *memory);

// Fills an empty profile with the graph's nodes, in the order in which the backend slices them.
// It runs the graph some times to measure them, through CUPTI, so no job may be running.
// The error names a node that cannot be sliced, and the reason.
// `backend` gives the options, and is NULL for the defaults.
bool sf_gpu_profile(sf_backend *backend, void *graph, sf_profile *profile, sf_error *error);

// Promises that the graph stays as it is until the process ends. It is then timed only once, and a
// run takes over the last run's slices of it if they are cut alike, on any backend.
void sf_gpu_keep(void *graph);

// Timing fails while another profiler is subscribed to CUPTI. One that stays subscribed between its
// traces, as PyTorch's does, is worked beside whenever `is_idle` says that it is not tracing.
void sf_gpu_share_cupti(bool (*is_idle)(void));

// Has the backend run these graphs in place of stand-ins, from its next `prepare`. The model's
// profile must be sf_gpu_profile's of one of them. It replaces an earlier capture of the same
// profile. `capture` is copied; what it points to outlives the backend.
bool sf_gpu_supply(sf_backend *backend, const sf_gpu_capture *capture, sf_error *error);

// A user's CUDA code, built on <sofrito/plugin.h>.
typedef struct sf_gpu_plugin sf_gpu_plugin;

typedef struct sf_gpu_plugin_config {
    const char *path, *model;
    int32_t replicas;
    const int32_t *batch_sizes; // by profile, rising; NULL for one profile, of one job
    int32_t profile_count;      // unused without `batch_sizes`
} sf_gpu_plugin_config;

// Loads the shared object, sets up each replica, and captures it at each batch size. Call it after
// sf_gpu_open. If GPU memory runs out, the error says how many replicas fit.
sf_gpu_plugin *sf_gpu_plugin_open(const sf_gpu_plugin_config *config, sf_error *error);

const sf_gpu_capture *sf_gpu_plugin_capture(const sf_gpu_plugin *plugin, int32_t profile);

// After the backend is closed.
void sf_gpu_plugin_close(sf_gpu_plugin *plugin);

#endif

// A fake libcuda.so.1 and CUPTI, for fault tests only. Work is done the moment it is enqueued, and
// kernels do nothing. Once the file that $FAKE_CUDA_FAULT names exists, a kernel has faulted.
#ifndef SF_TESTS_GPU_BACKEND_FAKE_CUDA_H
#define SF_TESTS_GPU_BACKEND_FAKE_CUDA_H

#include <stdbool.h>

// Captured kernels have this attribute, which no Toolkit knows. They are also cooperative, with 12
// blocks, of which an SM holds one.
#define FAKE_FUTURE_ATTRIBUTE 29

typedef struct fake_cuda_state {
    long calls;            // so far, of those that can fail
    long failing_call;     // its number from 1, or 0
    const char *failed;    // the name of the function that it hit
    long objects;          // made and not yet destroyed
    long graph_nodes;      // of the graph launched last
    int start_result;      // what cuInit gives
    bool hung;             // no work completes
    bool host_node;        // a captured graph calls back to the host
    bool subscribed;       // to CUPTI
    bool old_cupti;        // it is CUDA 12.4's
    long finalised;        // how often CUPTI has been
    long newest_attribute; // the highest that has been set on a node
} fake_cuda_state;

extern fake_cuda_state fake_cuda;

// Counts a call, and gives whether it is the one to fail.
bool fake_cuda_fails(const char *function);

#endif

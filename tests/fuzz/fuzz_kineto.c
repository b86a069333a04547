// The JSON scanner, the readers of PyTorch, JAX and ONNX Runtime, and the choice of a job.
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_profile(data, size);
    return 0;
}

#include "gpu_backend/cuda/payload.h"

static bool copy(const void *to, const void *from, int64_t bytes, CUstream stream,
                 sf_error *error) {
    return !to || !from || bytes == 0 ||
           SF_CU(error, cuMemcpyAsync, sf_cuda_address(to), sf_cuda_address(from), (size_t)bytes,
                 stream);
}

bool sf_payload_copy_in(const sf_built_program *built, const sf_launch *launch, CUstream stream,
                        sf_error *error) {
    const sf_gpu_payload *payload = launch->rows > 0 ? launch->payloads[0] : NULL;
    if (!built->captured || !payload || !launch->first) return true;
    if (payload->ready && !SF_CU(error, cuStreamWaitEvent, stream, payload->ready, 0)) return false;
    const sf_gpu_replica *replica = &built->captured[launch->replica];
    for (int32_t i = 0; payload->inputs && i < replica->input_count; i++) {
        sf_gpu_buffer buffer = replica->inputs[i];
        if (!copy(buffer.address, payload->inputs[i], buffer.bytes, stream, error))
            return sf_fail_at(error, "input %d", i);
    }
    return true;
}

bool sf_payload_copy_out(const sf_built_program *built, const sf_launch *launch, CUstream stream,
                         sf_error *error) {
    const sf_gpu_payload *payload = launch->rows > 0 ? launch->payloads[0] : NULL;
    if (!built->captured || !payload || !launch->last) return true;
    const sf_gpu_replica *replica = &built->captured[launch->replica];
    for (int32_t i = 0; payload->outputs && i < replica->output_count; i++) {
        sf_gpu_buffer buffer = replica->outputs[i];
        if (!copy(payload->outputs[i], buffer.address, buffer.bytes, stream, error))
            return sf_fail_at(error, "output %d", i);
    }
    return true;
}

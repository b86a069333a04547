// Each copy that the driver makes costs the host, and then the stream, some microseconds. So one
// kernel makes all of a batch's, except those that would keep its SMs waiting for the bus.
#include "gpu_backend/cuda/payload.h"

enum { MOST_BYTES_OVER_THE_BUS = 64 << 10 };

typedef struct copier {
    const sf_kernels *kernels;
    CUstream stream;
    bool gathers;
    int32_t count;
    sf_row_copies copies;
} copier;

static void begin(copier *c, const sf_kernels *kernels, const sf_launch *launch, CUstream stream) {
    c->kernels = kernels;
    c->stream = stream;
    c->gathers = launch->rows > 1 && !launch->step_io;
    c->count = 0;
}

static bool launch_gathered(copier *c, sf_error *error) {
    int32_t count = c->count;
    c->count = 0;
    return count == 0 || sf_kernels_copy(c->kernels, &c->copies, count, c->stream, error);
}

// The address at which the kernel reaches this memory, or 0 if the copy is better left to the
// driver.
static CUdeviceptr kernel_address(const void *memory, int64_t bytes) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    CUdeviceptr address = 0;
    CUmemorytype type = CU_MEMORYTYPE_HOST;
    bool known = sf_cuda.cuPointerGetAttributes(2, asked, (void *[]){&address, &type},
                                                sf_cuda_address(memory)) == CUDA_SUCCESS;
    return known && (type == CU_MEMORYTYPE_DEVICE || bytes <= MOST_BYTES_OVER_THE_BUS) ? address
                                                                                       : 0;
}

static bool gather(copier *c, sf_row_copy one, sf_error *error) {
    c->copies.items[c->count++] = one;
    return c->count < SF_MOST_ROW_COPIES || launch_gathered(c, error);
}

static bool copy(copier *c, const void *to, const void *from, int64_t bytes, sf_error *error) {
    if (!to || !from || bytes == 0) return true;
    CUdeviceptr target = c->gathers ? kernel_address(to, bytes) : 0;
    CUdeviceptr source = target ? kernel_address(from, bytes) : 0;
    if (!source)
        return SF_CU(error, cuMemcpyAsync, sf_cuda_address(to), sf_cuda_address(from),
                     (size_t)bytes, c->stream);
    return gather(c, (sf_row_copy){target, source, (uint64_t)bytes}, error);
}

// A move may read what the one before it wrote, so no kernel makes two.
static bool move_in_cache(copier *c, const sf_step_io *io, sf_error *error) {
    uint64_t unit = (uint64_t)io->token_bytes;
    for (size_t i = 0; i < io->move_count; i++) {
        sf_cache_move move = io->moves[i];
        for (int64_t plane = 0; plane < io->planes; plane++) {
            CUdeviceptr base = sf_cuda_address(io->cache) + (uint64_t)(plane * io->plane_bytes);
            sf_row_copy one = {base + (uint64_t)move.to * unit, base + (uint64_t)move.from * unit,
                               (uint64_t)move.tokens * unit};
            if (!gather(c, one, error)) return false;
        }
        if (!launch_gathered(c, error)) return false;
    }
    return true;
}

static const void *row_of(sf_gpu_buffer buffer, int32_t row) {
    return buffer.address ? (char *)buffer.address + row * buffer.bytes : NULL;
}

bool sf_payloads_copy_in(const sf_kernels *kernels, const sf_built_program *built,
                         const sf_launch *launch, CUstream stream, sf_error *error) {
    if (!built->captured || !launch->first) return true;
    const sf_gpu_replica *replica = &built->captured[launch->replica];
    copier c;
    begin(&c, kernels, launch, stream);
    if (launch->step_io)
        return move_in_cache(&c, launch->step_io, error) &&
               copy(&c, replica->inputs->address, launch->step_io->inputs, replica->inputs->bytes,
                    error);
    for (int32_t row = 0; row < launch->rows; row++) {
        const sf_gpu_payload *payload = launch->payloads[row];
        if (!payload) continue;
        if (payload->ready && !SF_CU(error, cuStreamWaitEvent, stream, payload->ready, 0))
            return false;
        for (int32_t i = 0; payload->inputs && i < replica->input_count; i++) {
            sf_gpu_buffer buffer = replica->inputs[i];
            if (!copy(&c, row_of(buffer, row), payload->inputs[i], buffer.bytes, error))
                return sf_fail_at(error, "input %d", i);
        }
    }
    return launch_gathered(&c, error);
}

bool sf_payloads_copy_out(const sf_kernels *kernels, const sf_built_program *built,
                          const sf_launch *launch, CUstream stream, sf_error *error) {
    if (!built->captured || !launch->last) return true;
    const sf_gpu_replica *replica = &built->captured[launch->replica];
    copier c;
    begin(&c, kernels, launch, stream);
    if (launch->step_io)
        return copy(&c, launch->step_io->outputs, replica->outputs->address,
                    replica->outputs->bytes, error);
    for (int32_t row = 0; row < launch->rows; row++) {
        const sf_gpu_payload *payload = launch->payloads[row];
        for (int32_t i = 0; payload && payload->outputs && i < replica->output_count; i++) {
            sf_gpu_buffer buffer = replica->outputs[i];
            if (!copy(&c, payload->outputs[i], row_of(buffer, row), buffer.bytes, error))
                return sf_fail_at(error, "output %d", i);
        }
    }
    return launch_gathered(&c, error);
}

#include "gpu_backend/cuda/memory_load.h"

enum { COPY_BYTES = 256 << 20 };

static bool launch(sf_memory_load *load, const sf_green *green, int64_t longest_ns,
                   sf_error *error) {
    int blocks_per_sm;
    if (!SF_CU(error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
               load->kernels.memory_load, SF_LOAD_THREADS, 0))
        return false;
    sf_row_copy copy = {load->buffers, load->buffers + COPY_BYTES, COPY_BYTES};
    CUlaunchConfig config = {(unsigned)(green->sms * blocks_per_sm),
                             1,
                             1,
                             SF_LOAD_THREADS,
                             1,
                             1,
                             .hStream = green->stream};
    return SF_CU(error, cuLaunchKernelEx, &config, load->kernels.memory_load,
                 (void *[]){&copy, (void *)&load->started, &load->stop, &longest_ns}, NULL);
}

bool sf_memory_load_start(sf_memory_load *load, const sf_cuda_card *card, const sf_green *green,
                          int64_t longest_ns, sf_error *error) {
    if (!sf_kernels_open(&load->kernels, card, error) ||
        !SF_CU(error, cuMemAlloc, &load->buffers, 2 * (size_t)COPY_BYTES) ||
        !sf_cuda_allocate(&load->stop, sizeof(uint32_t), error) ||
        !(load->started = sf_cuda_pin(sizeof *load->started, error)) ||
        !sf_cuda_synchronize(error) || !launch(load, green, longest_ns, error))
        return false;
    CUresult state = CUDA_ERROR_NOT_READY;
    while (!*load->started && state == CUDA_ERROR_NOT_READY)
        state = sf_cuda.cuStreamQuery(green->stream);
    return state == CUDA_ERROR_NOT_READY || sf_cuda_check(state, "cuStreamQuery", error);
}

void sf_memory_load_stop(sf_memory_load *load) {
    if (load->stop) sf_cuda.cuStreamWriteValue32(NULL, load->stop, 1, 0);
    if (!sf_cuda.stuck) sf_cuda_synchronize(&(sf_error){0});
    sf_cuda_unpin((void *)load->started);
    sf_cuda_free(load->stop);
    sf_cuda_free(load->buffers);
    sf_kernels_close(&load->kernels);
    *load = (sf_memory_load){0};
}

#include "gpu_backend/cuda/memory_load.h"

enum { COPY_BYTES = 256 << 20, THREADS = 512, BLOCKS_PER_SM = 4 };

bool sf_memory_load_start(sf_memory_load *load, const sf_cuda_card *card, const sf_green *green,
                          int64_t longest_ns, sf_error *error) {
    if (!sf_kernels_open(&load->kernels, card, error) ||
        !SF_CU(error, cuMemAlloc, &load->buffers, 2 * (size_t)COPY_BYTES) ||
        !(load->flags = sf_cuda_pin(sizeof *load->flags, error)))
        return false;
    sf_row_copy copy = {load->buffers, load->buffers + COPY_BYTES, COPY_BYTES};
    CUlaunchConfig config = {
        (unsigned)green->sms * BLOCKS_PER_SM, 1, 1, THREADS, 1, 1, .hStream = green->stream};
    if (!SF_CU(error, cuLaunchKernelEx, &config, load->kernels.memory_load,
               (void *[]){&copy, (void *)&load->flags, &longest_ns}, NULL))
        return false;
    CUresult state = CUDA_ERROR_NOT_READY;
    while (!load->flags->started && state == CUDA_ERROR_NOT_READY)
        state = sf_cuda.cuStreamQuery(green->stream);
    return state == CUDA_ERROR_NOT_READY || sf_cuda_check(state, "cuStreamQuery", error);
}

void sf_memory_load_stop(sf_memory_load *load) {
    if (load->flags) load->flags->stop = 1;
    if (!sf_cuda.stuck) sf_cuda_synchronize(&(sf_error){0});
    sf_cuda_unpin((void *)load->flags);
    sf_cuda_free(load->buffers);
    sf_kernels_close(&load->kernels);
    *load = (sf_memory_load){0};
}

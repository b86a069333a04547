#include "gpu_backend/cuda/kernels.h"

#include "base/array.h"
#include "base/units.h"

#include <stdio.h>

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "sf_fatbin: .incbin \"" SF_FATBIN "\"\n"
        ".popsection");
extern const char sf_fatbin[] __attribute__((visibility("hidden")));

static bool load_stand_in(sf_kernels *kernels, int registers, sf_error *error) {
    CUfunction *function = &kernels->stand_ins[registers / SF_REGISTER_STEP];
    char name[32];
    snprintf(name, sizeof name, "sf_stand_in_%d", registers);
    return SF_CU(error, cuModuleGetFunction, function, kernels->module, name) &&
           SF_CU(error, cuFuncSetAttribute, *function,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 kernels->card->shared_bytes_per_block);
}

bool sf_kernels_open(sf_kernels *kernels, const sf_cuda_card *card, sf_error *error) {
    kernels->card = card;
    if (!SF_CU(error, cuModuleLoadData, &kernels->module, sf_fatbin))
        return sf_fail(error,
                       "cannot load Sofrito's kernels on %s: %s; they need compute capability 7.5 "
                       "or later, and a driver for CUDA %d.%d",
                       card->name, error->message, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    for (int count = SF_FEWEST_REGISTERS; count <= SF_MOST_REGISTERS; count += SF_REGISTER_STEP)
        if (!load_stand_in(kernels, count, error)) return false;
    return SF_CU(error, cuModuleGetFunction, &kernels->beacon, kernels->module, "sf_beacon") &&
           SF_CU(error, cuModuleGetFunction, &kernels->copy_rows, kernels->module,
                 "sf_copy_rows") &&
           SF_CU(error, cuModuleGetFunction, &kernels->memory_load, kernels->module,
                 "sf_copy_until_stopped") &&
           (kernels->beacon_ns = sf_cuda_pin(sizeof *kernels->beacon_ns, error));
}

static bool check_limit(const sf_cuda_card *card, int64_t needed, int64_t allowed, const char *what,
                        sf_error *error) {
    return needed <= allowed ||
           sf_bad_input(error, "needs %lld %s; %s allows %lld", (long long)needed, what, card->name,
                        (long long)allowed);
}

bool sf_kernels_stand_in(const sf_kernels *kernels, const sf_stage *kernel, CUfunction *function,
                         sf_error *error) {
    const sf_cuda_card *card = kernels->card;
    if (!check_limit(card, kernel->blocks, INT32_MAX, "blocks", error) ||
        !check_limit(card, kernel->threads, card->threads_per_block, "threads per block", error) ||
        !check_limit(card, kernel->registers, SF_MOST_REGISTERS - 1, "registers a thread", error) ||
        !check_limit(card, kernel->shared_bytes, card->shared_bytes_per_block,
                     "bytes of shared memory per block", error))
        return false;
    int64_t registers = sf_max(kernel->registers, SF_FEWEST_REGISTERS);
    *function = kernels->stand_ins[sf_divide_up(registers, SF_REGISTER_STEP)];
    int blocks_per_sm;
    if (!SF_CU(error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm, *function,
               kernel->threads, (size_t)kernel->shared_bytes))
        return false;
    return blocks_per_sm > 0 ||
           sf_bad_input(error, "needs %d threads of %d registers, more than an SM of %s holds",
                        kernel->threads, kernel->registers, card->name);
}

// A time that the host reads is never ahead of the GPU's, so the least difference is the truest.
bool sf_kernels_clock_offset(const sf_kernels *kernels, int64_t *offset_ns, sf_error *error) {
    volatile uint64_t *shown_ns = kernels->beacon_ns;
    uint64_t ns = 2 * SF_MS;
    CUlaunchConfig one_thread = {1, 1, 1, 1, 1, 1};
    *shown_ns = 0;
    *offset_ns = INT64_MAX;
    if (!SF_CU(error, cuLaunchKernelEx, &one_thread, kernels->beacon, (void *[]){&shown_ns, &ns},
               NULL))
        return false;
    CUresult state;
    do {
        state = sf_cuda.cuStreamQuery(NULL);
        for (int i = 0; i < 1000; i++) {
            int64_t gpu_ns = (int64_t)*shown_ns;
            if (gpu_ns != 0) *offset_ns = sf_min(*offset_ns, sf_clock_ns() - gpu_ns);
        }
    } while (state == CUDA_ERROR_NOT_READY);
    return sf_cuda_check(state, "cuStreamQuery", error);
}

bool sf_kernels_copy(const sf_kernels *kernels, const sf_row_copies *copies, int32_t count,
                     CUstream stream, sf_error *error) {
    enum { THREADS = 256, BYTES_PER_BLOCK = 16 << 10, MOST_BLOCKS = 1 << 20 };
    int64_t longest = 1;
    for (int32_t i = 0; i < count; i++) longest = sf_max(longest, (int64_t)copies->items[i].bytes);
    unsigned blocks = (unsigned)sf_min(sf_divide_up(longest, BYTES_PER_BLOCK), MOST_BLOCKS);
    CUlaunchConfig config = {blocks, (unsigned)count, 1, THREADS, 1, 1, .hStream = stream};
    return SF_CU(error, cuLaunchKernelEx, &config, kernels->copy_rows, (void *[]){(void *)copies},
                 NULL);
}

void sf_kernels_close(sf_kernels *kernels) {
    sf_cuda_unpin((void *)kernels->beacon_ns);
    if (kernels->module && !sf_cuda.stuck) sf_cuda.cuModuleUnload(kernels->module);
    *kernels = (sf_kernels){0};
}

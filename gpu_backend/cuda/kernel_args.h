// What the host and the device code in kernels.cu agree on.
#ifndef SF_GPU_BACKEND_CUDA_KERNEL_ARGS_H
#define SF_GPU_BACKEND_CUDA_KERNEL_ARGS_H

#include <sofrito/block_trace.h>
#include <stdint.h>

// There is a kernel sf_stand_in_N for every register count N in this range, in the steps in which
// the GPU allocates them. The last has 255.
enum { SF_FEWEST_REGISTERS = 24, SF_MOST_REGISTERS = 256, SF_REGISTER_STEP = 8 };

// A block's own stamp, or one that all the blocks of a stand-in share.
typedef union sf_stamp {
    sf_block_stamp block;
    struct {
        unsigned long long start_ns, end_ns;
    } kernel;
} sf_stamp;

// Of warps that leave at once, the last to store may have read the clock before the start was.
enum { SF_MOST_EARLY_END_NS = 10000 };

static inline uint64_t sf_block_end_ns(sf_block_stamp stamp) {
    uint32_t low_ns = stamp.end_low_ns - (uint32_t)stamp.start_ns;
    if (stamp.laps == 0 && low_ns > UINT32_MAX - SF_MOST_EARLY_END_NS) return stamp.start_ns;
    return stamp.start_ns + ((uint64_t)stamp.laps << 32 | low_ns);
}

// Has a stand-in's last block write `mark` to `flag`. All zero for none.
typedef struct sf_own_signal {
    uint64_t flag;
    uint64_t counter; // the address of a word that is 0 between kernels
    uint32_t mark;
} sf_own_signal;

// The factor that leaves a stand-in's time as it is.
enum { SF_UNSTRETCHED = 1 << 16 };

typedef struct sf_stand_in_args {
    sf_own_signal signal;
    uint64_t block_ns;
    uint64_t block_trace; // the address of each block's own time, or 0
    uint64_t stretch;     // 0, or the address of a 32-bit factor on those times
    uint64_t cursor; // 0, or the address of a pointer to the step's stamps, null while unlogged
    uint64_t first_stamp;      // this kernel's, among the step's
    uint64_t ballast;          // always 0; the compiler must not know
    uint32_t stamp_each_block; // else the blocks share one stamp
} sf_stand_in_args;

typedef struct sf_row_copy {
    uint64_t to, from, bytes;
} sf_row_copy;

// What one launch of sf_copy_rows does. Its grid's y is the number of copies.
enum { SF_MOST_ROW_COPIES = 64 };
typedef struct sf_row_copies {
    sf_row_copy items[SF_MOST_ROW_COPIES];
} sf_row_copies;

// In a block of sf_copy_until_stopped. Its bytes are a multiple of 32 times this.
enum { SF_LOAD_THREADS = 512 };

#endif

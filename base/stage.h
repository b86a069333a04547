// One kernel, copy or memset.
#ifndef SF_BASE_STAGE_H
#define SF_BASE_STAGE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum sf_stage_kind { SF_KERNEL, SF_COPY, SF_MEMSET } sf_stage_kind;

typedef enum sf_copy_direction {
    SF_DEVICE_TO_DEVICE,
    SF_HOST_TO_DEVICE,
    SF_DEVICE_TO_HOST,
} sf_copy_direction;

// A stage's time while it was held to some of the GPU's SMs.
typedef struct sf_confined_time {
    int32_t sms;
    bool beside_copy; // a kernel that copies a buffer far larger than the caches filled the others
    int64_t duration_ns;
} sf_confined_time;

enum { SF_MAX_CONFINED = 8 };

// In any order. One beside the copy comes with one on as many SMs without it.
typedef struct sf_confined_times {
    int32_t count;
    sf_confined_time items[SF_MAX_CONFINED];
} sf_confined_times;

typedef struct sf_stage {
    sf_stage_kind kind;
    const char *name;
    int64_t duration_ns; // as recorded, alone on the GPU; unused if the block times are given

    // A kernel.
    int64_t blocks;
    int32_t threads;               // per block
    int32_t registers;             // per thread
    int32_t shared_bytes;          // per block, static plus dynamic
    int64_t block_ns;              // every block's time; 0 if it follows from `duration_ns`
    const int64_t *block_trace_ns; // each block's own time, or NULL

    // A copy or memset.
    sf_copy_direction direction;
    int64_t bytes;

    const sf_confined_times *confined; // or NULL: the simulator then estimates how the stage slows
} sf_stage;

#endif

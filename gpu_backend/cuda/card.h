// The GPU at hand, as against the device file that describes it.
#ifndef SF_GPU_BACKEND_CUDA_CARD_H
#define SF_GPU_BACKEND_CUDA_CARD_H

#include "devices/device.h"

typedef struct sf_cuda_card {
    char name[256];
    char bus_id[32];
    int sms, threads_per_block, shared_bytes_per_block;
    int least_priority, greatest_priority; // in CUDA, lower is more urgent
} sf_cuda_card;

bool sf_cuda_card_read(sf_cuda_card *card, sf_error *error);

// Warns if the device file describes another card.
void sf_cuda_card_compare(const sf_cuda_card *card, const sf_device *device,
                          const sf_warnings *warnings);

#endif

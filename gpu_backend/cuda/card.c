#include "gpu_backend/cuda/card.h"

#include "gpu_backend/cuda/driver.h"

static bool read_attribute(int *value, CUdevice_attribute attribute, sf_error *error) {
    return SF_CU(error, cuDeviceGetAttribute, value, attribute, sf_cuda.device);
}

bool sf_cuda_card_read(sf_cuda_card *card, sf_error *error) {
    return SF_CU(error, cuDeviceGetName, card->name, sizeof card->name, sf_cuda.device) &&
           SF_CU(error, cuDeviceGetPCIBusId, card->bus_id, sizeof card->bus_id, sf_cuda.device) &&
           read_attribute(&card->sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, error) &&
           read_attribute(&card->threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                          error) &&
           read_attribute(&card->shared_bytes_per_block,
                          CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, error) &&
           SF_CU(error, cuCtxGetStreamPriorityRange, &card->least_priority,
                 &card->greatest_priority);
}

void sf_cuda_card_compare(const sf_cuda_card *card, const sf_device *device,
                          const sf_warnings *warnings) {
    if (*device->gpu && sf_device_is(device, card->name) && card->sms == device->sms) return;
    sf_warn(warnings,
            "this GPU is %s with %d SMs, but the device \"%s\" describes %s with %lld; estimates "
            "and stand-ins follow the device, so choose one that matches with --device",
            card->name, card->sms, device->name, *device->gpu ? device->gpu : "one",
            (long long)device->sms);
}

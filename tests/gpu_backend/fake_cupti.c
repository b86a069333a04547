// Reports one microsecond for each node of each launch that is given an id.
#include "tests/gpu_backend/fake_cuda.h"

#include <cupti.h>

// NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)

typedef union record {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityExternalCorrelation tie;
} record;

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static record *records;
static size_t count;
static CUpti_ActivityExternalCorrelation tie = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

static CUptiResult result(const char *function) {
    return fake_cuda_fails(function) ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested,
                                           CUpti_BuffersCallbackCompleteFunc completed) {
    request = requested;
    complete = completed;
    return result(__func__);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return result(__func__);
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc f, void *context) {
    if (fake_cuda.subscribed) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    fake_cuda.subscribed = true;
    *handle = (CUpti_SubscriberHandle)&tie;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    fake_cuda.subscribed = false;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = fake_cuda.old_cupti ? 22 : 130000;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiFinalize(void) {
    fake_cuda.finalised++;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    return result(__func__);
}
CUptiResult cuptiGetResultString(CUptiResult failure, const char **text) {
    *text = "injected";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                   uint64_t id) {
    tie.externalKind = kind;
    tie.externalId = id;
    tie.correlationId++;
    return result(__func__);
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *id) {
    if (!records) request((uint8_t **)&records, &(size_t){0}, &(size_t){0});
    records[count++].tie = tie;
    for (long node = 0; node < fake_cuda.graph_nodes; node++)
        records[count++].kernel = (CUpti_ActivityKernel9){
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = 1000, .end = 2000,
            .correlationId = tie.correlationId, .graphNodeId = (uint64_t)node};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    if (records) complete(NULL, 0, (uint8_t *)records, 0, count * sizeof *records);
    records = NULL;
    count = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t bytes, CUpti_Activity **at) {
    uint8_t *next = *at ? (uint8_t *)*at + sizeof(record) : buffer;
    *at = (CUpti_Activity *)next;
    return next < buffer + bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)

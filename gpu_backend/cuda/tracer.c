#include "gpu_backend/cuda/tracer.h"

#include "base/array.h"
#include "base/units.h"
#include "gpu_backend/captured.h"

#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define FUNCTIONS(X) \
    X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityDisable) \
    X(cuptiActivityGetNextRecord) X(cuptiActivityFlushAll) \
    X(cuptiActivityRegisterTimestampCallback) X(cuptiSubscribe) X(cuptiUnsubscribe) \
    X(cuptiActivityPushExternalCorrelationId) X(cuptiActivityPopExternalCorrelationId) \
    X(cuptiGetResultString) X(cuptiGetVersion) X(cuptiFinalize)
// clang-format on

static struct {
#define MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    FUNCTIONS(MEMBER)
} cupti;

#define CUPTI(error, function, ...) check(cupti.function(__VA_ARGS__), #function, error)
#define LAUNCH_ID CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2

// CUPTI ties our launch numbers to driver calls only while it traces those too.
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

typedef struct tie {
    uint64_t call, launch;
} tie;

// CUPTI's callbacks take no context, and come from a thread of its own.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace {
    bool on, out_of_memory;
    sf_spans spans; // `launch` holds the driver call's number
    tie *ties;
    size_t tie_count, tie_capacity;
} trace;

static CUpti_SubscriberHandle subscriber; // while tracing, unless an idle profiler has the place
static bool attached;                     // CUPTI has traced for us, and has not been finalised
static bool (*other_profiler_is_idle)(void);

static bool check(CUptiResult result, const char *function, sf_error *error) {
    if (result == CUPTI_SUCCESS) return true;
    const char *text = "unknown error";
    cupti.cuptiGetResultString(result, &text);
    return sf_fail(error, "%s failed: %s; is another profiler attached?", function, text);
}

// A copy that is loaded already, as PyTorch's is, comes first: two would not work together.
static void *open_library(void) {
    void *library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
    if (!library) library = dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
    static const char *const folders[] = {
        "", SF_CUDA_ROOT "/lib64/", SF_CUDA_ROOT "/extras/CUPTI/lib64/", "/usr/local/cuda/lib64/",
        "/usr/local/cuda/extras/CUPTI/lib64/"};
    for (size_t i = 0; !library && i < SF_COUNT(folders); i++) {
        char path[4096];
        snprintf(path, sizeof path, "%slibcupti.so.%d", folders[i], CUDA_VERSION / 1000);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

static bool load_functions(sf_error *error) {
    void *library = open_library();
    bool found = library != NULL;
#define LOAD(name) found = found && (cupti.name = dlsym(library, #name));
    FUNCTIONS(LOAD)
    return found || sf_fail(error,
                            "timing real kernels needs CUPTI; add the CUDA Toolkit's folder with "
                            "libcupti.so.%d to LD_LIBRARY_PATH",
                            CUDA_VERSION / 1000);
}

static bool keep_span(uint32_t call, uint64_t node, uint64_t start, uint64_t end) {
    sf_spans *spans = &trace.spans;
    if (end == 0) return true;
    if (!SF_RESERVE(spans->items, spans->capacity, spans->count + 1)) return false;
    spans->items[spans->count++] = (sf_span){call, node, (int64_t)start, (int64_t)end};
    return true;
}

static bool keep_tie(const CUpti_ActivityExternalCorrelation *record) {
    if (record->externalKind != LAUNCH_ID) return true;
    if (!SF_RESERVE(trace.ties, trace.tie_capacity, trace.tie_count + 1)) return false;
    trace.ties[trace.tie_count++] = (tie){record->correlationId, record->externalId};
    return true;
}

// Later versions of these records only add members.
static bool keep(const CUpti_Activity *record) {
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return keep_span(kernel->correlationId, kernel->graphNodeId, kernel->start, kernel->end);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return keep_span(copy->correlationId, copy->graphNodeId, copy->start, copy->end);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return keep_span(fill->correlationId, fill->graphNodeId, fill->start, fill->end);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION: return keep_tie((const void *)record);
    default: return true;
    }
}

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    enum { BUFFER_BYTES = 4 << 20 };
    *buffer = calloc(1, BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                        size_t valid_bytes) {
    (void)context, (void)stream, (void)bytes;
    CUpti_Activity *record = NULL;
    pthread_mutex_lock(&lock);
    while (trace.on &&
           cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS)
        if (!keep(record)) trace.out_of_memory = true;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

void sf_gpu_share_cupti(bool (*is_idle)(void)) {
    other_profiler_is_idle = is_idle;
}

static void ignore(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const void *data) {
    (void)context, (void)domain, (void)id, (void)data;
}

// CUPTI has one client at a time, and a subscription is how it tells them of each other.
static bool subscribe(sf_error *error) {
    CUpti_SubscriberHandle handle;
    CUptiResult result = cupti.cuptiSubscribe(&handle, ignore, NULL);
    if (result == CUPTI_SUCCESS) subscriber = handle;
    if (result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return check(result, "cuptiSubscribe", error);
    return (other_profiler_is_idle && other_profiler_is_idle()) ||
           sf_fail(error, "timing real kernels needs CUPTI, which another profiler is using; start "
                          "that profiler after the run has started, or run without it");
}

static uint64_t clock_ns(void) {
    return (uint64_t)sf_clock_ns();
}

// An earlier client may have left its own clock, in units of its own.
static bool enable(sf_error *error) {
    attached = true;
    if (!CUPTI(error, cuptiActivityRegisterTimestampCallback, clock_ns) ||
        !CUPTI(error, cuptiActivityRegisterCallbacks, give_buffer, take_buffer))
        return false;
    for (size_t i = 0; i < SF_COUNT(kinds); i++)
        if (!CUPTI(error, cuptiActivityEnable, kinds[i])) return false;
    return true;
}

static struct trace take_trace(void) {
    pthread_mutex_lock(&lock);
    struct trace taken = trace;
    trace = (struct trace){0};
    pthread_mutex_unlock(&lock);
    return taken;
}

// Gives what was traced.
static struct trace disable(void) {
    for (size_t i = 0; i < SF_COUNT(kinds); i++) cupti.cuptiActivityDisable(kinds[i]);
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (subscriber) cupti.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    return take_trace();
}

bool sf_tracer_start(sf_error *error) {
    pthread_mutex_lock(&lock);
    bool ready = trace.on ? sf_fail(error, "another run in this process is timing kernels")
                          : (trace.on = load_functions(error));
    pthread_mutex_unlock(&lock);
    if (!ready) return false;
    bool subscribed = subscribe(error);
    if (subscribed && enable(error)) return true;
    struct trace taken = subscribed ? disable() : take_trace();
    free(taken.spans.items);
    free(taken.ties);
    return false;
}

// Before CUDA 12.6, attaching again after this crashes a process that has graphs.
static bool finalise(void) {
    enum { VERSION_IN_CUDA_12_6 = 24 };
    uint32_t version;
    CUpti_SubscriberHandle handle;
    if (cupti.cuptiGetVersion(&version) != CUPTI_SUCCESS || version < VERSION_IN_CUDA_12_6 ||
        cupti.cuptiSubscribe(&handle, ignore, NULL) != CUPTI_SUCCESS)
        return false;
    cupti.cuptiUnsubscribe(handle);
    return cupti.cuptiFinalize() == CUPTI_SUCCESS;
}

bool sf_tracer_detach(void) {
    pthread_mutex_lock(&lock);
    bool idle = !trace.on;
    pthread_mutex_unlock(&lock);
    if (attached && idle && finalise()) attached = false;
    return !attached;
}

bool sf_tracer_launch(const sf_gpu_slice *slice, sf_target target, uint64_t launch,
                      sf_error *error) {
    if (!CUPTI(error, cuptiActivityPushExternalCorrelationId, LAUNCH_ID, launch)) return false;
    bool launched = sf_gpu_slice_launch(slice, target, error);
    cupti.cuptiActivityPopExternalCorrelationId(LAUNCH_ID, &launch);
    return launched;
}

static int compare(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_ties(const void *a, const void *b) {
    return compare(((const tie *)a)->call, ((const tie *)b)->call);
}

// A graph's nodes are numbered as they were added, which is in the order of the stages.
static int compare_spans(const void *a, const void *b) {
    const sf_span *left = a, *right = b;
    int order = compare(left->launch, right->launch);
    return order ? order : compare(left->node, right->node);
}

// Keeps the spans of our own launches, and gives them our numbers.
static void name_launches(struct trace *taken) {
    sf_spans *spans = &taken->spans;
    size_t kept = 0;
    if (taken->ties) qsort(taken->ties, taken->tie_count, sizeof *taken->ties, compare_ties);
    for (size_t i = 0; taken->ties && i < spans->count; i++) {
        const tie key = {.call = spans->items[i].launch};
        const tie *found = bsearch(&key, taken->ties, taken->tie_count, sizeof key, compare_ties);
        if (!found) continue;
        spans->items[kept] = spans->items[i];
        spans->items[kept++].launch = found->launch;
    }
    spans->count = kept;
}

// The driver may carry out one copy or memset in several parts.
static void join_parts(sf_spans *spans) {
    if (spans->count == 0) return;
    qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);
    sf_span *last = spans->items;
    for (const sf_span *span = last + 1; span < spans->items + spans->count; span++) {
        if (compare_spans(last, span) != 0) *++last = *span;
        last->start_ns = sf_min(last->start_ns, span->start_ns);
        last->end_ns = sf_max(last->end_ns, span->end_ns);
    }
    spans->count = (size_t)(last - spans->items) + 1;
}

bool sf_tracer_stop(sf_spans *spans, sf_error *error) {
    struct trace taken = disable();
    name_launches(&taken);
    join_parts(&taken.spans);
    free(taken.ties);
    *spans = taken.spans;
    return !taken.out_of_memory || sf_no_memory(error);
}

// PyTorch profiler (Kineto) JSON of every generation, from CUDA or ROCm.
#include "traces/readers/chrome_trace.h"

#include "base/array.h"

#include <stdlib.h>
#include <strings.h>

typedef enum category {
    UNSEEN,
    IGNORED,
    KERNEL,
    COPY,
    MEMSET,
    RUNTIME,
    OPERATOR, // where profiler steps were before annotations had a category
    ANNOTATION,
    GPU_ANNOTATION,
    COUNTERS,
} category;

static const struct {
    const char *name;
    category is;
} categories[] = {
    {"cpu_op", OPERATOR},
    {"cuda_runtime", RUNTIME},
    {"kernel", KERNEL},
    {"cuda_driver", RUNTIME},
    {"gpu_memcpy", COPY},
    {"gpu_memset", MEMSET},
    {"operator", OPERATOR},
    {"user_annotation", ANNOTATION},
    {"runtime", RUNTIME},
    {"gpu_user_annotation", GPU_ANNOTATION},
    {"memcpy", COPY},
    {"memset", MEMSET},
    {"cuda_profiler_range", COUNTERS},
};

typedef struct dimensions {
    int64_t size[3];
    int count;
    bool is_malformed;
} dimensions;

typedef struct arguments {
    int64_t device, stream, correlation, registers, shared_bytes, bytes;
    dimensions grid, block;
    const char *bad_key; // whose value is impossible
} arguments;

typedef struct kineto {
    sf_timeline *timeline;
    sf_bad_rows *bad_rows;
    arguments arguments; // of the current event
    sf_id_pool hosts;    // the processes that launched kernels, each as its rank and pid
    sf_buffer gpu_name;
    int64_t gpu; // in the list of devices
} kineto;

static int category_of(sf_raw_text name) {
    for (size_t i = 0; i < SF_COUNT(categories); i++)
        if (name.length == strlen(categories[i].name) &&
            strncasecmp(name.bytes, categories[i].name, name.length) == 0)
            return categories[i].is;
    return IGNORED;
}

// A word such as N/A or null leaves the size unknown.
static void read_size(const sf_token *token, const char *key, arguments *a, int64_t *size) {
    if (sf_raw_is(token->key, key) && sf_token_number(token, 0, size) && *size < 0)
        a->bad_key = key;
}

static bool read_dimension(void *context, sf_scanner *scanner, const sf_token *token,
                           sf_error *error) {
    (void)scanner, (void)error;
    dimensions *d = context;
    int64_t thousandths = 0;
    if (d->count >= 3 || !sf_token_number(token, 3, &thousandths) || thousandths % 1000 != 0)
        d->is_malformed = true;
    if (d->count < 3) d->size[d->count] = thousandths / 1000;
    d->count += d->count < 3;
    return true;
}

static bool read_dimensions(sf_scanner *scanner, const sf_token *token, dimensions *d,
                            sf_error *error) {
    *d = (dimensions){{1, 1, 1}};
    if (token->kind == SF_TOKEN_ARRAY) return sf_scanner_each(scanner, read_dimension, d, error);
    d->count = sf_token_number(token, 0, &d->size[0]);
    return true;
}

static bool read_argument(void *context, sf_scanner *scanner, const sf_token *token,
                          sf_error *error) {
    arguments *a = &((kineto *)context)->arguments;
    if (sf_raw_is(token->key, "grid")) return read_dimensions(scanner, token, &a->grid, error);
    if (sf_raw_is(token->key, "block")) return read_dimensions(scanner, token, &a->block, error);
    if (sf_raw_is(token->key, "device")) sf_token_number(token, 0, &a->device);
    if (sf_raw_is(token->key, "stream")) sf_token_number(token, 0, &a->stream);
    if (sf_raw_is(token->key, "correlation")) sf_token_number(token, 0, &a->correlation);
    read_size(token, "registers per thread", a, &a->registers);
    read_size(token, "shared memory", a, &a->shared_bytes);
    read_size(token, "bytes", a, &a->bytes);
    return true;
}

static bool is_wanted(const sf_chrome_event *event) {
    const char *name = event->name;
    if (event->category == IGNORED || (event->phase && event->phase != 'X')) return false;
    if (name && event->category == OPERATOR)
        return strncmp(name, "ProfilerStep#", strlen("ProfilerStep#")) == 0;
    return !name || event->category != RUNTIME || strstr(name, "aunch") || strstr(name, "Memcpy") ||
           strstr(name, "Memset") || sf_call_named(name) != SF_CALL_OTHER;
}

static void begin_event(void *context) {
    ((kineto *)context)->arguments = (arguments){-1, -1, 0, SF_UNKNOWN, SF_UNKNOWN, SF_UNKNOWN};
}

// ROCm, which counts no registers, writes zeros for what it does not know.
static bool is_given(const arguments *a, const dimensions *d) {
    return d->count > 0 && (d->size[0] || d->size[1] || d->size[2] || a->registers > 0);
}

static bool volume_of(const arguments *a, const char *what, const dimensions *d, int64_t *volume,
                      sf_error *error) {
    if (d->is_malformed)
        return sf_bad_input(error, "a kernel's %s is not one to three whole numbers", what);
    return !is_given(a, d) || sf_volume(what, d->size, volume, error);
}

static bool geometry_of(const arguments *a, sf_geometry *geometry, sf_error *error) {
    *geometry = (sf_geometry){SF_UNKNOWN, SF_UNKNOWN, a->registers, a->shared_bytes};
    return volume_of(a, "grid", &a->grid, &geometry->blocks, error) &&
           volume_of(a, "block", &a->block, &geometry->threads, error);
}

static bool add_stage(kineto *k, sf_stage_kind kind, const sf_chrome_event *event,
                      sf_error *error) {
    const arguments *a = &k->arguments;
    sf_record record = {kind, .correlation = a->correlation, .bytes = a->bytes};
    record.stream.gpu = a->device >= 0 ? a->device : event->pid;
    record.stream.number = a->stream >= 0 ? a->stream : event->tid;
    bool ok = (!a->bad_key || sf_bad_input(error, "a stage's \"%s\" is negative", a->bad_key)) &&
              (kind != SF_KERNEL || geometry_of(a, &record.geometry, error)) &&
              sf_chrome_add_stage(event, record, k->timeline, error);
    return sf_bad_rows_count(k->bad_rows, ok, event->line, error);
}

static bool add_launch(kineto *k, const sf_chrome_event *event, sf_error *error) {
    arguments *a = &k->arguments;
    sf_caller caller = {event->rank, event->tid, sf_call_named(event->name)};
    if (is_given(a, &a->grid) && is_given(a, &a->block)) {
        bool counts_threads =
            strstr(event->name, "ExtModuleLaunch") || strstr(event->name, "HccModuleLaunch");
        for (int i = 0; i < 3 && counts_threads; i++)
            if (a->grid.size[i] > 0 && a->block.size[i] > 0)
                a->grid.size[i] = sf_divide_up(a->grid.size[i], a->block.size[i]);
        // A launch that failed may have any shape, and has no kernel to give it to.
        if (!geometry_of(a, &caller.geometry, error)) return true;
    }
    const int64_t host[] = {event->rank, event->pid};
    return !event->has_start ||
           (sf_id_pool_add(&k->hosts, host, sizeof host, &(uint32_t){0}, error) &&
            sf_timeline_add_launch(k->timeline, &caller, a->correlation, event->start_ns, error));
}

static bool add_event(void *context, const sf_chrome_event *event, sf_error *error) {
    kineto *k = context;
    switch (event->category) {
    case KERNEL: return add_stage(k, SF_KERNEL, event, error);
    case COPY: return add_stage(k, SF_COPY, event, error);
    case MEMSET: return add_stage(k, SF_MEMSET, event, error);
    case RUNTIME: return add_launch(k, event, error);
    case OPERATOR:
    case ANNOTATION:
        return sf_chrome_add_range(event, (sf_range){.thread = event->tid}, k->timeline, error);
    case GPU_ANNOTATION:
        return sf_chrome_add_range(event, (sf_range){.thread = event->pid, .on_gpu = true},
                                   k->timeline, error);
    case COUNTERS:
        k->timeline->no_kernels = "holds no kernels, since collecting hardware counters replaced "
                                  "their tracing; record again without profiler_metrics in "
                                  "experimental_config";
        return true;
    default: return true;
    }
}

static bool read_property(void *context, sf_scanner *scanner, const sf_token *token,
                          sf_error *error) {
    (void)scanner;
    kineto *k = context;
    if (sf_raw_is(token->key, "id")) sf_token_number(token, 0, &k->gpu);
    return !sf_raw_is(token->key, "name") || sf_unescape(token->text, &k->gpu_name, error);
}

static bool read_gpu(void *context, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    kineto *k = context;
    k->gpu = (int64_t)k->timeline->gpu_count;
    return token->kind != SF_TOKEN_OBJECT ||
           (sf_unescape(token->text, &k->gpu_name, error) &&
            sf_scanner_each(scanner, read_property, k, error) &&
            sf_timeline_name_gpu(k->timeline, k->gpu, k->gpu_name.text, error));
}

static bool read_section(void *k, sf_scanner *scanner, const sf_token *token, sf_error *error) {
    return token->kind != SF_TOKEN_ARRAY ||
           !(sf_raw_is(token->key, "deviceProperties") ||
             sf_raw_is(token->key, "computeProperties")) ||
           sf_scanner_each(scanner, read_gpu, k, error);
}

// A kernel's event names its GPU, but not its process.
static bool warn_of_mixed_hosts(const kineto *k, const sf_warnings *warnings, sf_error *error) {
    sf_id_pool places = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < k->timeline->streams.count; i++) {
        const sf_trace_stream *stream = sf_stream_at(k->timeline, i);
        const int64_t place[] = {stream->process, stream->gpu};
        ok = sf_id_pool_add(&places, place, sizeof place, &(uint32_t){0}, error);
    }
    if (ok && places.count > 0 && places.count < k->hosts.count)
        sf_warn(warnings,
                "was merged from %u processes, whose kernels it does not tell apart, so a job may "
                "mix them; use the trace of one rank",
                k->hosts.count);
    sf_id_pool_free(&places);
    return ok;
}

static bool read_kineto(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    static const sf_chrome_dialect dialect = {category_of,   is_wanted, begin_event,
                                              read_argument, add_event, read_section};
    kineto k = {&trace->timeline, &file->bad_rows};
    bool ok = sf_chrome_trace_read(file, &dialect, &k, error) &&
              warn_of_mixed_hosts(&k, &trace->warnings, error);
    free(k.gpu_name.text);
    sf_id_pool_free(&k.hosts);
    return ok;
}

static bool knows_start(const sf_trace_file *file) {
    if (sf_trace_file_has_key(file, "traceEvents")) return true;
    return !sf_arrival_json_reader.knows_start(file) &&
           (sf_trace_file_has_key(file, "ph") || sf_trace_file_has_key(file, "deviceProperties") ||
            sf_trace_file_has_key(file, "schemaVersion"));
}

const sf_reader sf_kineto_reader = {"kineto", SF_TRACE_TIMELINE, knows_start, .read = read_kineto};

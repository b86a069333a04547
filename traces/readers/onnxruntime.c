// The profile that ONNX Runtime writes with `enable_profiling`. Its arguments are all strings.
#include "traces/readers/chrome_trace.h"

#include "base/array.h"

enum { OTHER = 1, SESSION, KERNEL };

typedef struct onnxruntime {
    sf_timeline *timeline;
    sf_bad_rows *bad_rows;
    int64_t sizes[6], stream, bytes; // of the current event: its grid, and then its block
} onnxruntime;

static int category_of(sf_raw_text name) {
    return sf_raw_is(name, "Kernel") ? KERNEL : sf_raw_is(name, "Session") ? SESSION : OTHER;
}

static bool is_wanted(const sf_chrome_event *event) {
    return event->category != OTHER;
}

static void begin_event(void *context) {
    onnxruntime *o = context;
    for (size_t i = 0; i < SF_COUNT(o->sizes); i++) o->sizes[i] = SF_UNKNOWN;
    o->stream = 0;
    o->bytes = SF_UNKNOWN;
}

static bool read_argument(void *context, sf_scanner *scanner, const sf_token *token,
                          sf_error *error) {
    (void)scanner, (void)error;
    static const char *const keys[] = {"grid_x",  "grid_y",  "grid_z",
                                       "block_x", "block_y", "block_z"};
    onnxruntime *o = context;
    for (size_t i = 0; i < SF_COUNT(keys); i++)
        if (sf_raw_is(token->key, keys[i])) sf_token_number(token, 0, &o->sizes[i]);
    if (sf_raw_is(token->key, "stream")) o->stream = sf_chrome_identifier(token->text);
    if (sf_raw_is(token->key, "size")) sf_token_number(token, 0, &o->bytes);
    return true;
}

// Copies and memsets are filed as kernels, with no grid or one of -1.
static bool add_stage(const onnxruntime *o, const sf_chrome_event *event, sf_error *error) {
    sf_record record = {SF_KERNEL, .stream.number = o->stream, .bytes = o->bytes,
                        .geometry = {SF_UNKNOWN, SF_UNKNOWN, SF_UNKNOWN, SF_UNKNOWN}};
    bool has_grid = o->sizes[0] != SF_UNKNOWN;
    if (!has_grid && strcasestr(event->name, "memcpy")) record.kind = SF_COPY;
    if (!has_grid && strcasestr(event->name, "memset")) record.kind = SF_MEMSET;
    return (!has_grid || (sf_volume("grid", &o->sizes[0], &record.geometry.blocks, error) &&
                          sf_volume("block", &o->sizes[3], &record.geometry.threads, error))) &&
           sf_chrome_add_stage(event, record, o->timeline, error);
}

static bool add_event(void *context, const sf_chrome_event *event, sf_error *error) {
    onnxruntime *o = context;
    if (event->category == KERNEL)
        return sf_bad_rows_count(o->bad_rows, add_stage(o, event, error), event->line, error);
    // No launches are recorded, but a run waits for its kernels.
    return strcmp(event->name, "model_run") != 0 ||
           sf_chrome_add_range(event, (sf_range){.on_gpu = true}, o->timeline, error);
}

static bool read_profile(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    static const sf_chrome_dialect dialect = {category_of, is_wanted, begin_event, read_argument,
                                              add_event};
    trace->timeline.no_kernels =
        "holds no kernels, which ONNX Runtime records only if it was built with "
        "--enable_cuda_profiling; record with `nsys profile --trace=cuda` instead";
    return sf_chrome_trace_read(file, &dialect, &(onnxruntime){&trace->timeline, &file->bad_rows},
                                error);
}

static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "ph") && !sf_trace_file_has_key(file, "schemaVersion") &&
           (sf_trace_file_has_key(file, "grid_x") ||
            sf_trace_file_has_text(file, "\"session_initialization\"") ||
            (sf_trace_file_has_text(file, "\"Session\"") &&
             sf_trace_file_has_text(file, "\"model_run\"")));
}

const sf_reader sf_onnxruntime_reader = {"onnxruntime", SF_TRACE_TIMELINE, knows_start,
                                         .read = read_profile};

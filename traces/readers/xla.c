// The trace.json.gz of XLA's profiler, as JAX writes it. Its first events name the processes and
// threads: each GPU is a process, with a thread for each stream and some that sum them up.
#include "traces/readers/chrome_trace.h"

#include "base/array.h"

#include <stdlib.h>

enum { MOST_ROWS = 1024, HOST = -1, ANY_THREAD = -1 };

// A process, or one of its threads that holds steps.
typedef struct row {
    int64_t pid, tid, gpu;
} row;

typedef struct xla {
    sf_timeline *timeline;
    sf_bad_rows *bad_rows;
    row rows[MOST_ROWS];
    size_t row_count;

    // Of the current event.
    bool is_stage;
    sf_stage_kind kind;
    sf_buffer details; // such as "regs:40 grid:32,2,1", or else the name that it gives a row
} xla;

static bool is_wanted(const sf_chrome_event *event) {
    return !event->phase || event->phase == 'X' || event->phase == 'M';
}

static void begin_event(void *context) {
    xla *x = context;
    x->is_stage = false;
    if (x->details.text) *x->details.text = '\0';
}

static bool read_argument(void *context, sf_scanner *scanner, const sf_token *token,
                          sf_error *error) {
    (void)scanner;
    static const char *const keys[] = {[SF_KERNEL] = "kernel_details",
                                       [SF_COPY] = "memcpy_details",
                                       [SF_MEMSET] = "memset_details"};
    xla *x = context;
    for (size_t kind = 0; kind < SF_COUNT(keys); kind++) {
        if (!sf_raw_is(token->key, keys[kind])) continue;
        x->is_stage = true;
        x->kind = (sf_stage_kind)kind;
        return sf_unescape(token->text, &x->details, error);
    }
    return x->is_stage || !sf_raw_is(token->key, "name") ||
           sf_unescape(token->text, &x->details, error);
}

static int64_t detail(const char *details, const char *label) {
    const char *at = strstr(details, label);
    return at ? sf_min(strtoll(at + strlen(label), NULL, 10), INT64_MAX / 2) : SF_UNKNOWN;
}

static bool read_volume(const char *details, const char *what, const char *label, int64_t *volume,
                        sf_error *error) {
    const char *at = strstr(details, label);
    *volume = SF_UNKNOWN;
    return !at || sf_volume_in(what, at + strlen(label), volume, error);
}

static bool add_stage(const xla *x, const sf_chrome_event *event, int64_t gpu, sf_error *error) {
    const char *details = x->details.text;
    sf_record record = {x->kind, .stream = {.gpu = gpu, .number = event->tid},
                        .bytes = detail(details, x->kind == SF_COPY ? "size:" : "num_bytes:")};
    sf_geometry *geometry = &record.geometry;
    geometry->registers = detail(details, "regs:");
    geometry->shared_bytes = detail(details, "static_shared:");
    if (geometry->shared_bytes >= 0)
        geometry->shared_bytes += sf_max(detail(details, "dynamic_shared:"), 0);
    return read_volume(details, "grid", "grid:", &geometry->blocks, error) &&
           read_volume(details, "block", "block:", &geometry->threads, error) &&
           sf_chrome_add_stage(event, record, x->timeline, error);
}

static const row *find_row(const xla *x, int64_t pid, int64_t tid) {
    for (const row *each = x->rows; each < x->rows + x->row_count; each++)
        if (each->pid == pid && each->tid == tid) return each;
    return NULL;
}

static void name_row(xla *x, const sf_chrome_event *event) {
    const char *name = x->details.text;
    if (!name || x->row_count == MOST_ROWS) return;
    if (strcmp(event->name, "process_name") == 0)
        x->rows[x->row_count++] = (row){event->pid, ANY_THREAD, sf_max(detail(name, "GPU:"), HOST)};
    else if (strcmp(name, "Steps") == 0 || strcmp(name, "XLA Modules") == 0)
        x->rows[x->row_count++] = (row){event->pid, event->tid};
}

static bool add_event(void *context, const sf_chrome_event *event, sf_error *error) {
    xla *x = context;
    if (event->phase == 'M') return name_row(x, event), true;
    const row *process = find_row(x, event->pid, ANY_THREAD);
    int64_t gpu = process ? process->gpu : event->pid;
    // The host's call of a copy has the same details as the copy.
    if (gpu == HOST) return true;
    if (x->is_stage)
        return sf_bad_rows_count(x->bad_rows, add_stage(x, event, gpu, error), event->line, error);
    return !find_row(x, event->pid, event->tid) ||
           sf_chrome_add_range(event, (sf_range){.thread = gpu, .on_gpu = true}, x->timeline,
                               error);
}

static bool read_trace(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    static const sf_chrome_dialect dialect = {NULL, is_wanted, begin_event, read_argument,
                                              add_event};
    trace->timeline.no_kernels = "holds no GPU kernels; check that JAX ran on a GPU and found "
                                 "CUPTI, and call block_until_ready() before the trace ends";
    xla x = {&trace->timeline, &file->bad_rows};
    bool ok = sf_chrome_trace_read(file, &dialect, &x, error);
    free(x.details.text);
    return ok;
}

static bool knows_start(const sf_trace_file *file) {
    return sf_trace_file_has_key(file, "ph") && !sf_trace_file_has_key(file, "schemaVersion") &&
           (sf_trace_file_has_key(file, "kernel_details") ||
            sf_trace_file_has_text(file, "/device:GPU:") ||
            sf_trace_file_has_text(file, "/host:CPU"));
}

const sf_reader sf_xla_reader = {"xla", SF_TRACE_TIMELINE, knows_start, .read = read_trace};

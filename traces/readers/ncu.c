// The output of Nsight Compute's `ncu --csv`. The details page has a row for each metric of each
// kernel. The raw page has a column for each metric, and their units under the header. Neither has
// start times, so the kernels are laid end to end.
#include "traces/readers/reader.h"

#include "base/array.h"

#include <stdlib.h>

enum { DURATION, BLOCKS, THREADS, REGISTERS, STATIC_SHARED, DYNAMIC_SHARED, METRICS };
enum { ID, NAME, PROCESS, GPU, STREAM, GRID, BLOCK, GPU_NAME, METRIC, UNIT, VALUE, COLUMNS };

static const char *const metric_names[METRICS][2] = {
    {"gpu__time_duration.sum", "Duration"},
    {"launch__grid_size", "Grid Size"},
    {"launch__block_size", "Block Size"},
    {"launch__registers_per_thread", "Registers Per Thread"},
    {"launch__shared_mem_per_block_static", "Static Shared Memory Per Block"},
    {"launch__shared_mem_per_block_dynamic", "Dynamic Shared Memory Per Block"},
};

static const char *const headings[COLUMNS] = {
    "ID",          "Kernel Name", "Process ID",   "Device",
    "Stream",      "Grid Size",   "Block Size",   "device__attribute_display_name",
    "Metric Name", "Metric Unit", "Metric Value",
};

typedef struct reading {
    sf_timeline *timeline;
    sf_bad_rows *bad_rows; // counts kernels
    int at[COLUMNS], raw_at[METRICS], raw_scales[METRICS];

    // The kernel whose rows are being read, if it has a name.
    char *name;
    int64_t id, line, values[METRICS];
    sf_trace_stream stream;
} reading;

// The unit is ten to the `scale` nanoseconds, bytes or things.
static bool read_unit(int metric, const char *unit, int *scale, sf_error *error) {
    static const char *const units[][3] = {{"ns", "nsecond", "byte/block"},
                                           {"us", "usecond", "Kbyte/block"},
                                           {"ms", "msecond", "Mbyte/block"},
                                           {"s", "second", "Gbyte/block"}};
    for (int i = 0; i < (int)SF_COUNT(units); i++)
        for (size_t j = 0; j < SF_COUNT(units[i]); j++)
            if (sf_same_name(unit, units[i][j])) return *scale = 3 * i, true;
    *scale = 0;
    return (metric != DURATION && (metric < STATIC_SHARED || sf_same_name(unit, "byte"))) ||
           sf_bad_input(error, "%s: unknown unit \"%.200s\"", metric_names[metric][0], unit);
}

static bool is_given(const sf_sheet *sheet, int column) {
    const char *text = sf_sheet_text(sheet, column);
    return *text && !sf_same_name(text, "n/a") && !sf_same_name(text, "nan");
}

static bool read_metric(reading *r, sf_sheet *sheet, int metric, int column, int scale,
                        sf_error *error) {
    int64_t value;
    if (!is_given(sheet, column)) return true;
    if (scale == SF_UNKNOWN)
        return sf_bad_input(error, "the row of units under the header is missing");
    if (!(scale ? sf_sheet_number(sheet, column, scale, &value, error)
                : sf_sheet_whole(sheet, column, &value, error)))
        return false;
    if (value < (metric == BLOCKS || metric == THREADS) || value > SF_MOST_BLOCKS * 1000)
        return sf_bad_input(error, "%s: %.200s is impossible", metric_names[metric][0],
                            sf_sheet_text(sheet, column));
    // Two decimals of a Kbyte round the most that a block may have to more than that.
    int64_t nearest = (value + 8) / 16 * 16;
    r->values[metric] =
        metric >= STATIC_SHARED && scale && llabs(nearest - value) <= 5 ? nearest : value;
    return true;
}

static bool end_kernel(reading *r, sf_error *error) {
    if (!r->name) return true;
    const int64_t *v = r->values;
    int64_t shared_bytes = v[STATIC_SHARED] + v[DYNAMIC_SHARED];
    if (v[STATIC_SHARED] == SF_UNKNOWN || v[DYNAMIC_SHARED] == SF_UNKNOWN)
        shared_bytes = sf_max(v[STATIC_SHARED], v[DYNAMIC_SHARED]);
    sf_record record = {SF_KERNEL,
                        r->name,
                        r->timeline->total_ns + 1,
                        v[DURATION],
                        .stream = r->stream,
                        .geometry = {v[BLOCKS], v[THREADS], v[REGISTERS], shared_bytes}};
    bool ok = v[DURATION] == SF_UNKNOWN
                  ? sf_bad_input(error, "Nsight Compute did not time this kernel; add "
                                        "gpu__time_duration.sum to --metrics")
                  : sf_timeline_add(r->timeline, &record, error);
    free(r->name);
    r->name = NULL;
    return sf_bad_rows_count(r->bad_rows, ok, r->line, error);
}

static bool begin_kernel(reading *r, sf_sheet *sheet, sf_error *error) {
    for (int m = 0; m < METRICS; m++) r->values[m] = SF_UNKNOWN;
    const char *grid = sf_sheet_text(sheet, r->at[GRID]),
               *block = sf_sheet_text(sheet, r->at[BLOCK]);
    r->line = sheet->line;
    int64_t place[3] = {0};
    for (int i = 0; i < 3; i++)
        if (is_given(sheet, r->at[PROCESS + i]) &&
            !sf_sheet_whole(sheet, r->at[PROCESS + i], &place[i], error))
            return false;
    r->stream = (sf_trace_stream){place[0], place[1], place[2]};
    return (!*grid || sf_volume_in("grid", grid, &r->values[BLOCKS], error)) &&
           (!*block || sf_volume_in("block", block, &r->values[THREADS], error)) &&
           sf_timeline_name_gpu(r->timeline, r->stream.gpu, sf_sheet_text(sheet, r->at[GPU_NAME]),
                                error) &&
           ((r->name = strdup(sf_sheet_text(sheet, r->at[NAME]))) || sf_no_memory(error));
}

static bool read_metrics(reading *r, sf_sheet *sheet, sf_error *error) {
    const char *name = sf_sheet_text(sheet, r->at[METRIC]);
    bool ok = true;
    for (int m = 0, scale; ok && m < METRICS; m++)
        if (r->raw_at[m] != SF_NO_COLUMN)
            ok = read_metric(r, sheet, m, r->raw_at[m], r->raw_scales[m], error);
        else if (sf_same_name(name, metric_names[m][0]) || sf_same_name(name, metric_names[m][1]))
            ok = read_unit(m, sf_sheet_text(sheet, r->at[UNIT]), &scale, error) &&
                 read_metric(r, sheet, m, r->at[VALUE], scale, error);
    return ok;
}

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    reading *r = context;
    if (strncmp(sf_sheet_text(sheet, 0), "==", 2) == 0) return true;
    if (!*sf_sheet_text(sheet, r->at[ID]) && !*sf_sheet_text(sheet, r->at[NAME])) {
        for (int m = 0; m < METRICS; m++)
            if (r->raw_at[m] != SF_NO_COLUMN &&
                !read_unit(m, sf_sheet_text(sheet, r->raw_at[m]), &r->raw_scales[m], error))
                return false;
        return true;
    }
    int64_t id;
    if (!sf_sheet_whole(sheet, r->at[ID], &id, error)) return false;
    bool is_next = !r->name || id != r->id || r->at[METRIC] == SF_NO_COLUMN;
    r->id = id;
    return (!is_next || (end_kernel(r, error) && begin_kernel(r, sheet, error))) &&
           read_metrics(r, sheet, error);
}

static bool read_kernels(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    reading r = {&trace->timeline, &file->bad_rows};
    for (int c = 0; c < COLUMNS; c++) r.at[c] = sf_sheet_find(&file->sheet, headings[c]);
    for (int m = 0; m < METRICS; m++) {
        r.raw_at[m] = sf_sheet_find(&file->sheet, metric_names[m][0]);
        r.raw_scales[m] = SF_UNKNOWN;
    }
    bool ok = sf_sheet_each(&file->sheet, read_row, &r, error) && end_kernel(&r, error);
    free(r.name);
    if (ok && file->bad_rows.good == 0)
        return sf_bad_input(error, "the file ends early, before its first row; export it again");
    if (ok)
        sf_warn(&trace->warnings,
                "Nsight Compute times each kernel alone, by default with cold caches and a slower "
                "clock, and lists no copies; `nsys profile` gives the times of a real run");
    return ok;
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return !keys->time_column && sf_sheet_has(sheet, "ID") && sf_sheet_has(sheet, "Kernel Name") &&
           (sf_sheet_has(sheet, "Process ID") || sf_sheet_has(sheet, "Metric Name") ||
            sf_sheet_has(sheet, metric_names[DURATION][0]));
}

const sf_reader sf_ncu_reader = {"ncu", SF_TRACE_TIMELINE, .knows_header = knows_header,
                                 .read = read_kernels};

// The kernel_trace.csv of `rocprofv3 --kernel-trace --output-format csv`.
#include "traces/readers/reader.h"

#include "base/array.h"

#include <stdlib.h>

enum { START, END, GRID, BLOCK = GRID + 3, QUEUE = BLOCK + 3, STREAM, LDS, OLD_LDS, NUMBERS };

static const char *const headings[NUMBERS] = {
    "Start_Timestamp", "End_Timestamp",    "Grid_Size_X",      "Grid_Size_Y",
    "Grid_Size_Z",     "Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z",
    "Queue_Id",        "Stream_Id",        "LDS_Block_Size",   "Group_Segment_Size",
};

typedef struct reading {
    sf_timeline *timeline;
    int at[NUMBERS], agent, name;
} reading;

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    const reading *r = context;
    int64_t values[NUMBERS];
    for (int c = 0; c < NUMBERS; c++) {
        values[c] = SF_UNKNOWN;
        if (r->at[c] != SF_NO_COLUMN && !sf_sheet_whole(sheet, r->at[c], &values[c], error))
            return false;
    }
    // The grid counts threads.
    for (int i = 0; i < 3; i++)
        if (values[GRID + i] > 0 && values[BLOCK + i] > 0)
            values[GRID + i] = sf_divide_up(values[GRID + i], values[BLOCK + i]);
    const char *agent = sf_sheet_text(sheet, r->agent); // 2, or "Agent 2"
    sf_record record = {SF_KERNEL, sf_sheet_text(sheet, r->name), values[START]};
    if (__builtin_sub_overflow(values[END], values[START], &record.duration_ns))
        record.duration_ns = INT64_MAX;
    record.stream.gpu = strtol(agent + strcspn(agent, "0123456789"), NULL, 10);
    record.stream.number = values[STREAM] > 0 ? values[STREAM] : sf_max(values[QUEUE], 0);
    // AMD's vector registers are not counted as a device file counts NVIDIA's.
    record.geometry = (sf_geometry){.registers = SF_UNKNOWN, sf_max(values[LDS], values[OLD_LDS])};
    return sf_volume("grid", &values[GRID], &record.geometry.blocks, error) &&
           sf_volume("block", &values[BLOCK], &record.geometry.threads, error) &&
           sf_timeline_add(r->timeline, &record, error);
}

static bool read_kernels(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    sf_sheet *sheet = &file->sheet;
    reading r = {&trace->timeline, .agent = sf_sheet_find(sheet, "Agent_Id"),
                 .name = sf_sheet_find(sheet, "Kernel_Name")};
    for (int c = 0; c < NUMBERS; c++) {
        r.at[c] = sf_sheet_find(sheet, headings[c]);
        if (c < QUEUE && r.at[c] == SF_NO_COLUMN)
            return sf_bad_input(error, "there is no column \"%s\"", headings[c]);
        if (!sf_sheet_check_unique(sheet, r.at[c], error)) return false;
    }
    trace->timeline.no_kernels = "holds no kernels; record them with `rocprofv3 --kernel-trace`";
    sheet->bad_rows = &file->bad_rows;
    return sf_sheet_each(sheet, read_row, &r, error);
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return !keys->time_column && sf_sheet_has(sheet, "Start_Timestamp") &&
           sf_sheet_has(sheet, "Workgroup_Size_X");
}

const sf_reader sf_rocprofv3_reader = {"rocprofv3", SF_TRACE_TIMELINE, .knows_header = knows_header,
                                       .read = read_kernels};

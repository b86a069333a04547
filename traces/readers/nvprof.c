// The output of `nvprof --print-gpu-trace --csv`. The row under the header gives the units.
#include "traces/readers/gpu_rows.h"

#include "base/array.h"

#include <stdlib.h>

static const char *const headings[SF_ROW_COLUMNS] = {
    "Start",  "Duration", "Static SMem", "Dynamic SMem", "Size",    "Grid X",
    "Grid Y", "Grid Z",   "Block X",     "Block Y",      "Block Z", "Registers Per Thread",
    "Device", "Stream",   "Name",
};

static bool read_units(sf_gpu_rows *rows, sf_sheet *sheet, sf_error *error) {
    sf_gpu_rows with_units = *rows;
    for (int c = 0; c < SF_ROW_UNITLESS; c++) {
        const char *unit = sf_sheet_text(sheet, rows->at[c]);
        if (!*unit && c > SF_ROW_DURATION) unit = "B";
        if (sf_gpu_rows_set_unit(&with_units, (sf_gpu_column)c, unit, 1024, error)) continue;
        // The rows below depend on this one, so it cannot be left out.
        sheet->bad_rows = NULL;
        return sf_fail_at(error, "the row of units under the header: %s", headings[c]);
    }
    *rows = with_units;
    return true;
}

// Without a launch's number, such as " [1183]".
static size_t name_length(const char *name) {
    const char *open = strrchr(name, '[');
    bool is_numbered = open && open > name && open[-1] == ' ' &&
                       strcmp(open + 1 + strspn(open + 1, "0123456789"), "]") == 0;
    return is_numbered ? (size_t)(open - 1 - name) : strlen(name);
}

static bool read_row(void *context, sf_sheet *sheet, sf_error *error) {
    sf_gpu_rows *rows = context;
    const char *first = sf_sheet_text(sheet, 0);
    if (strncmp(first, "==", 2) == 0) {
        sheet->table_ended = strcasestr(first, "profiling result");
        return true;
    }
    const char *start = sf_sheet_text(sheet, rows->at[SF_ROW_START]);
    // Files that were joined repeat the row.
    if (rows->units[SF_ROW_START] == 0 ||
        (*start && !strpbrk(start, "0123456789") && strlen(start) <= strlen("µs")))
        return read_units(rows, sheet, error);
    return sf_gpu_rows_add(rows, sheet, name_length(sf_sheet_text(sheet, rows->at[SF_ROW_NAME])),
                           error);
}

// Each process has a table, under lines such as "==123== Profiling result:".
static bool read_table(sf_gpu_rows *rows, sf_sheet *sheet, sf_error *error) {
    for (const char *at = sheet->preamble; (at = strstr(at, "==")); at += strcspn(at, "\r\n"))
        rows->process = sf_max(strtol(at + 2, NULL, 10), 0);
    for (int c = 0; c < SF_ROW_COLUMNS; c++) rows->at[c] = sf_sheet_find(sheet, headings[c]);
    return sf_sheet_each(sheet, read_row, rows, error);
}

static bool read_rows(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    return sf_gpu_rows_read(file, &sf_nvprof_reader, read_table, trace, error);
}

static bool knows_header(const sf_sheet *sheet, const sf_keys *keys) {
    return !keys->time_column && sf_sheet_has(sheet, "Start") && sf_sheet_has(sheet, "Duration") &&
           sf_sheet_has(sheet, "Grid X");
}

const sf_reader sf_nvprof_reader = {"nvprof", SF_TRACE_TIMELINE, .knows_header = knows_header,
                                    .read = read_rows};

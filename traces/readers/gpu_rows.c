#include "traces/readers/gpu_rows.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

bool sf_gpu_rows_set_unit(sf_gpu_rows *rows, sf_gpu_column column, const char *unit, int64_t kilo,
                          sf_error *error) {
    static const char *const times[] = {"ns", "us", "ms", "s"};
    static const char *const long_times[] = {"nsec", "usec", "msec", "sec"};
    static const char *const sizes[] = {"B", "KB", "MB", "GB"};
    static const char *const binary_sizes[] = {"bytes", "KiB", "MiB", "GiB"};
    bool is_time = column <= SF_ROW_DURATION;
    int64_t decimal = 1, binary = 1;
    for (int i = 0; i < 4; i++, decimal *= is_time ? 1000 : kilo, binary *= 1024) {
        bool is_binary = !is_time && sf_same_name(unit, binary_sizes[i]);
        rows->units[column] = is_binary ? binary : decimal;
        if (is_binary || sf_same_name(unit, is_time ? times[i] : sizes[i]) ||
            (is_time && sf_same_name(unit, long_times[i])))
            return true;
    }
    return sf_bad_input(error, "\"%.200s\" is not a unit of %s", unit, is_time ? "time" : "size");
}

static bool is_given(const sf_gpu_rows *rows, const sf_sheet *sheet, int column) {
    const char *text = sf_sheet_text(sheet, rows->at[column]);
    return *text && strcasecmp(text, "None") != 0 && strcmp(text, "-") != 0;
}

static bool read_quantity(const sf_gpu_rows *rows, sf_sheet *sheet, int column, int64_t *value,
                          sf_error *error) {
    int64_t unit = rows->units[column];
    int scale = 0;
    for (; unit % 10 == 0; unit /= 10) scale++;
    if (unit == 1) return sf_sheet_number(sheet, rows->at[column], scale, value, error);
    int64_t millionths;
    if (!sf_sheet_number(sheet, rows->at[column], 6, &millionths, error)) return false;
    double exact = (double)millionths / 1e6 * (double)unit;
    *value = exact < 0 ? -1 : exact < 0x1p62 ? (int64_t)(exact + 0.5) : INT64_MAX;
    return true;
}

// SF_UNKNOWN if the field is empty.
static bool read_size(const sf_gpu_rows *rows, sf_sheet *sheet, int column, int64_t *value,
                      sf_error *error) {
    *value = SF_UNKNOWN;
    if (!is_given(rows, sheet, column)) return true;
    if (!(column < SF_ROW_UNITLESS ? read_quantity(rows, sheet, column, value, error)
                                   : sf_sheet_whole(sheet, rows->at[column], value, error)))
        return false;
    return (*value >= 0 && *value <= SF_MOST_BYTES) ||
           sf_bad_input(error, "%s: %s is impossible", sf_sheet_name(sheet, rows->at[column]),
                        sf_sheet_text(sheet, rows->at[column]));
}

// Three decimals of a megabyte turn a T4's whole 64 KiB into 66,000 bytes, which no SM of it holds.
// So a size that could be whole KiB, rounded up, is taken as that.
static bool read_shared(const sf_gpu_rows *rows, sf_sheet *sheet, int column, int64_t *bytes,
                        sf_error *error) {
    if (!read_size(rows, sheet, column, bytes, error)) return false;
    bool is_rounded = rows->units[column] == 1000000 && *bytes % 1000 == 0;
    if (is_rounded && *bytes % 1024 <= 500) *bytes -= *bytes % 1024;
    return true;
}

static bool read_volume(const sf_gpu_rows *rows, sf_sheet *sheet, int first, int64_t *volume,
                        sf_error *error) {
    int64_t size[3];
    for (int i = 0; i < 3; i++)
        if (!sf_sheet_whole(sheet, rows->at[first + i], &size[i], error)) return false;
    return sf_volume(first == SF_ROW_GRID ? "grid" : "block", size, volume, error);
}

static bool read_geometry(const sf_gpu_rows *rows, sf_sheet *sheet, sf_geometry *geometry,
                          sf_error *error) {
    int64_t dynamic_bytes;
    if (!read_volume(rows, sheet, SF_ROW_GRID, &geometry->blocks, error) ||
        !read_volume(rows, sheet, SF_ROW_BLOCK, &geometry->threads, error) ||
        !read_size(rows, sheet, SF_ROW_REGISTERS, &geometry->registers, error) ||
        !read_shared(rows, sheet, SF_ROW_STATIC_SHARED, &geometry->shared_bytes, error) ||
        !read_shared(rows, sheet, SF_ROW_DYNAMIC_SHARED, &dynamic_bytes, error))
        return false;
    if (dynamic_bytes > 0)
        geometry->shared_bytes = sf_max(geometry->shared_bytes, 0) + dynamic_bytes;
    return true;
}

// The field is a GPU's name and then its number: "Tesla V100 (0)".
static bool read_device(const sf_gpu_rows *rows, const sf_sheet *sheet, int64_t *gpu,
                        sf_error *error) {
    char name[200];
    snprintf(name, sizeof name, "%s", sf_sheet_text(sheet, rows->at[SF_ROW_DEVICE]));
    char *number = strrchr(name, '(');
    if (number && isdigit((unsigned char)number[1]))
        *number++ = '\0';
    else
        number = name;
    *gpu = strtol(number, NULL, 10);
    return sf_timeline_name_gpu(rows->timeline, *gpu, sf_trim(name), error);
}

bool sf_gpu_rows_add(sf_gpu_rows *rows, sf_sheet *sheet, size_t name_length, sf_error *error) {
    const char *name = sf_sheet_text(sheet, rows->at[SF_ROW_NAME]);
    sf_record record = {.stream.process = rows->process};
    if (!is_given(rows, sheet, SF_ROW_GRID) && !is_given(rows, sheet, SF_ROW_BLOCK)) {
        bool is_transfer = name[0] == '[';
        record.kind = strcasestr(name, "memset") ? SF_MEMSET : SF_COPY;
        record.direction = sf_direction_in(name);
        if (!is_transfer || (record.kind == SF_COPY && !strcasestr(name, "memcpy"))) {
            rows->others++;
            return true;
        }
    }
    char *copy = strndup(name, name_length);
    record.name = copy;
    bool ok =
        (copy || sf_no_memory(error)) &&
        read_quantity(rows, sheet, SF_ROW_START, &record.start_ns, error) &&
        read_quantity(rows, sheet, SF_ROW_DURATION, &record.duration_ns, error) &&
        read_size(rows, sheet, SF_ROW_STREAM, &record.stream.number, error) &&
        read_device(rows, sheet, &record.stream.gpu, error) &&
        (record.kind == SF_KERNEL ? read_geometry(rows, sheet, &record.geometry, error)
                                  : read_size(rows, sheet, SF_ROW_BYTES, &record.bytes, error)) &&
        sf_timeline_add(rows->timeline, &record, error);
    free(copy);
    return ok;
}

static bool is_header(const void *reader, const sf_sheet *sheet) {
    return ((const sf_reader *)reader)->knows_header(sheet, &(sf_keys){0});
}

bool sf_gpu_rows_read(sf_trace_file *file, const sf_reader *reader, sf_gpu_table_reader *read_table,
                      sf_trace *trace, sf_error *error) {
    size_t others = 0;
    file->sheet.bad_rows = &file->bad_rows;
    for (bool found = true; found;) {
        sf_gpu_rows rows = {&trace->timeline};
        if (!read_table(&rows, &file->sheet, error)) return false;
        others += rows.others;
        if (!file->sheet.table_ended) break;
        if (!sf_sheet_next_table(&file->sheet, is_header, reader, &found, &others, error))
            return false;
    }
    if (others > 0)
        sf_warn(&trace->warnings, "rows left out, being no kernel, copy or memset: %zu", others);
    // Neither tool writes a header unless it has rows.
    return others > 0 || file->bad_rows.bad > 0 || trace->timeline.activity_count > 0 ||
           sf_bad_input(error, "the file ends early, before its first row; export it again");
}

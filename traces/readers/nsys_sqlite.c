// The SQLite export of Nsight Systems. Any table may be missing, and columns move between versions.
#include "traces/readers/reader.h"

#include "base/array.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

// Global ids hold the process in bits 24 to 47, and the thread below.
#define PROCESS(id) "(" id " >> 24 & 16777215)"
#define THREAD(id) "(" id " & 16777215)"
#define STRING(id) "(SELECT value FROM StringIds WHERE id = " id ")"
#define STAGE "SELECT start, end, correlationId, " PROCESS("globalPid") ", deviceId, streamId, "

enum { STAGE_COLUMNS = 6 };

// Two bytes, the high one first; 1 stands for 65536.
enum { PAGE_SIZE_OFFSET = 16 };

typedef bool row_reader(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error);

static int64_t integer(sqlite3_stmt *row, int column) {
    return sqlite3_column_int64(row, column);
}

static const char *text(sqlite3_stmt *row, int column) {
    const unsigned char *value = sqlite3_column_text(row, column);
    return value ? (const char *)value : "";
}

static bool add_stage(sqlite3_stmt *row, sf_record record, sf_timeline *timeline, sf_error *error) {
    record.start_ns = integer(row, 0);
    if (__builtin_sub_overflow(integer(row, 1), record.start_ns, &record.duration_ns))
        record.duration_ns = INT64_MAX;
    record.correlation = integer(row, 2);
    record.stream = (sf_trace_stream){integer(row, 3), integer(row, 4), integer(row, 5)};
    return sf_timeline_add(timeline, &record, error);
}

static bool read_kernel(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    int64_t values[8];
    for (int i = 0; i < (int)SF_COUNT(values); i++) values[i] = integer(row, STAGE_COLUMNS + 1 + i);
    sf_record record = {SF_KERNEL, text(row, STAGE_COLUMNS),
                        .geometry = {.registers = values[6], .shared_bytes = values[7]}};
    return sf_volume("grid", &values[0], &record.geometry.blocks, error) &&
           sf_volume("block", &values[3], &record.geometry.threads, error) &&
           add_stage(row, record, timeline, error);
}

static bool read_copy(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    // By CUPTI's copy kind. A is an array.
    static const char *const names[] = {
        "Memcpy",
        "Memcpy HtoD",
        "Memcpy DtoH",
        "Memcpy HtoA",
        "Memcpy AtoH",
        "Memcpy AtoA",
        "Memcpy AtoD",
        "Memcpy DtoA",
        "Memcpy DtoD",
        "Memcpy HtoH",
        "Memcpy PtoP",
        "Unified memory HtoD",
        "Unified memory DtoH",
        "Unified memory DtoD",
    };
    uint64_t kind = (uint64_t)integer(row, STAGE_COLUMNS + 1);
    const char *name = names[kind < SF_COUNT(names) ? kind : 0];
    sf_record record = {SF_COPY, name, .direction = sf_direction_in(name),
                        .bytes = integer(row, STAGE_COLUMNS)};
    return add_stage(row, record, timeline, error);
}

static bool read_memset(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    sf_record record = {SF_MEMSET, "Memset", .bytes = integer(row, STAGE_COLUMNS)};
    return add_stage(row, record, timeline, error);
}

static bool read_launch(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    sf_caller caller = {integer(row, 2), integer(row, 3)};
    // A call that failed ran nothing, and warn_of_graphs tells of the graphs with no kernels.
    if (integer(row, 5) == 0 && !strstr(text(row, 4), "GraphLaunch"))
        caller.call = sf_call_named(text(row, 4));
    return sf_timeline_add_launch(timeline, &caller, integer(row, 1), integer(row, 0), error);
}

static bool read_range(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    sf_range range = {integer(row, 0), integer(row, 1), integer(row, 2), integer(row, 3)};
    return sf_timeline_add_range(timeline, text(row, 4), range, error);
}

static bool read_gpu(sqlite3_stmt *row, sf_timeline *timeline, sf_error *error) {
    // A GPU that CUDA was not shown has no number.
    return sqlite3_column_type(row, 0) == SQLITE_NULL ||
           sf_timeline_name_gpu(timeline, integer(row, 0), text(row, 1), error);
}

typedef struct table {
    const char *name;
    row_reader *read;
    const char *selects[3]; // the others are for versions that lack a column of the first
    const char *filter;
    bool has_stages; // so if it is there, but fits no select, the file cannot be read
} table;

#define GEOMETRY                                                          \
    ", gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, " \
    "staticSharedMemory + dynamicSharedMemory"
#define CALL "SELECT start, correlationId, " PROCESS("globalTid") ", " THREAD("globalTid") ", "
#define RANGE "SELECT start, end, " PROCESS("globalTid") ", " THREAD("globalTid") ", "

static const table tables[] = {
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     read_kernel,
     {STAGE STRING("demangledName") GEOMETRY, STAGE STRING("shortName") GEOMETRY},
     "",
     true},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", read_copy, {STAGE "bytes, copyKind"}, "", true},
    {"CUPTI_ACTIVITY_KIND_MEMSET", read_memset, {STAGE "bytes"}, "", true},
    {"CUPTI_ACTIVITY_KIND_RUNTIME",
     read_launch,
     {CALL STRING("nameId") ", returnValue", CALL STRING("nameId") ", 0", CALL "'', 0"},
     ""},
    {"NVTX_EVENTS",
     read_range,
     {RANGE "coalesce(text, " STRING("textId") ")", RANGE "text"},
     "WHERE end IS NOT NULL"},
    {"TARGET_INFO_GPU", read_gpu, {"SELECT cuDevice, name", "SELECT id, name"}, ""},
};

static bool ends_early(sf_error *error) {
    return sf_bad_input(error, "the database is damaged or ends early; export it again");
}

static bool damaged(sqlite3 *database, sf_error *error) {
    if (sqlite3_errcode(database) == SQLITE_CORRUPT) return ends_early(error);
    return sf_bad_input(error, "cannot read it as an Nsight Systems export: %s",
                        sqlite3_errmsg(database));
}

static bool has_table(sqlite3 *database, const char *name) {
    return sqlite3_table_column_metadata(database, NULL, name, NULL, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

static bool read_table(sqlite3 *database, const table *t, sf_trace *trace, sf_bad_rows *bad_rows,
                       sf_error *error) {
    if (!has_table(database, t->name)) return true;
    sqlite3_stmt *row = NULL;
    for (size_t i = 0; i < SF_COUNT(t->selects) && t->selects[i] && !row; i++) {
        char sql[1024];
        snprintf(sql, sizeof sql, "%s FROM %s %s", t->selects[i], t->name, t->filter);
        sqlite3_prepare_v2(database, sql, -1, &row, NULL);
    }
    if (!row && t->has_stages) return damaged(database, error);
    if (!row) {
        sf_warn(&trace->warnings, "left out %s: %s", t->name, sqlite3_errmsg(database));
        return true;
    }
    int status;
    bool ok = true;
    for (int64_t number = 1; ok && (status = sqlite3_step(row)) == SQLITE_ROW; number++) {
        ok = t->read(row, &trace->timeline, error) ||
             sf_fail_at(error, "%s, row %" PRId64, t->name, number);
        if (t->has_stages) ok = sf_bad_rows_count(bad_rows, ok, 0, error);
    }
    ok = ok && (status == SQLITE_DONE || damaged(database, error));
    sqlite3_finalize(row);
    return ok;
}

static void warn_of_graphs(sqlite3 *database, const sf_warnings *warnings) {
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(database, "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE", -1, &row,
                       NULL);
    if (row && sqlite3_step(row) == SQLITE_ROW && integer(row, 0) > 0)
        sf_warn(warnings,
                "CUDA graphs that ran, whose kernels are missing: %" PRId64
                "; record them with `nsys profile --cuda-graph-trace=node`",
                integer(row, 0));
    sqlite3_finalize(row);
}

static bool read_tables(sqlite3 *database, sf_trace *trace, sf_bad_rows *bad_rows,
                        sf_error *error) {
    if (sqlite3_exec(database, "SELECT 1 FROM sqlite_master", NULL, NULL, NULL) != SQLITE_OK)
        return damaged(database, error);
    if (sqlite3_exec(database, "SELECT 1 FROM rocpd_kernel_dispatch LIMIT 0", NULL, NULL, NULL) ==
        SQLITE_OK)
        return sf_bad_input(error,
                            "is rocprofv3's database; convert it with `rocpd convert -i FILE "
                            "--output-format csv`, and take the kernel trace");
    if (!has_table(database, "StringIds"))
        return sf_bad_input(error,
                            "this SQLite file is neither an Nsight Systems export nor a run "
                            "database; for nvprof, use `nvprof -i FILE --print-gpu-trace --csv`");
    for (size_t i = 0; i < SF_COUNT(tables); i++)
        if (!read_table(database, &tables[i], trace, bad_rows, error)) return false;
    warn_of_graphs(database, &trace->warnings);
    return true;
}

// SQLite reads the missing part of a last page as zeros, and a page keeps its rows at its end.
static bool has_whole_pages(const sf_trace_file *file) {
    const unsigned char *size = (const unsigned char *)file->input.at + PAGE_SIZE_OFFSET;
    off_t page_bytes = size[0] << 8 | size[1] << 16;
    struct stat status;
    return page_bytes > 0 && stat(file->path, &status) == 0 && status.st_size % page_bytes == 0;
}

static bool read_export(sf_trace_file *file, sf_trace *trace, sf_error *error) {
    if (!sf_trace_file_check_seekable(file, error)) return false;
    if (!has_whole_pages(file)) return ends_early(error);
    sqlite3 *database = NULL;
    bool ok = sqlite3_open_v2(file->path, &database, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK
                  ? read_tables(database, trace, &file->bad_rows, error)
                  : damaged(database, error);
    sqlite3_close(database);
    return ok;
}

static bool knows_start(const sf_trace_file *file) {
    return strcmp(file->input.at, "SQLite format 3") == 0;
}

const sf_reader sf_nsys_sqlite_reader = {"nsys-sqlite", SF_TRACE_TIMELINE, knows_start,
                                         .read = read_export};
